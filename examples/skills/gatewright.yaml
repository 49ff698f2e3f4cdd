# yaml-language-server: $schema=.gatewright/schema.json
kind: Project
lint: {strict: true}
ci:
  gatewright: ../.. # this checkout
  find_locks: false # the one above is for working on Gatewright
  workflow: skills.yml
  refresh: false
models:
  local: {name: local, base_url: "http://127.0.0.1:8080/v1", temperature: 0, max_tokens: 200}
judge:
  model: local
  stub: [{reply: '{"reason": "The stub agrees with everything.", "pass": true}'}]
---
kind: Agent
id: clerk
adapter: provider
model: local
definition: agents/clerk.md
stub: [{reply: The stub has nothing to say.}]
---
kind: Eval
id: tasks
cases: evals/evals.json
---
# With no model this shows only that the files load and stay small. Use `mode: live` for more.
kind: Gate
id: clerk
target: clerk
eval: tasks
mode: stub
deterministic: true
max_prefix_tokens: 400
max_prefix_growth: 0.2
