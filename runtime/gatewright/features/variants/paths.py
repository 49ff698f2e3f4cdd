"""How the reports of variants write a path."""

from pathlib import Path

from gatewright.compiler.repository.paths import relative_path


def display_path(path: Path) -> str:
    """Return the path relative to the working folder if it is inside it, and otherwise whole."""
    working_folder = Path.cwd()
    if path.is_relative_to(working_folder):
        return relative_path(path, working_folder).removeprefix("./")
    return path.as_posix()
