"""BRIDGE: moved to `worker.child`."""
