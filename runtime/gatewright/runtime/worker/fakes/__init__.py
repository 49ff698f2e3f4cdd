"""Make a case's `tool_replies` and `tool_faults` take effect in the tools of a Python agent.

`checking`, `replies` and `escapes` run in the runner's process. The other modules run in the
agent's worker, and need the standard library only.
"""
