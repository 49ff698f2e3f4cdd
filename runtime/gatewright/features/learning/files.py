"""Read a repository's files, whatever is in them. What cannot be read counts as empty."""

import json
from collections.abc import Iterable
from pathlib import Path


def read_text(file: Path) -> str:
    """Return as much of the file's text as can be made out."""
    try:
        return file.read_text("utf-8-sig", "replace")
    except OSError:
        return ""


def read_all(files: Iterable[Path]) -> str:
    """Return the texts of the files as one."""
    return "\n".join(read_text(file) for file in files)


def read_json(file: Path) -> dict[str, object]:
    """Return the file's object, or an empty one if it holds anything else."""
    try:
        return as_mapping(json.loads(file.read_bytes()))
    except (ValueError, RecursionError, OSError):
        return {}


def as_mapping(value: object) -> dict[str, object]:
    """Return a JSON value if it is an object, or else an empty one."""
    return value if isinstance(value, dict) else {}
