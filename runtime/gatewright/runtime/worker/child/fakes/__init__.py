"""Make a case's `tool_replies` and `tool_faults` take effect in the tools of a Python agent.

The runner's side of this is in `worker.parent.canned_replies` and `worker.parent.escapes`.
"""
