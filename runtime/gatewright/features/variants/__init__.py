"""What an agent's architecture costs, and what it buys."""
