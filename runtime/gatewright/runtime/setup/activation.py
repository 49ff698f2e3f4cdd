"""Activate a target's environment in the variables of its processes."""

import os
import sys
import sysconfig
import tempfile
from functools import cache
from pathlib import Path

from gatewright.compiler.repository.interpreter import Interpreter, is_environment
from gatewright.compiler.repository.paths import real_path
from gatewright.runtime.setup.interpreter_check import facts_of
from gatewright.runtime.setup.run_setup import RunSetup

# These run a command in an environment that they keep, and go by the `python` on PATH to pick it.
_ENVIRONMENT_MANAGERS = frozenset(["poetry", "pipenv", "pdm", "hatch", "uv", "conda", "pixi"])


def activated(variables: dict[str, str], setup: RunSetup) -> dict[str, str]:
    """Return the variables with the interpreter first on PATH, as activating it would put it."""
    interpreter = setup.interpreter
    declared = setup.target.settings.env
    path = variables["PATH"]
    if not interpreter.exists:
        return variables
    if interpreter.reason == "gatewright":
        return variables if "PATH" in declared else variables | {"PATH": _own_path(path, setup)}

    variables = dict(variables)
    variables["PATH"] = os.pathsep.join([*_program_folders(interpreter, setup.root), path])
    variables.pop("VIRTUAL_ENV", None)
    if (interpreter.prefix / "conda-meta").is_dir():
        variables["CONDA_PREFIX"] = str(interpreter.prefix)
    elif is_environment(interpreter.prefix):
        variables["VIRTUAL_ENV"] = str(interpreter.prefix)
    if real_path(interpreter.prefix) != real_path(Path(sys.prefix)):
        _drop_own_installation(variables, setup)
    return variables


def is_environment_manager(program: str) -> bool:
    """Return whether a program, such as Poetry, chooses an environment by itself."""
    return Path(program).stem in _ENVIRONMENT_MANAGERS


def _own_path(path: str, setup: RunSetup) -> str:
    """Return PATH for a target that runs under Gatewright's own interpreter.

    VIRTUAL_ENV stays unset then, so that no package manager takes this for the project's.
    """
    command = setup.target.settings.command
    is_managed = bool(command) and is_environment_manager(command[0])
    first = [] if is_managed else _program_folders(setup.interpreter, setup.root)
    return os.pathsep.join([*first, path, sysconfig.get_path("scripts")])


def _program_folders(interpreter: Interpreter, root: Path) -> list[str]:
    """Return the folders with which `python` on PATH is this interpreter."""
    folder = interpreter.executable.parent
    if os.name == "nt":
        return [str(folder), str(interpreter.prefix / "Scripts")]
    if is_environment(interpreter.prefix):
        return [str(folder)]
    # A folder such as /usr/bin may have another `python`, and would shadow much else on PATH.
    facts = facts_of(interpreter, root)
    return [_folder_of_launchers(facts.executable).name] if facts else []


@cache
def _folder_of_launchers(executable: str) -> tempfile.TemporaryDirectory[str]:
    """Return a folder in which `python` and `python3` start a program. It lasts as this process."""
    import shlex

    folder = tempfile.TemporaryDirectory(prefix="gatewright-python-")
    for name in ("python", "python3"):
        # Through a symbolic link, a Python that is itself in an environment would not find that.
        script = Path(folder.name, name)
        script.write_text(f'#!/bin/sh\nexec {shlex.quote(executable)} "$@"\n')
        script.chmod(0o755)
    return folder


def _drop_own_installation(variables: dict[str, str], setup: RunSetup) -> None:
    """Remove what would lead another interpreter to the libraries of Gatewright's own."""
    declared = setup.target.settings.env
    if "PYTHONHOME" not in declared:
        variables.pop("PYTHONHOME", None)
    if variables.get("PYTHONPATH"):
        own = real_path(Path(sysconfig.get_path("purelib")))
        entries = variables["PYTHONPATH"].split(os.pathsep)
        kept = [entry for entry in entries if real_path(Path(entry)) != own]
        variables["PYTHONPATH"] = os.pathsep.join(kept)
