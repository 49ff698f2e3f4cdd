"""From an agent with no evals to an approved suite."""
