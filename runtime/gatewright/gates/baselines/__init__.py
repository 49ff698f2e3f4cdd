"""The committed baseline: its file and its history."""
