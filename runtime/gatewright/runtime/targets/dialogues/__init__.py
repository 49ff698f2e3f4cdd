"""Play the user of a conversation."""
