"""Test an agent with hostile variants of an approved eval."""
