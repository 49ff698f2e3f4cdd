"""List, show, compare, export and prune stored runs."""
