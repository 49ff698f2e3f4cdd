"""Baselines, comparison with them, and the verdict."""
