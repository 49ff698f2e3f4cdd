"""Find what a project has for a coding agent, and where each file goes in a workspace.

Start at `resolve.py`. `layouts.py` says which places each program reads.
"""
