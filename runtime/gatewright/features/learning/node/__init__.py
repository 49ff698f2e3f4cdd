"""Find the agents among a repository's JavaScript and TypeScript programs."""
