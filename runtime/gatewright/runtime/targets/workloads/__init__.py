"""Run a workload as an adapter: by the graph engine, or by its own factory."""
