"""Record and inspect baselines."""
