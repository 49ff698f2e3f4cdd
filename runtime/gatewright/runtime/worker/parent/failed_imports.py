"""Tell an import that fails for the environment's sake from one that the project itself broke.

Only the first is no fault of the agent's. Workers and commands both show theirs as a traceback.
"""

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.repository.git import git
from gatewright.runtime.setup.command_python import interpreter_of_command
from gatewright.runtime.setup.interpreter_check import describe, remedy_for_import, why_missing
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.source_roots import source_folders

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_TRACEBACK_START = "Traceback (most recent call last):"
_FRAME = re.compile(r'(?m)^ +File "(.*)", line \d+')
_IMPORT_ERROR = re.compile(r"(?:ModuleNotFoundError|ImportError): .*")
_NO_MODULE = re.compile(r"ModuleNotFoundError: No module named '([\w.]+)'(?:\. Did you mean.*)?")
# What `python -m` prints in place of a traceback.
_NO_MAIN_MODULE = re.compile(r"[^:]*python[\d.]*: (?:No module named ([\w.]+)|Error while .*)")
_NO_NAME = re.compile(r"ImportError: cannot import name '\w+' from [\w ]*'([\w.]+)'.* \((.*)\)")
_INSTALLED_FOLDERS = frozenset(["site-packages", "dist-packages"])
_GATEWRIGHT = os.path.join(Path(__file__).parents[3], "")


class _FailedImport(NamedTuple):
    """The last line of a traceback, and the files of its frames, outermost first."""

    error: str
    files: list[str]

    @property
    def importer(self) -> str:
        """Return the file of the code that asked for the import, if the traceback shows it."""
        return self.files[-1] if self.files else ""


def environment_fault(log: str, setup: RunSetup, command: Sequence[str] = ()) -> str | None:
    """Return the fault and its remedy, if a log ends with an import that the environment fails.

    `command` is the one that wrote the log, unless a worker did.
    """
    failed = _failed_import(log)
    if failed is None or not _is_environments(failed, setup):
        return None
    interpreter = interpreter_of_command(command, setup) if command else setup.interpreter
    if interpreter:
        advice = f", under {describe(interpreter)}; {remedy_for_import(interpreter, setup)}"
    else:
        remedy = why_missing(setup) or "install it in the environment that the command chooses"
        advice = f"; {remedy}"
    return failed.error.rstrip(".") + advice


def _failed_import(log: str) -> _FailedImport | None:
    log = _COLOUR.sub("", log).strip()
    last_line = log.rpartition("\n")[2].strip()
    no_main = _NO_MAIN_MODULE.fullmatch(last_line)
    if no_main and no_main[1]:
        return _FailedImport(f"ModuleNotFoundError: No module named '{no_main[1]}'", [])
    error = _IMPORT_ERROR.search(last_line) if no_main else _IMPORT_ERROR.match(last_line)
    if error is None:
        return None
    files = _FRAME.findall(log.rpartition(_TRACEBACK_START)[2])
    files = [file for file in files if not file.startswith(("<frozen", _GATEWRIGHT))]
    return _FailedImport(error[0].removesuffix(")") if no_main else error[0], files)


def _is_environments(failed: _FailedImport, setup: RunSetup) -> bool:
    if len(failed.files) > 1 and failed.importer.startswith("<"):
        # The agent ran a text as code, such as one that its model wrote.
        return False
    no_module = _NO_MODULE.fullmatch(failed.error)
    if no_module:
        return not _is_projects_module(no_module[1], failed.importer, setup)
    no_name = _NO_NAME.match(failed.error)
    if no_name is None:
        return _is_installed(failed.importer)
    module, file = no_name.groups()
    if module.partition(".")[0] == "gatewright":
        return False
    if file == "unknown location":
        return not _is_projects_package(module.partition(".")[0], setup)
    is_outside = not Path(file).is_relative_to(setup.repository or setup.root)
    return os.path.isabs(file) and (is_outside or _is_installed(file))


def _is_installed(file: str) -> bool:
    return not _INSTALLED_FOLDERS.isdisjoint(Path(file).parts)


def _is_projects_module(module: str, importer: str, setup: RunSetup) -> bool:
    """Return whether a module that was not found is one that the project has lost.

    A top-level package that the repository still has is not lost. It has yet to be installed.
    """
    top, dot, _ = module.partition(".")
    if dot and _is_projects_package(top, setup):
        return True
    repository = setup.repository or setup.root
    folders = [*source_folders(setup), (setup.root / importer).parent]
    absent_names = [
        (folder / name).relative_to(repository).as_posix()
        for folder in dict.fromkeys(folders)
        for name in (f"{top}.py", f"{top}/__init__.py")
        if folder.is_relative_to(repository) and not (folder / name).exists()
    ]
    checkout = setup.checkout.repository if setup.checkout else repository
    return _has_ever_had(checkout, tuple(absent_names)) and not _is_locked(top, setup)


def _is_projects_package(name: str, setup: RunSetup) -> bool:
    return any(any((folder / name).glob("*.py")) for folder in source_folders(setup))


@cache
def _has_ever_had(repository: Path, names: tuple[str, ...]) -> bool:
    """Return whether any of these files is in a repository, or in its history."""
    if any((repository / name).exists() for name in names):
        return True
    options = ("-1", "--full-history", "--format=%H")
    return bool(names and git(repository, "--literal-pathspecs", "log", *options, "--", *names))


def _is_locked(name: str, setup: RunSetup) -> bool:
    """Return whether a lock lists a package of this name, as after it replaced a vendored copy."""
    spellings = name.replace("_", "[-_]")
    entry = re.compile(rf'(?mi)^(?:name = ")?{spellings}(?![\w.-])')
    locks = [install.lock for install in setup.target.installs if install.language == "python"]
    return any(entry.search(lock.read_text("utf-8", "replace")) for lock in locks if lock)
