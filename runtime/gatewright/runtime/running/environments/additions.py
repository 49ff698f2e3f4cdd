"""Lend another commit's environment the packages that the current one has beyond its lock.

A step of `ci.setup`, or the user, installed them. They are no part of a change, so both sides of a
comparison get them.
"""

import os
from importlib.metadata import Distribution
from pathlib import Path

from gatewright.runtime.running.environments.pythons import Python
from gatewright.runtime.running.environments.relocating import Relocation, mentions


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
