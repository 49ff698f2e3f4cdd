"""The way from a Workload manifest to a checked graph. Nothing here knows of the Plan."""
