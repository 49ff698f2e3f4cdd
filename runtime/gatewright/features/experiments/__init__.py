"""Arms of a target, run and compared."""
