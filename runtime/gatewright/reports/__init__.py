"""Results as lines for people to read. Nothing here decides anything."""
