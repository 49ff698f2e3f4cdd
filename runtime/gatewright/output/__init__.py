"""Blocks of content, and their forms for a terminal and for Markdown. It decides nothing."""
