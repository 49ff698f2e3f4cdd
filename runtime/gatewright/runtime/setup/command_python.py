"""Which Python a command runs: that of a command agent, or of an MCP server."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from gatewright.compiler.plan.installs import NODE_PROGRAMS
from gatewright.compiler.repository.interpreter import PROGRAM_NAME, Interpreter
from gatewright.runtime.setup.activation import activated, is_environment_manager
from gatewright.runtime.setup.interpreter_check import describe, why_missing
from gatewright.runtime.setup.remedies import remedy_for_import, remedy_for_node
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.workspaces import PROJECT, from_project_root

# Activating an environment decides what these are.
_USUAL_NAMES = ("python", "python3")


def interpreter_of_command(command: Sequence[str], setup: RunSetup) -> Interpreter | None:
    """Return the Python that a command starts or finds first, or None if that cannot be told."""
    program = command[0]
    chosen = setup.interpreter
    if program in _USUAL_NAMES and "PATH" not in setup.target.settings.env:
        return chosen
    if PROGRAM_NAME.fullmatch(Path(program).name):
        found = find_program(program, setup)
        if found is None:
            return None
        return chosen if found.parent == chosen.executable.parent else Interpreter(found, "command")
    if chosen.reason == "gatewright" and is_environment_manager(program):
        return None
    return chosen if chosen.exists and program not in NODE_PROGRAMS else None


def why_no_python(command: Sequence[str], setup: RunSetup) -> str | None:
    """Return why a command cannot have the interpreter that it needs, or None if it can.

    One that may well need none, such as Node, is not held up by a stale VIRTUAL_ENV or `.venv`.
    """
    fault = why_missing(setup)
    if fault is None or setup.interpreter.reason == "python":
        return fault
    program = command[0]
    needs_python = PROGRAM_NAME.fullmatch(program) or program.endswith(".py")
    return fault if needs_python or find_program(program, setup) is None else None


def missing_program_advice(command: Sequence[str], setup: RunSetup) -> str:
    """Return what to add to the news that a command's program, or one it starts, is not found."""
    if command[0] in NODE_PROGRAMS and find_program(command[0], setup):
        return f". If it comes with a Node package, {remedy_for_node(setup)}"
    interpreter = interpreter_of_command(command, setup)
    if interpreter is None or "/" in command[0]:
        return ""
    remedy = remedy_for_import(interpreter, setup)
    return f". If it comes with a Python package, {describe(interpreter)} lacks that; {remedy}"


def find_program(program: str, setup: RunSetup) -> Path | None:
    """Return the file that a command's first word names, in the target's environment."""
    variables = activated({"PATH": os.defpath, **os.environ, **setup.target.settings.env}, setup)
    name = from_project_root(program)
    if "/" in name:
        name = os.path.normpath(setup.root / name)
    found = shutil.which(name, path=variables["PATH"].replace(PROJECT, str(setup.root)))
    return Path(found) if found else None
