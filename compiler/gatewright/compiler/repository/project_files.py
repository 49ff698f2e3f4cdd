"""Read the files of package managers, such as pyproject.toml and requirements files.

Nothing here raises for a file that is absent or faulty. Its own tool says what is wrong with it.
"""

import codecs
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

PYPROJECT = "pyproject.toml"
PACKAGE_JSON = "package.json"
# Those of a Python package that is one file.
ARCHIVE_SUFFIXES = (".whl", ".tar.gz")

_COMMENT = re.compile(r"(?m)(^|[ \t])#.*$")
_INCLUDE = re.compile(r"(?P<option>-[rc]|--requirement|--constraint)[ \t=]*(?P<path>.+)")


class Include(NamedTuple):
    """A requirements file that another pulls in with `-r` or `-c`."""

    file: Path
    is_constraint: bool


def decode_exactly(content: bytes) -> str:
    """Return the text of a file, which PowerShell may have written in UTF-16."""
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")


def decode(content: bytes) -> str:
    """Return the text of a file, with a line feed for each of its line ends."""
    return decode_exactly(content).replace("\r\n", "\n").replace("\r", "\n")


def read_text(file: Path) -> str:
    """Return a file's text, which is empty if the file cannot be read."""
    try:
        return decode(file.read_bytes())
    except OSError:
        return ""


def pyproject_setting(folder: Path, dotted_key: str) -> Any:
    """Return a value of a folder's pyproject.toml, such as `tool.poetry`, or else None."""
    value: Any = read_pyproject(folder)
    for key in dotted_key.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def read_pyproject(folder: Path) -> dict[str, Any]:
    """Return a folder's pyproject.toml, which is empty if it cannot be parsed."""
    # Imported late, since many a project has no such file.
    import tomllib

    try:
        return tomllib.loads(read_text(folder / PYPROJECT))
    except (ValueError, RecursionError):
        return {}


def whole_lines(requirements: str) -> Iterator[str]:
    """Yield the lines that say something, each joined with its continuation lines."""
    for line in _COMMENT.sub("", requirements).replace("\\\n", "").split("\n"):
        line = line.strip().removesuffix("\\").strip()
        if line:
            yield line


def include_in(line: str, folder: Path) -> Include | None:
    """Return the file that a line includes, or None if it includes none, or one by its URL."""
    match = _INCLUDE.fullmatch(line)
    if match is None or "://" in match["path"]:
        return None
    path = match["path"].strip("'\"").replace("\\", "/")
    is_constraint = match["option"] in ("-c", "--constraint")
    return Include(Path(os.path.normpath(folder / path)), is_constraint)
