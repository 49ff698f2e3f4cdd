"""The test by which a statistical gate chooses its trials and decides. Start at `rule.py`."""
