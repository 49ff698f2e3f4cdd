"""A small gated project, and how its workflow may come out."""

import json

from install.packages import build_wheel
from support import Project

GREEN = {"plan": True, "gate(refunds)": True, "verdict": True}
RED = {"plan": True, "gate(refunds)": False, "verdict": False}
STOPPED = {"plan": False, "verdict": False}

MANIFEST = """
kind: Project
ci:
  gatewright: vendor/WHEEL
  dependencies: [requirements.txt]
---
kind: Agent
id: support
adapter: python
entrypoint: agent:answer
---
kind: Eval
id: refunds
cases:
  - {id: refund-window, input: refund, expected: 30 days}
  - {id: shipping-time, input: shipping, expected: 3 days}
---
kind: Gate
id: refunds
target: support
eval: refunds
deterministic: true
"""
AGENT = """
from shop_words import days

def answer(topic):
    return days({"refund": 30, "shipping": 3}[topic])
"""


def publish(index, folder, module, code):
    package = Project(folder)
    package.write("pyproject.toml", f'[project]\nname = "{module}"\nversion = "1"\n')
    package.write(f"{module}/__init__.py", code)
    build_wheel(package.root, index)
    return package.root


def regress(shop):
    shop.edit("agent.py", '"refund": 30', '"refund": 14')


def kept_outputs(run, gate):
    (trials,) = run.artifacts.glob(f"gatewright-runs-{gate}/*/trials.jsonl")
    return {json.loads(line)["answer"]["output"] for line in trials.read_bytes().splitlines()}


def to_main(shop):
    """Make what has been changed so far part of the base."""
    shop.commit()
    shop.git("branch", "-f", "main", "HEAD")
