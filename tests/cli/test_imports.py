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


def test_a_deterministic_gate_of_a_plain_function_imports_no_slow_library(project):
    project.define([{"input": "a", "expected": "a"}], "answer = str")
    project("baseline", "update")
    timings = project("gate", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    imported = {line.rpartition("|")[2].strip() for line in timings.splitlines()}
    assert "pydantic" in imported
    assert imported & {"aiohttp", "genai_prices", "openai", "scipy"} == set()


def test_nothing_of_posix_alone_runs_at_import(project):
    project.execute("python", "-c", ON_WINDOWS, CHECKOUT / "compiler", CHECKOUT / "runtime", code=0)
