"""The `provider` adapter, whose agent is a model in a loop with its tools."""
