"""Judge skills, agents and their contracts from the files alone."""
