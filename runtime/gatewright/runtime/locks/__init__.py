"""What lock files install. Start at `reading`, which chooses the reader for a file."""
