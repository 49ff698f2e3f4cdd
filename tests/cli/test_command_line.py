"""What every command has in common."""

import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest
from typer.main import get_command

from gatewright.cli.tree import command_tree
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


def on_a_terminal(project, *arguments, **env):
    ours, theirs = pty.openpty()
    command = [project.scripts / "gatewright", *arguments]
    env = project.env | {"TERM": "xterm", "COLUMNS": "80", "NO_COLOR": ""} | env
    with (
        subprocess.Popen(command, cwd=project.root, env=env, stdout=theirs),
        open(ours, "rb", 0) as end,
    ):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while part := end.read(4096):
                shown += part
    return shown.decode()


def test_help_has_the_daily_commands_first_and_one_line_for_each(project):
    lines = project("--help").out.partition("Every day:\n")[2].splitlines()
    assert lines[0].split()[0] == "gate"
    assert not [line for line in lines if len(line) > 80 or line.startswith("   ")]


def test_every_command_takes_json_and_explains_its_options():
    for name, top in get_command(command_tree()).commands.items():
        for command in getattr(top, "commands", {name: top}).values():
            options = [each for each in command.params if each.param_type_name == "option"]
            assert name == "ci" or ["--json"] in [each.opts for each in options], command.name
            assert [each.opts for each in options if not each.help] == [], command.name


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ga", "gate"), ("gate ", "refunds"), ("run s", "support"), ("gate --ju", "--junit")],
)
def test_the_shell_completes_commands_options_and_ids(project, typed, offered):
    project("init")
    words = {"COMP_WORDS": f"gatewright {typed}", "COMP_CWORD": str(typed.count(" ") + 1)}
    assert project(env={"_GATEWRIGHT_COMPLETE": "complete_bash", **words}).out.split() == [offered]


def test_a_terminal_gets_colour_unless_it_is_refused_and_lines_that_fit(project):
    project.define([{"input": "a", "expected": "a long answer " * 8}], "answer = lambda text: text")
    colour = re.compile(r"\x1b\[(?:\d+;)*3\dm")
    assert colour.search(on_a_terminal(project, "run", "bot", "suite"))
    plain = on_a_terminal(project, "run", "bot", "suite", NO_COLOR="1")
    assert not colour.search(plain)
    assert max(map(len, re.sub(r"\x1b\[\d+m", "", plain).splitlines())) <= 80
    assert "\x1b" not in project("run", "bot", "suite").text


def test_a_deterministic_gate_of_a_plain_function_imports_no_slow_library(project):
    project.define([{"input": "a", "expected": "a"}], "answer = str")
    project("baseline", "update")
    timings = project("gate", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    imported = {line.rpartition("|")[2].strip() for line in timings.splitlines()}
    assert "pydantic" in imported
    assert imported & {"aiohttp", "genai_prices", "openai", "scipy"} == set()


def test_nothing_of_posix_alone_runs_at_import(project):
    project.execute("python", "-c", ON_WINDOWS, CHECKOUT / "compiler", CHECKOUT / "runtime", code=0)


def test_a_reader_that_leaves_early_changes_no_file_and_no_exit_code(project):
    project("init")
    gate = project.start("gate", "--summary", "summary.md")
    gate.stdout.close()
    assert (gate.wait(), gate.stderr.read()) == (2, "")
    assert "refunds" in project.read("summary.md")
