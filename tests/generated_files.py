"""Projects to compile, and the names of the files that are generated for them."""

import json

import pytest

WORKFLOW = ".github/workflows/gatewright.yml"
GENERATED = (WORKFLOW, "gatewright_nox.py", "noxfile.py")
CASES = [{"input": text, "expected": "b"} for text in "abc"]


@pytest.fixture
def started(project):
    """Return a project as `gatewright init` leaves it."""
    project("init")
    return project


def define_with_ci(project, ci="", gates=(), **gate):
    """Define a live gate and any further `gates`. `ci` holds more settings, as flow YAML."""
    agent = {"adapter": "provider", "model": {"name": "m", "provider": "groq"}, "secrets": ["NO"]}
    project.define(CASES, agent=agent, gate={"min_average_score": 0.5, **gate})
    more = [{"kind": "Gate", "target": "bot", "eval": "suite", **keys} for keys in gates]
    settings = f"kind: Project\nci: {{gatewright: 'git+https://example.invalid/g', {ci}}}"
    parts = [settings, project.read("gatewright.yaml"), *map(json.dumps, more)]
    project.write("gatewright.yaml", "\n---\n".join(parts))
