"""Say what to do about an environment that is missing, or that lacks a package."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from gatewright.compiler.plan import Install
from gatewright.compiler.repository.installed import packages_of
from gatewright.compiler.repository.interpreter import (
    OWN_INTERPRETER,
    Interpreter,
    find_interpreter,
    is_environment,
)
from gatewright.compiler.resolving.lock_files import LockFinder
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.extras import is_installed_apart

# A user's own commands, which unlike those of CI may bring a lock up to date.
_USUAL_COMMANDS = {"uv": "uv sync", "poetry": "poetry install"}
# These fill an environment of their own choice, in which `TOOL run` then starts a program.
_TOOLS_THAT_RUN = ("uv", "poetry")
_ACTIVE = ("VIRTUAL_ENV", "CONDA_PREFIX")


def remedy_for_import(interpreter: Interpreter, setup: RunSetup, module: str | None = None) -> str:
    """Return what to do about a package that is absent from an environment, or is the wrong one.

    `module` is the top-level one that is absent, if that is known.
    """
    other = _environment_with(module, interpreter, setup) if module else None
    if other:
        return f"{other} has it, so activate that environment or set `python` to it"

    tool, command = _install_command(interpreter, setup)
    is_projects = interpreter.prefix == _checkout(setup)[0] / ".venv"
    may_be_unrelated = interpreter.reason in (*_ACTIVE, "gatewright") and not is_projects
    choose = "activate the agent's environment or set `python` to it"
    if may_be_unrelated and tool in _TOOLS_THAT_RUN:
        return f"run {command} and then `{tool} run gatewright`, or {choose}"
    if interpreter.reason != "gatewright":
        install = f"install it there with {command}" if command else "install it there"
        return f"{install}, or set `python` to the environment that has it"
    if command:
        return f"install it with {command}, and {choose}"
    return f"install it in a .venv in the project, or {choose}"


def remedy_for_version(interpreter: Interpreter, setup: RunSetup) -> str:
    """Return what to do about a package that is installed, and lacks a name."""
    _, command = _install_command(interpreter, setup)
    install = f"pin one that has it and run {command}" if command else "install one that has it"
    return f"this version lacks that name, so adapt the code, {install}, or set `python`"


def remedy_for_node(setup: RunSetup) -> str:
    """Return how to install the packages of a target that runs on Node."""
    for install in setup.target.installs:
        if install.language == "node" and install.tool_command:
            return f"run {_in_folder(install.tool_command, install.folder, setup.root)}"
    return "install the project's packages"


def remedy_for_missing(setup: RunSetup) -> str:
    """Return what to do about an interpreter that does not exist, or does not start."""
    interpreter = setup.interpreter
    if interpreter.reason in _ACTIVE:
        return f"activate the agent's environment, unset {interpreter.reason}, or set `python`"
    tool, command = _install_command(interpreter, setup)
    if tool == "uv":
        create = f"create the environment with {command}"
    else:
        create = "create the environment with `uv venv` or `python -m venv`"
        create += f" and {command}" if command else ""
    return f"{create}, or set `python` to another"


def _environment_with(module: str, used: Interpreter, setup: RunSetup) -> Path | None:
    """Return another environment that has a module, and that the user may have meant."""
    was_named = used.reason not in (*_ACTIVE, ".venv", "gatewright")
    # No file of an environment shows which standard modules its Python has.
    if was_named or module in sys.stdlib_module_names:
        return None
    root, repository = _checkout(setup)
    for other in _environments_at_hand(root, repository):
        if other.prefix != used.prefix and packages_of(other, root, {}).has_module(module):
            return other.prefix
    return None


def _environments_at_hand(root: Path, repository: Path) -> Iterator[Interpreter]:
    """Yield the interpreters that the chosen one came before, and those in the project's root."""
    conda = {"CONDA_PREFIX": os.environ.get("CONDA_PREFIX", "")}
    for variables in ({}, conda):
        interpreter = find_interpreter(None, root, repository, variables)
        if interpreter.reason != "gatewright":
            yield interpreter
    for folder in filter(is_environment, sorted(root.iterdir())):
        yield Interpreter.of_environment(folder, "python")
    if not is_installed_apart():
        yield OWN_INTERPRETER


def _install_command(interpreter: Interpreter, setup: RunSetup) -> tuple[str, str]:
    """Return the tool for the nearest file that lists packages, and its command with the folder.

    Both are empty if there is no such file, or its command is not known.
    """
    root, repository = _checkout(setup)
    is_in_repository = interpreter.prefix.parent.is_relative_to(repository)
    start = interpreter.prefix.parent if is_in_repository else root
    install = LockFinder(repository, sees_ignored=True).python(start)
    command = _usual_command(install) if install else None
    if install is None or command is None:
        return "", ""
    return install.tool, _in_folder(command, install.folder, root)


def _usual_command(install: Install) -> str | None:
    """Return what a user would type for a Python install, or None if its tool is not known."""
    if install.tool in _USUAL_COMMANDS:
        return _USUAL_COMMANDS[install.tool]
    if install.lock is None:
        return "pip install -e ."
    lock = install.lock.relative_to(install.folder).as_posix()
    if install.tool == "pip":
        return f"pip install -r {lock}"
    return f"conda env update -f {lock}" if install.lock.stem == "environment" else None


def _in_folder(command: str, folder: Path, root: Path) -> str:
    place = "" if folder == root else f" in {os.path.relpath(folder, root)}"
    return f"`{command}`{place}"


def _checkout(setup: RunSetup) -> tuple[Path, Path]:
    """Return the project's root and the repository's top in the user's own checkout."""
    if setup.checkout:
        return setup.checkout.root, setup.checkout.repository
    return setup.root, setup.repository or setup.root
