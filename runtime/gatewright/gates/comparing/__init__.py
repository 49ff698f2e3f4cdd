"""How two sets of results differ."""
