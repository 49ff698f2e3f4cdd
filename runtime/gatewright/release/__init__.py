"""Whether a project is in order, and whether a result may ship."""
