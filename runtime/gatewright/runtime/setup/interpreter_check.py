"""Find out whether an interpreter works, and why not."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.repository.interpreter import Interpreter, Reason
from gatewright.runtime.setup.remedies import remedy_for_missing
from gatewright.runtime.setup.run_setup import RunSetup

_OLDEST_VERSION = (3, 10)
_PROBE = "import sys; print('\\n%d.%d.%d\\n%s' % (sys.version_info[:3] + (sys.executable,)))"
_PATH_PROBE = "import sys; print('\\n'.join(sys.path))"
_PROBE_SECONDS = 60

REASONS: dict[Reason, str] = {
    "python": "named by `python`",
    "VIRTUAL_ENV": "named by VIRTUAL_ENV",
    "CONDA_PREFIX": "named by CONDA_PREFIX",
    ".venv": "the project's .venv",
    "gatewright": "Gatewright's own",
    "lock": "built from that commit's lock",
    "command": "named by `command`",
}


class PythonFacts(NamedTuple):
    """What an interpreter says of itself."""

    version: tuple[int, ...]
    # This differs from the program that was started where that is a shim, as pyenv's are.
    executable: str

    @property
    def version_text(self) -> str:
        """Return the version as Python writes it, such as `3.12.1`."""
        return ".".join(map(str, self.version))


def facts_of(interpreter: Interpreter, root: Path) -> PythonFacts | None:
    """Return what the interpreter says when started in `root`, or None if it does not start."""
    if str(interpreter.executable) == sys.executable:
        return PythonFacts(sys.version_info[:3], sys.executable)
    return _probe(interpreter.executable, root) if interpreter.exists else None


def added_folders(interpreter: Interpreter, root: Path) -> list[Path]:
    """Return the folders outside itself that an environment imports from, as editable installs."""
    lines = _printed_by(interpreter.executable, root, "-c", _PATH_PROBE)
    folders = [Path(line).resolve() for line in lines if os.path.isabs(line)]
    environment = interpreter.prefix.resolve()
    return [folder for folder in folders if not folder.is_relative_to(environment)]


def describe(interpreter: Interpreter) -> str:
    """Return the interpreter's path, and why it was chosen."""
    return f"{interpreter.executable} ({REASONS[interpreter.reason]})"


def why_missing(setup: RunSetup) -> str | None:
    """Return why the set-up's interpreter cannot be started, and the remedy. None if it can."""
    interpreter = setup.interpreter
    if facts_of(interpreter, setup.root):
        return None
    if interpreter.exists:
        fault = "does not start"
    elif not interpreter.executable.is_absolute():
        return f"there is no `{interpreter.executable}` on PATH; install it, or change `python`"
    elif os.path.islink(interpreter.executable):
        fault = "is a link to a Python that is gone"
    else:
        fault = "does not exist"
    return f"the interpreter {describe(interpreter)} {fault}; {remedy_for_missing(setup)}"


def why_no_worker(setup: RunSetup) -> str | None:
    """Return why no worker can run under the set-up's interpreter, or None if one can."""
    facts = facts_of(setup.interpreter, setup.root)
    if facts is None:
        return why_missing(setup)
    if facts.version >= _OLDEST_VERSION:
        return None
    return (
        f"the interpreter {describe(setup.interpreter)} is Python {facts.version_text}, and "
        "Gatewright needs 3.10 or later; set `python` to a newer one"
    )


def _probe(executable: Path, root: Path) -> PythonFacts | None:
    try:
        *_, version, real_executable = _printed_by(executable, root, "-S", "-c", _PROBE)
        return PythonFacts(tuple(map(int, version.split("."))), real_executable)
    except ValueError:
        return None


@cache
def _printed_by(executable: Path, root: Path, *arguments: str) -> list[str]:
    """Return the lines that an interpreter prints, or none if it fails."""
    try:
        printed = subprocess.check_output(
            [str(executable), "-E", "-B", *arguments],
            cwd=root,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_PROBE_SECONDS,
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return os.fsdecode(printed).splitlines()
