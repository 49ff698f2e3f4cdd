"""Choose the entry points among a repository's Python code, and describe each as an agent."""
