"""Which of Gatewright's extras a project needs."""

import pytest

from gatewright.compiler.plan.extras import needed_extras
from gatewright.compiler.resolving.resolve import load_plan

CASE = [{"input": "x", "expected": "x"}]
SERVERS = {"mcps": [{"name": "stock", "url": "http://127.0.0.1:9/mcp"}]}
PROVIDER = {"adapter": "provider", "model": {"name": "m"}}
GRAPH = "from langgraph.graph import StateGraph\nanswer = str"


@pytest.mark.parametrize(
    ("agent", "code", "requirements", "extras"),
    [
        ({}, "answer = str", None, []),
        (PROVIDER | SERVERS, None, "httpx", ["mcp"]),
        (SERVERS, "answer = str", "httpx", ["mcp"]),
        ({}, f"import mcp\n{GRAPH}", None, ["langgraph", "mcp"]),
        ({}, GRAPH, "langgraph==1.0", []),
    ],
)
def test_imports_bring_an_extra_only_where_there_is_no_environment(
    project, agent, code, requirements, extras
):
    project.define(CASE, code, agent=agent)
    if requirements:
        project.write("requirements.txt", requirements)
    assert needed_extras(load_plan(project.root)) == extras


def test_a_langgraph_workload_gets_its_extra(project):
    project("init", "--template", "orchestrator-workers")
    project("compile")
    assert '"gatewright[langgraph]"' in project.read(".github/workflows/gatewright.yml")


def test_a_tokenizer_needs_its_library(project):
    project.write("tokenizer.json", "{}")
    project.write("gatewright.yaml", "{kind: Project, tokenizer: tokenizer.json}")
    assert needed_extras(load_plan(project.root)) == ["tokenizers"]
