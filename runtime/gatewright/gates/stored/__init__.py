"""Stored runs: finding them, and judging them again."""
