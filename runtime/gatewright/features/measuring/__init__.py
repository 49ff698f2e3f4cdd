"""Measure a target without judging it: `run`, `score` and `rescore`."""
