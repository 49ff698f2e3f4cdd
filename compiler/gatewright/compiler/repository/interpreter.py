"""Choose the Python interpreter that runs a target. This looks at files and variables alone."""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gatewright.compiler.repository.paths import ENVIRONMENT_SIGNS, folders_upwards, relative_path

# Why an interpreter was chosen. `lock` is one that Gatewright built from a commit's lock file, and
# `command` is one that a command names in place of the chosen one.
Reason = Literal["python", "VIRTUAL_ENV", "CONDA_PREFIX", ".venv", "gatewright", "lock", "command"]

PROGRAM_NAME = re.compile(r"(python|pypy)[\d.]*t?(\.exe)?")
_SCRIPT_FOLDERS = ("bin", "Scripts")
# A folder with one of these has an environment of its own, so none above it is meant.
_LOCK_FILES = ("uv.lock", "poetry.lock")


@dataclass(frozen=True)
class Interpreter:
    """A Python interpreter, which need not exist, and why it was chosen."""

    # Links are not followed, since a virtual environment's interpreter is a link out of it.
    executable: Path
    reason: Reason

    @classmethod
    def of_environment(cls, folder: Path, reason: Reason) -> "Interpreter":
        """Return the interpreter of a virtual environment or a conda environment."""
        if os.name != "nt":
            return cls(folder / "bin" / "python", reason)
        if (folder / "conda-meta").is_dir():
            return cls(folder / "python.exe", reason)
        return cls(folder / "Scripts" / "python.exe", reason)

    @property
    def prefix(self) -> Path:
        """Return the folder that it is installed in, which is its environment if it has one."""
        folder = self.executable.parent
        return folder.parent if folder.name in _SCRIPT_FOLDERS else folder

    @property
    def exists(self) -> bool:
        """Return whether there is a program to start."""
        return self.executable.is_absolute() and os.path.isfile(self.executable)


OWN_INTERPRETER = Interpreter(Path(sys.executable), "gatewright")


def find_interpreter(
    python: str | None, root: Path, repository: Path, variables: Mapping[str, str] = os.environ
) -> Interpreter:
    """Return the interpreter of a target in the project at `root`.

    `python` is the target's key as `TargetSettings.python` has it.
    """
    if python:
        return _named_interpreter(python, repository, variables)
    if variables.get("VIRTUAL_ENV"):
        folder = _absolute(variables["VIRTUAL_ENV"], root)
        return Interpreter.of_environment(folder, "VIRTUAL_ENV")
    if variables.get("CONDA_PREFIX"):
        folder = _absolute(variables["CONDA_PREFIX"], root)
        conda = Interpreter.of_environment(folder, "CONDA_PREFIX")
        # A conda environment may hold other programs alone, such as Node.
        if os.path.lexists(conda.executable) or not os.path.isdir(folder):
            return conda
    return _project_interpreter(root, repository) or OWN_INTERPRETER


def portable_python(written: str, folder: Path, repository: Path) -> str:
    """Return a `python` key that was written in `folder`, so that it holds in any checkout.

    A relative path then starts at the repository's top, and with a dot. An absolute path, one
    that starts with `~`, and the name of a program on PATH stay as they are.
    """
    path = written.replace("\\", "/")
    if PROGRAM_NAME.fullmatch(path) or path.startswith("~") or os.path.isabs(path):
        return path
    return relative_path(folder / path, repository)


def is_environment(folder: Path) -> bool:
    """Return whether the folder is a virtual environment or a conda environment."""
    return any(os.path.exists(folder / sign) for sign in ENVIRONMENT_SIGNS)


def _named_interpreter(python: str, repository: Path, variables: Mapping[str, str]) -> Interpreter:
    if PROGRAM_NAME.fullmatch(python):
        found = shutil.which(python, path=variables.get("PATH"))
        return Interpreter(Path(os.path.abspath(found) if found else python), "python")
    path = _absolute(python, repository)
    is_program = os.path.isfile(path) or PROGRAM_NAME.fullmatch(path.name)
    if os.path.isdir(path) or not is_program:
        return Interpreter.of_environment(path, "python")
    named = Interpreter(path, "python")
    other_layout = "bin" if os.name == "nt" else "Scripts"
    if path.parent.name == other_layout and not named.exists:
        return Interpreter.of_environment(named.prefix, "python")
    return named


def _project_interpreter(root: Path, repository: Path) -> Interpreter | None:
    """Return that of the nearest `.venv` at or above the project's root, in its repository."""
    for folder in folders_upwards(root, repository):
        interpreter = Interpreter.of_environment(folder / ".venv", ".venv")
        if is_environment(folder / ".venv") or os.path.lexists(interpreter.executable):
            return interpreter
        if any((folder / name).exists() for name in _LOCK_FILES):
            break
    return None


def _absolute(path: str, start: Path) -> Path:
    return Path(os.path.normpath(start / os.path.expanduser(path)))
