"""Play the user of a conversation, and judge the route that it took."""
