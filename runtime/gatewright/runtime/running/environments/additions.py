"""Lend another commit's environment the packages that the current one has beyond its lock.

A step of `ci.setup`, or the user, installed them. They are no part of a change, so both sides of a
comparison get them.
"""

import os
import re
from collections.abc import Mapping
from importlib.metadata import Distribution, distributions
from pathlib import Path

from gatewright.runtime.locks.lock import python_name
from gatewright.runtime.running.environments.pythons import Python
from gatewright.runtime.running.environments.relocating import Relocation, mentions

_REQUIRED_NAME = re.compile(r"[\w.-]+")
_FOR_AN_EXTRA = re.compile(r";.*\bextra\b")


def installed_packages(python: Python) -> dict[str, Distribution]:
    """Return the packages of an environment by their names. None of their code is run."""
    packages: dict[str, Distribution] = {}
    for package in distributions(path=python.site_packages):
        if package.name:
            packages.setdefault(python_name(package.name), package)
    return packages


def with_requirements(names: set[str], installed: Mapping[str, Distribution]) -> set[str]:
    """Return these packages and all that they need, which a requirements file may not list."""
    found = set(names)
    pending = [name for name in names if name in installed]
    for name in pending:
        for requirement in installed[name].requires or ():
            match = _REQUIRED_NAME.match(requirement)
            needed = python_name(match[0]) if match else name
            if (
                needed in installed
                and needed not in found
                and not _FOR_AN_EXTRA.search(requirement)
            ):
                found.add(needed)
                pending.append(needed)
    return found


def lend(package: Distribution, borrower: Python, relocation: Relocation) -> None:
    """Link a package's files into another environment. Its scripts and paths lead there too."""
    for name in package.files or ():
        file = Path(os.path.normpath(name.locate()))
        twin = Path(os.path.normpath(Path(borrower.site_packages[0], name)))
        is_free = twin.is_relative_to(borrower.prefix) and not os.path.lexists(twin)
        if not is_free or file.suffix == ".pyc" or not file.is_file():
            continue
        twin.parent.mkdir(parents=True, exist_ok=True)
        is_script_or_path = len(name.parts) == 1 or name.parts[0] == ".."
        if is_script_or_path and any(mentions(file, Path(old)) for old in relocation.new_paths):
            relocation.rewrite(file, twin)
        else:
            twin.symlink_to(file)
