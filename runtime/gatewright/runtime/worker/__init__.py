"""The processes in which users' code runs, and the pool that calls them."""
