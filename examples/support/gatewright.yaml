# yaml-language-server: $schema=.gatewright/schema.json
kind: Project
ci:
  gatewright: ../.. # this checkout
  find_locks: false # the one above is for working on Gatewright
---
kind: Agent
id: support
adapter: python
entrypoint: agent:answer
prompts:
  fallback: prompts/fallback.md
tools: [policy_search, order_lookup, open_ticket]
---
kind: Eval
id: support
cases: cases.jsonl
checks:
  - forbidden_terms: [guarantee]
splits:
  smoke: {tags: [safety]}
---
kind: Gate
id: support
target: support
eval: support
deterministic: true
must_pass_tags: [safety]
