"""The warnings that CI would test other versions than the team ships, or none."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from gatewright.compiler.plan import Install, Target
from gatewright.compiler.resolving.installs import Installs
from gatewright.compiler.resolving.lock_files import LockFinder, is_lock
from gatewright.spec.ci import CiSettings
from gatewright.spec.diagnostics import Code, Diagnostic

_OTHER_TOOLS = re.compile(r"\b(yarn|bun|pdm|pipenv|pixi)\b|conda|mamba")


def install_warnings(
    installs: Installs, settings: CiSettings, root: Path, finder: LockFinder
) -> Iterator[Diagnostic]:
    """Yield a warning for each lock and each interpreter that the workflow would not obey."""
    if not settings.find_locks:
        return
    for file in sorted(finder.ignored):
        if is_lock(file):
            message = f"git ignores `{_name(file, root)}`, so CI cannot install its versions"
            yield _warning(message, "commit it")
    setup = "\n".join(step.run or step.uses or "" for step in settings.setup)
    for install in installs.all:
        if install.tool == "other" and install.lock and not _OTHER_TOOLS.search(setup):
            yield _not_installed(install.lock, root)
    # The user's own steps may make any environment.
    if setup:
        return
    for target in installs.targets.values():
        yield from _interpreter_warnings(target, installs.all, root, finder)


def _not_installed(lock: Path, root: Path) -> Diagnostic:
    hint = "add its tool's install command to the Project's `ci.setup`"
    return _warning(f"the workflow does not install from `{_name(lock, root)}`", hint)


def _interpreter_warnings(
    target: Target, installs: tuple[Install, ...], root: Path, finder: LockFinder
) -> Iterator[Diagnostic]:
    python = target.settings.python or ""
    if python.startswith(("/", "~", "../")):
        hint = "name an environment in the repository, such as `.venv`, or make it in `ci.setup`"
        yield _warning(f"CI does not build `{python}`, the `python` of `{target.id}`", hint)
    if python:
        return
    used = {install.lock for install in installs}
    for file in target.entry_files[-1:]:
        nearest = finder.python(file.parent) if file.suffix == ".py" else None
        if nearest and nearest.lock and is_lock(nearest.lock) and nearest.lock not in used:
            lock = _name(nearest.lock, root)
            hint = f"to run it on that lock, give it `python: {_name(nearest.environment, root)}`"
            yield _warning(
                f"`{target.id}` runs in the project's environment, not on `{lock}`", hint
            )


def _warning(message: str, hint: str) -> Diagnostic:
    return Diagnostic(Code.NOT_INSTALLED, message, hint, severity="warning")


def _name(path: Path, root: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()
