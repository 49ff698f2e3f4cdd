"""Lint skills and agents that are written as Markdown, and compare their contracts."""
