"""Read a repository's Python code without running it: its imports, names and values."""
