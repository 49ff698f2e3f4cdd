"""Get the reply to a model call.

`live` hands a call to `declared`, for the manifest's model, or to `forwarding`, for an agent's own
client. `retries` is the layer around those two. `stub` answers from a script.
"""
