"""Tell an import that fails for the environment's sake from one that the project itself broke.

Only the first is no fault of the agent's.
"""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.installed import packages_of
from gatewright.compiler.repository.modules import imports_of, unresolved_names
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.locks import read_locks
from gatewright.runtime.setup.command_python import interpreter_of_command
from gatewright.runtime.setup.environment import given_variables
from gatewright.runtime.setup.interpreter_check import describe, why_missing
from gatewright.runtime.setup.remedies import remedy_for_import, remedy_for_node, remedy_for_version
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.source_roots import source_folders
from gatewright.runtime.worker.parent.import_errors import (
    FailedImport,
    read_node_import,
    read_python_import,
)

_NO_MODULE = re.compile(r"ModuleNotFoundError: No module named '([\w.]+)'(?:\. Did you mean.*)?")
# A framework gives the message of a tool's exception, or its `repr`, among words of its own.
_NO_MODULE_IN_TEXT = re.compile(r"No module named \\?'(\w+)")
_NO_NAME = re.compile(r"ImportError: cannot import name '\w+' from [\w ]*'([\w.]+)'.* \((.*)\)")
_INSTALLED_FOLDERS = frozenset(["site-packages", "dist-packages"])


class EnvironmentFault(NamedTuple):
    """An import that the environment fails."""

    # The error, with the interpreter and the remedy.
    message: str
    # False if the program may have gone on after it, and then have failed for another reason.
    is_fatal: bool


def environment_fault(
    log: str, setup: RunSetup, command: Sequence[str] = ()
) -> EnvironmentFault | None:
    """Return the fault, if the last error in a log is an import that the environment fails.

    `command` is the one that wrote the log, unless a worker did.
    """
    failed = read_python_import(log)
    if failed and _is_environments(failed, setup):
        is_fatal = failed.ends_log or _unwound_the_agent(failed, setup)
        return EnvironmentFault(_with_remedy(failed, setup, command), is_fatal)
    failed = read_node_import(log) if command and not failed else None
    if failed:
        return EnvironmentFault(f"{failed.error}; {remedy_for_node(setup)}", failed.ends_log)
    return None


def fault_in_tools(steps: Iterable[Event], setup: RunSetup) -> str | None:
    """Return the fault and its remedy, if a tool told the model of a package that is absent.

    Frameworks catch what a tool raises. A tool may also run a model's code or quote a page, so
    only a package that the agent's own code imports counts.
    """
    for step in steps:
        text = (step.error or step.result) if step.kind == "tool" else None
        found = _NO_MODULE_IN_TEXT.search(text) if isinstance(text, str) else None
        if found is None:
            continue
        failed = FailedImport(f"ModuleNotFoundError: No module named '{found[1]}'", [])
        for part_setup in setup.for_parts():
            if _imports_and_lacks(found[1], part_setup) and _is_environments(failed, part_setup):
                fault = _with_remedy(failed, part_setup, part_setup.target.settings.command)
                return f"the tool `{step.name}` failed: {fault}"
    return None


def _imports_and_lacks(module: str, setup: RunSetup) -> bool:
    repository = setup.repository or setup.root
    if module not in _packages_imported(setup.target.entry_files, setup.root, repository):
        return False
    packages = packages_of(setup.interpreter, setup.root, given_variables(setup))
    return not packages.has_module(module)


@cache
def _packages_imported(entry_files: tuple[Path, ...], root: Path, repository: Path) -> set[str]:
    return unresolved_names(imports_of(entry_files, root, repository).values())


def _unwound_the_agent(failed: FailedImport, setup: RunSetup) -> bool:
    """Return whether the error passed through calls of the agent's own program.

    An optional import is caught where it is made, so its traceback has one frame.
    """
    if len(failed.files) < 2:
        return False
    program = setup.root / failed.files[0]
    homes = (setup.repository or setup.root, setup.interpreter.prefix)
    return any(map(program.is_relative_to, homes)) and not _is_installed(failed.files[0])


def _with_remedy(failed: FailedImport, setup: RunSetup, command: Sequence[str]) -> str:
    error = failed.error.rstrip(".")
    interpreter = interpreter_of_command(command, setup) if command else setup.interpreter
    if interpreter is None:
        remedy = why_missing(setup) or "install it in the environment that the command chooses"
        return f"{error}; {remedy}"
    no_module = _NO_MODULE.fullmatch(failed.error)
    module = no_module[1] if no_module and "." not in no_module[1] else None
    no_name = _NO_NAME.match(failed.error)
    if no_name and _is_installed(no_name[2]):
        remedy = remedy_for_version(interpreter, setup)
    else:
        remedy = remedy_for_import(interpreter, setup, module)
    return f"{error}, under {describe(interpreter)}; {remedy}"


def _is_environments(failed: FailedImport, setup: RunSetup) -> bool:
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
    installs = [install for install in setup.target.installs if install.language == "python"]
    locks = read_locks(installs, setup.root, setup.repository or setup.root).values()
    package = name.replace("_", "-").lower()
    return any(package in lock.direct or package in lock.indirect for lock in locks)
