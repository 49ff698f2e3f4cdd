"""Definitions: skills and agents that are written as Markdown with front matter."""
