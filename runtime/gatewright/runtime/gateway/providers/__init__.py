"""Get the reply to a model call.

`live` calls the declared model, `forwarding` sends on the calls of an agent's own client, and
`stub` answers from a script. `retries` is the layer around the first two.
"""
