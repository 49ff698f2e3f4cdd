"""The adapters that run Claude Code and Codex. Start at `adapter`.

A `Driver` has all that differs between the two programs.
"""
