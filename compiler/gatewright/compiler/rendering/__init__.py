"""Turn a Plan into generated files."""
