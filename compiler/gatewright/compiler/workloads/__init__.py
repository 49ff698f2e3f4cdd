"""From a Workload manifest to a checked graph."""
