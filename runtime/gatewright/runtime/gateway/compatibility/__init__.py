"""Fit the requests that Gatewright builds to what each OpenAI-compatible provider accepts.

`adapting` is the layer, and `dialect` says what to try after a refusal. `formats`, `pdfs`,
`reasoning` and `tool_names` each rewrite one part of a request.
"""
