"""Scorers. Each is built from a check's settings and grades one trial."""
