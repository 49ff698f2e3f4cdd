"""Estimates and exact tests. The suite is fixed; the noise lies within each case."""
