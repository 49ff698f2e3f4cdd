"""What the command line imports: nothing slow, and nothing that only POSIX has."""

from support import CHECKOUT

ON_WINDOWS = """
import importlib, os, pathlib, signal, sys
import asyncio, numpy  # they go by sys.platform
for name in ("fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"):
    sys.modules[name] = None
for module, names in ((os, "killpg setsid getpgid getuid uname"), (signal, "SIGKILL SIGHUP")):
    for name in names.split():
        delattr(module, name)
for half in sys.argv[1:]:
    for file in pathlib.Path(half).rglob("[!_]*.py"):
        importlib.import_module(".".join(file.relative_to(half).with_suffix("").parts))
"""

# What a run of a plain function on plain cases does without. Each would add to its start.
UNUSED_LIBRARIES = {"aiohttp", "jinja2", "jsonschema", "numpy", "openai", "rich", "scipy"}
UNUSED_MODULES = {
    "mimetypes",
    "pickle",
    "shlex",
    "compiler.definitions.furnishing.files",
    "compiler.resolving.servers",
    "runtime.gateway.recording.stored_calls",
    "runtime.scoring.prompt_redaction",
    "runtime.worker.parent.failed_imports",
    "spec.experiment",
    "spec.gate",
    "spec.schemas",
    "spec.workload",
}


def imported_by(project, *arguments):
    timings = project(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    return {line.rpartition("|")[2].strip() for line in timings.splitlines()}


def test_a_plain_run_imports_nothing_that_it_has_no_use_for(project):
    project.write("agent.py", "answer = str")
    project.write("cases.jsonl", '{"input": "a", "expected": "a"}')
    agent = "kind: Agent\nid: a\nadapter: python\nentrypoint: agent:answer"
    project.write("gatewright.yaml", f"{agent}\n---\nkind: Eval\nid: e\ncases: cases.jsonl")
    imported = imported_by(project, "run", "a", "e")
    assert "gatewright.spec.agent" in imported
    assert imported & UNUSED_LIBRARIES == set()
    assert {name.removeprefix("gatewright.") for name in imported} & UNUSED_MODULES == set()


def test_a_deterministic_gate_of_a_plain_function_imports_no_slow_library(project):
    project.define([{"input": "a", "expected": "a"}], "answer = str")
    project("baseline", "update")
    imported = imported_by(project, "gate")
    assert "pydantic" in imported
    assert imported & {"aiohttp", "genai_prices", "openai", "scipy"} == set()


def test_nothing_of_posix_alone_runs_at_import(project):
    project.execute("python", "-c", ON_WINDOWS, CHECKOUT / "compiler", CHECKOUT / "runtime", code=0)
