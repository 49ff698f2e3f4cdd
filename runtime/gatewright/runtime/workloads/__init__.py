"""Workloads as adapters: the graph engine, factories, and where a failure lies."""
