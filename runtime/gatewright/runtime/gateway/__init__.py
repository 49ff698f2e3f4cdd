"""The gateway that all model traffic passes through.

A call from an agent's own client arrives at `loopback`, and one for the declared model starts in an
adapter. `stack` builds the seams of each `attempt`, in which both pass `traffic`, `budget`,
`meter`, `recorder` and `retries`, and are answered by `forwarding`, `live` or `stub`. Bytes go on
as they came; `protocols` reads a copy of them.
"""
