"""The gateway, which all model traffic passes through.

It forwards each call's bytes unchanged and reads a copy, so that it can meter, record and replay
the call and take an agent's tool calls from it. Each part imports only those listed after it:

- `server` is the loopback endpoint at which an agent's own client arrives. A call to the declared
  model skips it, and starts in an adapter.
- `stack` chains the layers that every call of an attempt passes. Start reading there.
- `metering` prices calls and keeps the budget, `recording` records and replays them,
  `compatibility` fits Gatewright's own requests to a provider, and `providers` sends them.
- `attempt` is one try at a trial, with what the gateway notes of it.
- `watching` takes steps and outages from the calls that pass.
- `calls` has the records of one call, and the way back to its client.
- `routing` decides which provider each URL leads to.
- `protocols` reads and writes the providers' wire formats.
"""
