"""Runs a target on cases, scores each trial, and stores and sums up the run."""
