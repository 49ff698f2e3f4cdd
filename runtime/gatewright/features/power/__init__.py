"""Estimate what a gate can catch and what it costs, by simulation."""
