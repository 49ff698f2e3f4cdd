"""Call the MCP servers of a `provider` agent."""
