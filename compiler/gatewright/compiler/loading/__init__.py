"""Load a project's manifests, and the rows of its evals."""
