"""Learn from the model calls of an attempt what its agent did, and which calls failed."""
