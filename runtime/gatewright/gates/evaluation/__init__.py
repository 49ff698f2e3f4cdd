"""Whether a gate would fail some results. Nothing here reads a file or runs a trial."""
