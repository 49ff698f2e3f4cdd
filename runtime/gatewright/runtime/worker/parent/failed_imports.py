"""Tell an import that fails for the environment's sake from one that the project itself broke.

Only the first is no fault of the agent's.
"""

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.installed import packages_of
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.records.locks import read_locks
from gatewright.runtime.setup.command_python import interpreter_of_command
from gatewright.runtime.setup.environment import given_variables
from gatewright.runtime.setup.interpreter_check import describe, why_missing
from gatewright.runtime.setup.remedies import remedy_for_import, remedy_for_node, remedy_for_version
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.source_roots import source_folders
from gatewright.runtime.worker.parent.import_errors import (
    FailedImport,
    Frame,
    MissingNodePackage,
    read_node_import,
    read_python_import,
)
from gatewright.runtime.worker.parent.import_sites import (
    file_mentions,
    has_made_up_code,
    is_installed,
    is_optional,
    mentions,
    required_packages,
)

_NO_MODULE = re.compile(r"ModuleNotFoundError: No module named '([\w.]+)'(?:\. Did you mean.*)?")
# A framework gives the message of a tool's exception, or its `repr`, among words of its own.
_NO_MODULE_IN_TEXT = re.compile(r"No module named \\?'(\w+)")
_NO_NAME = re.compile(r"ImportError: cannot import name '\w+' from [\w ]*'([\w.]+)'.* \((.*)\)")
# Shorter names are often one letter apart by chance.
_SHORTEST_MISSPELT_NAME = 5


class EnvironmentFault(NamedTuple):
    """An import that the environment fails."""

    # The error, with the interpreter and the remedy.
    message: str
    # False if the program may have gone on after it, and then have failed for another reason.
    is_fatal: bool


def environment_fault(
    log: str, setup: RunSetup, command: Sequence[str] = (), attempt: Attempt | None = None
) -> EnvironmentFault | None:
    """Return the fault, if the last error in a log is an import that the environment fails.

    `command` is the one that wrote the log, unless a worker did.
    """
    failed = read_python_import(log)
    if failed:
        is_agents = _is_agents_import(failed, setup, command, attempt)
        if not (is_agents and _is_environments(failed, setup)):
            return None
        return EnvironmentFault(_with_remedy(failed, setup, command), _is_fatal(failed, setup))
    missing = read_node_import(log) if command else None
    if missing and _is_agents_node_import(missing, setup, command, attempt):
        return EnvironmentFault(f"{missing.error}; {remedy_for_node(setup)}", missing.ends_log)
    return None


def fault_in_tools(attempt: Attempt, setup: RunSetup) -> str | None:
    """Return the fault and its remedy, if a tool told the model of a package that is absent.

    Frameworks catch what a tool raises. A tool may also run a model's code or quote a page, so
    only a package that the agent's own code needs counts, and none that the tool was told of.
    """
    for step in attempt.steps:
        text = (step.error or step.result) if step.kind == "tool" else None
        found = _NO_MODULE_IN_TEXT.search(text) if isinstance(text, str) else None
        if found is None or _is_quoted(found[1], repr([step.arguments, attempt.request])):
            continue
        failed = FailedImport(f"ModuleNotFoundError: No module named '{found[1]}'", [])
        for part_setup in setup.for_parts():
            if _imports_and_lacks(found[1], part_setup) and _is_environments(failed, part_setup):
                fault = _with_remedy(failed, part_setup, part_setup.target.settings.command)
                return f"the tool `{step.name}` failed: {fault}"
    return None


def _is_quoted(module: str, text: str) -> bool:
    """Return whether a text has code that imports the module, or the error that it is absent."""
    return re.search(rf"(import |from |No module named \\*'){module}\b", text) is not None


def _is_agents_import(
    failed: FailedImport, setup: RunSetup, command: Sequence[str], attempt: Attempt | None
) -> bool:
    """Return whether the agent's code or a package asked for it, and no model or case did."""
    if attempt is None and not command:
        # A worker that starts has seen no case yet.
        return True
    command_line = " ".join(command)
    # The command may itself be a text, as `python -c "import agent"` is.
    is_inline = mentions(command_line, "import")
    frames = [frame for frame in failed.frames if not (is_inline and frame.file.startswith("<"))]
    if has_made_up_code(frames, setup.root, attempt):
        return False
    named = _NO_MODULE.fullmatch(failed.error) or _NO_NAME.match(failed.error)
    if named is None:
        return bool(frames)
    top = named[1].partition(".")[0]
    if frames:
        is_named = is_installed(failed.importer) or file_mentions(setup.root / failed.importer, top)
    else:
        scripts = setup.target.entry_files
        is_named = not command or mentions(command_line, top)
        is_named = is_named or any(file_mentions(script, f"-m {top}") for script in scripts)
    return is_named or _imports_and_lacks(top, setup) or _locks_and_lacks(top, setup)


def _is_agents_node_import(
    missing: MissingNodePackage, setup: RunSetup, command: Sequence[str], attempt: Attempt | None
) -> bool:
    if mentions(" ".join(command), missing.name):
        return True
    importer = setup.root / missing.importer
    if missing.importer == "internal/preload" or os.path.isdir(importer):
        # A script of the package may ask for it by an option, such as `--import tsx`.
        return file_mentions(setup.root / "package.json", missing.name)
    if has_made_up_code([Frame(missing.importer, 1, is_top_level=True)], setup.root, attempt):
        return False
    return "node_modules" in importer.parts or file_mentions(importer, missing.name)


def _imports_and_lacks(module: str, setup: RunSetup) -> bool:
    repository = setup.repository or setup.root
    required = required_packages(setup.target.entry_files, setup.root, repository)
    return module in required and _lacks(module, setup)


def _locks_and_lacks(module: str, setup: RunSetup) -> bool:
    return is_locked(module, setup) and _lacks(module, setup)


def _lacks(module: str, setup: RunSetup) -> bool:
    return not packages_of(setup.interpreter, setup.root, given_variables(setup)).has_module(module)


def _is_fatal(failed: FailedImport, setup: RunSetup) -> bool:
    """Return whether the import ended the program, and was not just logged on the way."""
    # The traceback of an error that was caught starts where it was caught.
    if failed.frames and is_optional(failed.frames[0], setup.root):
        return False
    if failed.ends_log or len(failed.frames) < 2:
        return failed.ends_log
    program = failed.frames[0].file
    homes = (setup.repository or setup.root, setup.interpreter.prefix)
    return any(map((setup.root / program).is_relative_to, homes)) and not is_installed(program)


def _with_remedy(failed: FailedImport, setup: RunSetup, command: Sequence[str]) -> str:
    error = failed.error.rstrip(".")
    interpreter = interpreter_of_command(command, setup) if command else setup.interpreter
    if interpreter is None:
        remedy = why_missing(setup) or "install it in the environment that the command chooses"
        return f"{error}; {remedy}"
    no_module = _NO_MODULE.fullmatch(failed.error)
    module = no_module[1] if no_module and "." not in no_module[1] else None
    no_name = _NO_NAME.match(failed.error)
    if no_name and is_installed(no_name[2]):
        remedy = remedy_for_version(interpreter, setup)
    else:
        remedy = remedy_for_import(interpreter, setup, module)
    return f"{error}, under {describe(interpreter)}; {remedy}"


def _is_environments(failed: FailedImport, setup: RunSetup) -> bool:
    no_module = _NO_MODULE.fullmatch(failed.error)
    if no_module:
        is_lost = _is_projects_module(no_module[1], failed.importer, setup)
        return not (is_lost or _is_misspelt(no_module[1], failed, setup))
    no_name = _NO_NAME.match(failed.error)
    if no_name is None:
        return is_installed(failed.importer)
    module, file = no_name.groups()
    if module.partition(".")[0] == "gatewright":
        return False
    if file == "unknown location":
        return not _is_projects_package(module.partition(".")[0], setup)
    is_outside = not Path(file).is_relative_to(setup.repository or setup.root)
    return os.path.isabs(file) and os.path.exists(file) and (is_outside or is_installed(file))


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
    return _has_ever_had(checkout, tuple(absent_names)) and not is_locked(top, setup)


def _is_misspelt(module: str, failed: FailedImport, setup: RunSetup) -> bool:
    """Return whether a function imports a name that is one slip from a module of the project's.

    As the agent loads, no trial is answered either way, and the remedy is the more useful.
    """
    from rapidfuzz.distance import OSA

    if all(frame.is_top_level for frame in failed.frames) or is_installed(failed.importer):
        return False
    if len(module) < _SHORTEST_MISSPELT_NAME or is_locked(module, setup):
        return False
    importer = setup.root / failed.importer
    folders = [*source_folders(setup), importer.parent]
    files = [file for folder in folders for file in folder.glob("*.py") if file != importer]
    packages = [file.parent for folder in folders for file in folder.glob("*/__init__.py")]
    return any(OSA.distance(module, own.stem) == 1 for own in [*files, *packages])


def _is_projects_package(name: str, setup: RunSetup) -> bool:
    return any(any((folder / name).glob("*.py")) for folder in source_folders(setup))


@cache
def _has_ever_had(repository: Path, names: tuple[str, ...]) -> bool:
    """Return whether any of these files is in a repository, or in its history."""
    if any((repository / name).exists() for name in names):
        return True
    options = ("-1", "--full-history", "--format=%H")
    return bool(names and git(repository, "--literal-pathspecs", "log", *options, "--", *names))


def is_locked(name: str, setup: RunSetup) -> bool:
    """Return whether a lock lists a package of this name, as after it replaced a vendored copy."""
    installs = [install for install in setup.target.installs if install.language == "python"]
    locks = read_locks(installs, setup.root, setup.repository or setup.root).values()
    package = name.replace("_", "-").lower()
    return any(package in lock.direct or package in lock.indirect for lock in locks)
