"""Ask the questions that only a person can settle, and apply the answers."""
