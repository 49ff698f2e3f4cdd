"""From manifests to a Plan, and from a Plan to generated files. Runs none of the user's code."""
