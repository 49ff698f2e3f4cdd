"""What a pull request changes, and whether that lowers the bar of its base commit."""
