"""The fixture that defines a workload, its agents, an eval and a gate."""

import json
import re
import textwrap

import pytest

AGENT_FUNCTION = re.compile(r"^def (\w+)\(text", re.MULTILINE)


@pytest.fixture
def team(project):
    """Return a function that defines the workload `bot`, the eval `suite` and the gate `check`.

    Each function in the code whose first parameter is `text` becomes an agent of that name.
    """

    def define(workload, code, cases, *, agents=(), eval=None, gate=None):
        source = project.write("team.py", code).read_text()
        manifests = [
            {"kind": "Agent", "id": name, "adapter": "python", "entrypoint": f"team:{name}"}
            for name in AGENT_FUNCTION.findall(source)
        ]
        manifests += [{"kind": "Agent", **agent} for agent in agents]
        manifests.append({"kind": "Eval", "id": "suite", "cases": cases, **(eval or {})})
        gate_keys = {"target": "bot", "eval": "suite", "deterministic": True, **(gate or {})}
        manifests.append({"kind": "Gate", "id": "check", **gate_keys})

        documents = ["kind: Workload\nid: bot\n" + textwrap.dedent(workload).strip()]
        documents += [json.dumps(manifest) for manifest in manifests]
        project.write("gatewright.yaml", "\n---\n".join(documents))

    return define
