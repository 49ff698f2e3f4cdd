"""Make a case's `tool_replies` and `tool_faults` take effect in the tools of a Python agent.

Start with `serving`. It has `locating` find the functions behind a case's tools, and `installing`
put a fake in the place of each. The runner's side of this is in `worker.parent.canned_replies` and
`worker.parent.escapes`.
"""
