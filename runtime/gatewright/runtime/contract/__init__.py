"""The contract with a target: what it is asked, what it replies, and how it can fail.

The adapters, the workers and the gateway all share these types. `outages`, `tool_faults` and
`convention` are imported inside workers too, and need the standard library only.
"""
