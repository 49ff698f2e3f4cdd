"""Promote a run, and gather the evidence for a release."""
