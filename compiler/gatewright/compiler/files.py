"""Writing files without losing any."""

import os
import shutil
from pathlib import Path

from gatewright.compiler.paths import real_path
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the new one, even after a crash or on a full disk."""
    path = real_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def make_ignored_folder(folder: Path) -> None:
    """Create a folder that git ignores, without touching the project's own .gitignore."""
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")


def require_inside(path: Path, repository: Path) -> None:
    """Refuse a file of ours that a symbolic link has moved out of the repository."""
    if not real_path(path).is_relative_to(repository):
        message = f"`{path.name}` leaves the repository through a symbolic link"
        hint = "replace the link with a real file or folder"
        raise BadInput(Diagnostic(Code.OUTSIDE_REPOSITORY, message, hint, Location(path)))
