"""What runs in an agent's process works on each Python, with none of Gatewright's libraries."""

import json
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from runtime.targets.test_tools import obedient
from support import CHECKOUT, ModelServer, Project

SAMPLES = Path(__file__).with_name("samples")
# The agent's own copies of these may be of any version, and must never be used.
LIBRARIES = ("pydantic", "pydantic_core", "regex", "rapidfuzz", "jsonschema", "typing_extensions")
# Imports each module that may be loaded in an agent's process. `mirrors` runs in the sidecar.
IMPORTER = """
    import importlib, pkgutil
    def answer(package):
        folders = importlib.import_module(package).__path__
        names = [module.name for module in pkgutil.walk_packages(folders, f"{package}.")]
        modules = [importlib.import_module(name) for name in names if not name.endswith(".mirrors")]
        return f"imported {len(modules)}"
"""
TOOL_CALLS = [
    [
        "order",
        {
            "items": [{"sku": "a", "size": "BIG", "parts": [{"sku": "b"}]}],
            "at": "2026-03-04T12:00:00+01:00",
            "rank": 2,
            "place": ["1"],
        },
    ],
    ["plain", {"count": "3", "price": 2.5, "file": "b", "wait": "PT2M", "tags": [1], "pair": []}],
    ["plain", {"count": "many"}],
    ["order", {"items": [{}], "at": "noon", "rank": 3}],
]


@pytest.fixture(scope="module", params=["3.10", "3.14"])
def python(request, tmp_path_factory):
    """An interpreter in whose environment each of Gatewright's libraries fails to import."""
    base = CHECKOUT / ".tools" / f"python{request.param}" / "bin" / "python"
    assert base.exists(), "run these with `.ci/nox -s install`, which installs that Python"
    venv = tmp_path_factory.mktemp("venv")
    subprocess.run([base, "-m", "venv", "--without-pip", venv], check=True)
    site_packages = venv / "lib" / f"python{request.param}" / "site-packages"
    for name in LIBRARIES:
        (site_packages / f"{name}.py").write_text(f"raise SystemExit('{name} was imported')")
    # An editable install does this, before any hook of Gatewright's runs.
    (site_packages / "early.pth").write_text("import pathlib")
    return str(venv / "bin" / "python")


@pytest.fixture(scope="module")
def in_a_plain_process():
    """What the user of the API sees where Gatewright is installed, and no run has started it."""
    printed = subprocess.check_output([sys.executable, SAMPLES / "api_user.py"], input=b"")
    return json.loads(printed)[0]


@pytest.fixture(scope="module")
def beside_gatewright(tmp_path_factory):
    with ModelServer() as server:
        return call_typed_tools(Project(tmp_path_factory.mktemp("own")), server, sys.executable)


def call_typed_tools(project, server, python):
    """Return the tools as the model is offered them, and what it is told of each call."""
    shutil.copy(SAMPLES / "typed_tools.py", project.root)
    server.reply = obedient
    tools = [{"name": name, "entrypoint": f"typed_tools:{name}"} for name in ("order", "plain")]
    case = {"input": json.dumps(TOOL_CALLS), "checks": {"regex": "."}}
    project.define([case], agent=server.agent() | {"tools": tools, "python": python})
    (trial,) = project.trials()
    return json.dumps(server.requests[0]["tools"]), trial["answer"]["output"].split(" | ")


def test_every_module_of_an_agents_process_imports(project, python):
    layers = "worker.child", "hooks", "interface", "sidecar", "traces"
    packages = ["gatewright.api", *(f"gatewright.runtime.{layer}" for layer in layers)]
    cases = [{"input": package, "checks": {"regex": "imported [1-9]"}} for package in packages]
    project.define(cases, IMPORTER, agent={"python": python})
    assert [trial.get("fault") or trial["status"] for trial in project.trials()] == ["passed"] * 6


def test_the_api_in_a_plain_process(in_a_plain_process):
    seen = in_a_plain_process
    assert seen["version"] == version("gatewright")
    assert (seen["report"]["passed"], seen["report"]["recall"], seen["fork"]) == (True, 1, 7)
    assert all(f"tool{number}" in texts[0] for number, texts in enumerate(seen["by_thread"]))
    kinds = [error.partition(":")[0] for error in seen["errors"]]
    assert kinds == ["ValueError", "ValueError", "TypeError", "ValueError"]
    assert (seen["dialogue"][0], seen["dialogue"][2]) == ("talk.yaml", "FileExistsError")


@pytest.mark.parametrize("adapter", ["python", "command"])
def test_agents_and_scorers_see_the_same_api(project, server, python, in_a_plain_process, adapter):
    agent = {"adapter": adapter, "python": python, "model": server.agent()["model"]}
    if adapter == "command":
        agent["command"] = ["python", "agent.py"]
    case = {"input": "tea", "checks": {"python": "agent:agrees"}}
    project.define([case], (SAMPLES / "api_user.py").read_text(), agent=agent)
    (trial,) = project.trials()
    assert trial["status"] == "passed", trial
    assert json.loads(trial["answer"]["output"]) == [in_a_plain_process, "tea"]


def test_tools_are_described_and_called_as_beside_gatewright(
    project, server, python, beside_gatewright
):
    offered, told = call_typed_tools(project, server, python)
    assert (offered, told) == beside_gatewright
    assert "size=<Size.BIG: 'big'>, parts=[Item(sku='b', size=<Size.SMALL" in told[0]
    assert told[1].startswith("[3, Decimal('2.5'), PosixPath('b')")
    assert told[2].startswith("Error: ValidationError: 1 validation error for Arguments\ncount")


def test_a_sidecar_that_dies_is_no_fault_of_the_agents(project, python):
    code = """
        from gatewright.api import Trajectory, evaluate
        import os, pathlib
        def answer(text):
            evaluate(Trajectory())
            children = pathlib.Path(f"/proc/self/task/{os.getpid()}/children").read_text()
            os.kill(int(children), 9)
            return str(evaluate(Trajectory()))
    """
    project.define([{"input": "x", "expected": "failed"}], code, agent={"python": python})
    (trial,) = project.trials(code=2)
    assert "Gatewright's own Python" in trial["fault"]["message"]


def test_a_faked_tool_of_a_factory_and_asyncio_run(project, python):
    code = """
        import asyncio
        def make(city):
            async def weather(day): return f"sun in {city}"
            return weather
        TOOLS = {"weather": make("Oslo")}
        def answer(text): return asyncio.run(make("Rome")(text))
    """
    replies = [{"tool": "weather", "reply": "rain"}]
    cases = [
        {"id": "faked", "input": "today", "expected": "rain", "tool_replies": replies},
        {"id": "real", "input": "today", "expected": "sun in Rome"},
    ]
    project.define(cases, code, agent={"python": python})
    assert [trial.get("fault") or trial["status"] for trial in project.trials()] == ["passed"] * 2


def test_a_file_that_pathlib_looked_for_voids_the_trials_once_it_exists(project, python):
    code = """
        import pathlib
        def answer(text): return "off" if pathlib.Path(text).exists() else "on"
    """
    project.write(".gitignore", "switch\n")
    project.define([{"input": "switch", "expected": "on"}], code, agent={"python": python})
    project("baseline", "update")
    project("gate")
    project.write("switch", "")
    assert "regressed" in project("gate", "--resume", code=3).out


@pytest.mark.parametrize("python", ["3.14"], indirect=True)
def test_an_annotation_may_name_what_only_a_type_checker_imports(project, python):
    code = """
        from typing import TYPE_CHECKING
        if TYPE_CHECKING:
            from gatewright.api import Context
        def weather(city: str, context: Context): return "sun"
        def answer(text: str, context: Context): return weather(text, context)
    """
    replies = [{"tool": "weather", "when": {"city": "Oslo"}, "reply": "rain"}]
    case = {"input": "Oslo", "expected": "rain", "tool_replies": replies}
    project.define([case], code, agent={"python": python})
    assert [trial.get("fault") or trial["status"] for trial in project.trials()] == ["passed"]
