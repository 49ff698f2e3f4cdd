"""A re-run is no new draw: a check that did not pass continues from its earlier attempts."""
