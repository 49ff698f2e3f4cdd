"""Fit the requests that Gatewright builds to what each OpenAI-compatible provider accepts."""
