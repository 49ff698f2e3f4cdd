kind: Project
runs_dir: runs
---
kind: Agent
id: shop
adapter: python
entrypoint: agent:answer
prompts: {days: days.md}
tools: [policy]
---
kind: Agent
id: echo
adapter: provider
model: {name: m, base_url: "http://127.0.0.1:45653/v1", price: {input: 1, output: 2}}
---
kind: Workload
id: desk
chain: [shop]
---
kind: Eval
id: refunds
generated: true
cases:
  - {id: window, input: "Refunds?", expected: 30 days, checks: {required_tools: policy}}
  - id: chat
    dialogue:
      paths:
        - path_id: direct
          turns: [{role: user, content: Hello}, {role: assistant, expected: return it}]
---
kind: Eval
id: echoes
cases: [{id: hello, input: Héllo, expected: héllo}]
---
kind: Gate
id: refunds
target: shop
eval: refunds
deterministic: true
---
kind: Gate
id: echoes
target: echo
eval: echoes
baseline_trials: 3
max_trials: 3
mode: replay
