import json
import textwrap

import pytest


@pytest.fixture
def team(project):
    """Define the workload `bot`. Each function of the code that takes `text` is an agent."""

    def team(workload, code, cases, *, agents=(), eval=None, gate=None):
        source = project.write("team.py", code).read_text()
        lines = [line for line in source.splitlines() if line.startswith("def ")]
        names = [line[4:].partition("(")[0] for line in lines if "(text" in line]
        own = [{"id": n, "adapter": "python", "entrypoint": f"team:{n}"} for n in names]
        judged = {"target": "bot", "eval": "suite", "deterministic": True, **(gate or {})}
        others = [
            *({"kind": "Agent", **each} for each in [*own, *agents]),
            {"kind": "Eval", "id": "suite", "cases": cases, **(eval or {})},
            {"kind": "Gate", "id": "check", **judged},
        ]
        first = "kind: Workload\nid: bot\n" + textwrap.dedent(workload).strip()
        project.write("gatewright.yaml", "\n---\n".join([first, *map(json.dumps, others)]))

    return team
