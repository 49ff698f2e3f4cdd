"""Score the steps that an agent took against the calls that were expected."""
