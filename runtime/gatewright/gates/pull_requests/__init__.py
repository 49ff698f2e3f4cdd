"""Hold a change to its base commit."""
