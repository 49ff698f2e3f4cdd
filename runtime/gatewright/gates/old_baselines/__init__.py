"""Baselines of release 0.1.0, which could not see all of the tokens and steps."""
