"""Trials and runs, and the figures that they fold into."""
