"""The loopback server, which leads an agent's own clients into the gateway.

`loopback` gives each process its URLs, and `handler` answers the requests to them. Where a run is
not live, `bypass` notices the model calls that go elsewhere.
"""
