"""Hold what was read to the schemas."""
