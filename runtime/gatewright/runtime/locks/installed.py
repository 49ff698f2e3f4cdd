"""Notice an environment that lags behind its lock, from the names of its files alone."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name, canonicalize_version

from gatewright.compiler.plan import Install, Target
from gatewright.compiler.repository.installed import site_folders
from gatewright.compiler.repository.interpreter import PROGRAM_NAME
from gatewright.compiler.repository.paths import relative_path
from gatewright.runtime.locks.lock import LOCAL, Lock
from gatewright.runtime.locks.reading import MALFORMED, read_lock
from gatewright.spec.workspaces import from_project_root

# Pnpm keeps the indirect dependencies in a folder of its own.
_NODE_FOLDERS = (".", ".pnpm/node_modules")
_MOST_NAMED = 3


def why_out_of_sync(target: Target, root: Path, repository: Path) -> str | None:
    """Say which installed versions are not those of the target's locks, and how to mend that.

    A package that is not installed is no sign of anything, since it may be of a group or an extra.
    """
    messages = []
    for install, environment in _environments_used(target, root, repository).items():
        lock = read_lock(install, repository)
        if lock and lock.packages and environment:
            differences = list(_differences(lock, _installed_in(environment, install)))
            if differences:
                messages.append(_message(install, environment, differences, root))
    return "; ".join(messages) or None


def installed_names(target: Target, root: Path, repository: Path) -> set[str]:
    """Return the packages that the target's environments have, at whatever version."""
    names: set[str] = set()
    for install, environment in _environments_used(target, root, repository).items():
        names.update(_installed_in(environment or install.environment, install))
    return names


def _environments_used(target: Target, root: Path, repository: Path) -> dict[Install, Path | None]:
    environments = {}
    for part in target.parts:
        of_members = {install for member in part.members.values() for install in member.installs}
        for install in part.installs:
            if install not in of_members:
                environments[install] = _environment_used(part, install, root, repository)
    return environments


def _environment_used(part: Target, install: Install, root: Path, repository: Path) -> Path | None:
    """Return where a part finds the packages of an install, or None if that cannot be told."""
    if install.language == "node":
        return install.environment
    program = from_project_root(part.settings.command[0]) if part.settings.command else "python"
    if PROGRAM_NAME.fullmatch(program):
        interpreter = part.find_interpreter(root, repository)
        return None if interpreter.reason == "lock" else interpreter.prefix
    # Any other program, such as `uv run`, may choose an environment and bring it up to date.
    return install.environment if (root / program).parent.parent == install.environment else None


def _installed_in(environment: Path, install: Install) -> dict[str, set[str]]:
    versions = defaultdict(set)
    read = _python_packages if install.language == "python" else _node_packages
    for name, version in read(environment):
        versions[name].add(version)
    return versions


def _python_packages(environment: Path) -> Iterator[tuple[str, str]]:
    # Debian's `dist-packages` say nothing, since a user's own installs come before them.
    sites = [site for site in site_folders(environment) if site.name == "site-packages"]
    for site in sites:
        for folder in site.glob("*-*.dist-info"):
            name, _, version = folder.stem.rpartition("-")
            yield canonicalize_name(name), version


def _node_packages(modules: Path) -> Iterator[tuple[str, str]]:
    for folder in _NODE_FOLDERS:
        packages = [*(modules / folder).glob("[!.@]*"), *(modules / folder).glob("@*/*")]
        for package in packages:
            with suppress(OSError, *MALFORMED):
                manifest = json.loads((package / "package.json").read_bytes())
                yield str(manifest["name"]), str(manifest["version"])


def _differences(lock: Lock, installed: dict[str, set[str]]) -> Iterator[str]:
    """Describe each package that is installed at none of its locked versions."""
    by_name = defaultdict(list)
    for package in lock.packages or ():
        by_name[package.name].append(package)
    for name in sorted(by_name.keys() & installed.keys()):
        packages = by_name[name]
        is_pinned = all(package.is_exact and package.origin != LOCAL for package in packages)
        # Where its marker does not hold, the lock has no say over a package.
        may_not_apply = len(packages) == 1 and packages[0].is_conditional
        if not is_pinned or may_not_apply:
            continue
        locked = {package.version for package in packages}
        if set(map(_comparable, locked)).isdisjoint(map(_comparable, installed[name])):
            versions = " or ".join(sorted(locked))
            yield f"{name} is {min(installed[name])}, not {versions}"


def _comparable(version: str) -> str:
    """Return a version without its build, such as `+cpu`, and in one spelling."""
    return canonicalize_version(version.partition("+")[0])


def _message(install: Install, environment: Path, differences: list[str], root: Path) -> str:
    named = "; ".join(differences[:_MOST_NAMED])
    if len(differences) > _MOST_NAMED:
        named += f"; and {len(differences) - _MOST_NAMED:,} more"
    lock_name = relative_path(install.files[0], root).removeprefix("./")
    remedy = f"run `{shlex.join(install.command)}`"
    if install.folder != root:
        remedy += f" in `{relative_path(install.folder, root)}`"
    if environment != install.environment:
        remedy += ", and let the agent use the environment that this fills"
    return f"the installed packages are not those of `{lock_name}` ({named}): {remedy}"
