"""Baselines of release 0.1.0, which saw fewer tokens and steps, and graded some answers wrongly."""
