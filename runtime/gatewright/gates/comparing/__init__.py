"""How two sets of results line up, and whether a baseline is current."""
