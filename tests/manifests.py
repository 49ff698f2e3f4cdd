"""Pieces of manifests to make mistakes in, and a way to get their diagnostics."""

from gatewright.compiler.resolving.resolve import load_plan
from gatewright.spec.diagnostics import BadInput

AGENT = "kind: Agent\nid: bot\nadapter: python\nentrypoint: agent:answer\n"
PROVIDER = "kind: Agent\nid: bot\nadapter: provider\n"
COMMAND = "kind: Agent\nid: bot\nadapter: command\n"
EVAL = "kind: Eval\nid: suite\n"
CASES = EVAL + "cases: [{id: a, input: hi, expected: yo, tags: [t]}]\n"
GATE = f"{AGENT}---\n{CASES}---\nkind: Gate\nid: check\n"
RULES = GATE + "target: bot\neval: suite\n"
CI = "kind: Project\nci:\n  "
KEY = "sk-" + "Ab3" * 10


def diagnose(project, manifest):
    """Return the errors and warnings of a project with this manifest."""
    project.write("agent.py", "def answer(input): return input\n")
    project.write("gatewright.yaml", manifest.encode())
    try:
        return load_plan(project.root).warnings
    except BadInput as error:
        return error.diagnostics


def case(text):
    """Return an Eval with this one case."""
    return f"{EVAL}cases:\n  - {text}\n"


MANY = f"""\
kind: Agent
id: bot
adapter: provider
model: {{name: m, api_key: {KEY}, temprature: 0}}
prompts: {{system: gone.md, user: 3}}
---
kind: Eval
id: broken
cases: [oops
---
kind: Eval
id: suite
cases:
  - {{id: a, input: hi, expcted: x}}
  - {{id: a, input: ho}}
---
kind: Gate
id: check
target: nobody
---
kind: Gate
id: other
target: bot
eval: broken
"""
