"""Read conversations that were recorded elsewhere."""
