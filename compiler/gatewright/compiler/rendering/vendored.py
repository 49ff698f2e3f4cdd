"""Find the wheels and other archives on this machine that an install takes packages from."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from gatewright.compiler.plan import Install

_ARCHIVE_SUFFIXES = (".whl", ".tar.gz", ".tgz")
# What is left of a URL starts with a slash.
_RELATIVE_PATH = re.compile(r"(?<![\w./+%@-])[\w.][\w./+-]*")
# A folder of archives, as a requirements file and uv's lock name one.
_FOLDER = re.compile(r'(?:^--find-links[ =]+|^-f +|registry = ")([\w.][\w./+-]*)', re.MULTILINE)


def vendored_archives(install: Install) -> Iterator[Path]:
    """Yield the archives that its files name by a relative path, or by the folder they are in."""
    for file in install.files:
        if file.name.endswith(_ARCHIVE_SUFFIXES) or not file.is_file():
            continue
        text = file.read_text("utf-8", "replace")
        words = _RELATIVE_PATH.findall(text)
        names = {word for word in words if word.endswith(_ARCHIVE_SUFFIXES)}
        for start in {file.parent, install.folder}:
            paths = [start / name for name in names]
            for folder in set(_FOLDER.findall(text)):
                paths.extend((start / folder).glob("*"))
            yield from _archives_among(paths)


def _archives_among(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        if path.name.endswith(_ARCHIVE_SUFFIXES) and os.path.isfile(path):
            yield Path(os.path.normpath(path))
