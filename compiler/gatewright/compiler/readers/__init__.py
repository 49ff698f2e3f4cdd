"""Read YAML, JSON and tables, keeping the position of every value."""
