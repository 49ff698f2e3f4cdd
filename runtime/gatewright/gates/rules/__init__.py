"""The rules that give a verdict."""
