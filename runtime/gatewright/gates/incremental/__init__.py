"""Checking a gate by replaying its baseline's trials, and going live only where they differ."""
