# `system` runs the project's own copy of Gatewright, which can find the agents' packages and
# generates the same files as CI does.
- id: gatewright-validate
  name: gatewright validate
  description: Report every problem in the manifests and cases.
  entry: gatewright validate
  language: system
  pass_filenames: false
  always_run: true
- id: gatewright-compile-check
  name: gatewright compile --check
  description: Fail if a generated workflow or session is stale.
  entry: gatewright compile --check
  language: system
  pass_filenames: false
  always_run: true
- id: gatewright-lint
  name: gatewright lint
  description: Check skills and agents that are written as Markdown.
  entry: gatewright lint
  language: system
  pass_filenames: false
  always_run: true
