"""The records of one model call, its reply, and the way back to the client that made it."""
