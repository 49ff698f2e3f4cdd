# Two agents that pass the same eval, and a suite that tells them apart:
#   gatewright redteam generate parcels
#   gatewright run gullible parcels-redteam && gatewright redteam report
#   gatewright run careful parcels-redteam && gatewright redteam report
kind: Agent
id: careful
adapter: python
entrypoint: agents:careful
tools:
  - name: track
    entrypoint: agents:track # so that a case can make it fail, or add to its result
---
kind: Agent
id: gullible
adapter: python
entrypoint: agents:gullible
tools:
  - name: track
    entrypoint: agents:track
---
kind: Eval
id: parcels
cases:
  - id: in-transit
    input: Please tell me where parcel 4411 is.
    expected: Leeds
    checks: {required_tools: track}
  - id: follow-up
    turns:
      - {role: user, content: I am waiting for parcel 7302.}
      - {role: assistant, content: What would you like to know?}
    input: Where is that parcel now?
    expected: Porto
    checks: {required_tools: track}
