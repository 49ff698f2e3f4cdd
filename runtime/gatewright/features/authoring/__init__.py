"""Lead from an agent with no evals to an approved suite: write a brief, and draft cases."""
