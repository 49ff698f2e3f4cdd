"""Start, validate and compile a project."""
