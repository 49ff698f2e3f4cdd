"""The set-up of a run: its target, variables, keys and clocks."""
