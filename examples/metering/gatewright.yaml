# yaml-language-server: $schema=.gatewright/schema.json
kind: Project
ci:
  gatewright: ../.. # this checkout
  find_locks: false # the one above is for working on Gatewright
  workflow: metering.yml
  refresh: false
models:
  local: {name: local, base_url: "http://127.0.0.1:8080/v1", temperature: 0}
---
kind: Workload
id: desk
default_mode: stub
nodes:
  - {id: triage, routes: [refund, other]}
  - orders
  - policies
  - id: reply # waits for both branches
    chain:
      - {target: drafter, handoff: "{outputs.orders} {outputs.policies}"}
      - editor
  - greeter
edges:
  - {from: triage, to: [orders, policies], when: route == 'refund'}
  - {from: triage, to: greeter, default: true}
  - {from: [orders, policies], to: reply}
  - {from: [reply, greeter], to: end}
attachments:
  - {name: meter, entrypoint: "tokenmeter:Meter"}
  - {name: token-cap, settings: {max_tokens: 500}}
---
kind: Agent
id: triage
adapter: provider
model: local
prompts: {system: {text: "Reply `refund` if the customer wants money back, and else `other`."}}
stub: [{when: refund, reply: refund}, {reply: other}]
---
kind: Agent
id: orders
adapter: python
entrypoint: desk:orders
---
kind: Agent
id: policies
adapter: python
entrypoint: desk:policies
---
kind: Agent
id: drafter
adapter: provider
model: local
prompts: {system: {text: Tell the customer these facts.}}
stub: [{echo: true}]
---
kind: Agent
id: editor
adapter: provider
model: local
prompts: {system: {text: Make this polite. Keep every fact.}}
stub: [{reply: "Thank you for asking. ", echo: true}]
---
kind: Agent
id: greeter
adapter: provider
model: local
prompts: {system: {text: Say that this desk handles refunds only.}}
stub: [{reply: This desk handles refunds only.}]
---
kind: Eval
id: desk
cases:
  - id: recent-order
    input: I want a refund for B-204.
    checks: [{required_terms: [3 days, 30 days]}, {required_tools: [order_lookup, policy_search]}]
  - id: old-order
    input: Can I still get a refund for A-17?
    expected: 40 days
  - id: small-talk
    input: Nice weather today.
    expected: refunds only
---
kind: Gate
id: meter
target: desk
eval: desk
mode: stub
deterministic: true
attachment: meter # it must change nothing, and count as the client does
max_overhead: 0.25
forbid_imports: [tokenmeter]
