"""Read, write and refresh baselines."""
