"""The runner's side of the workers. Start with `pool` and `tasks`."""
