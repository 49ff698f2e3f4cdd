"""Import a promptfoo configuration, or a file of its tests. `importer` is where it starts."""
