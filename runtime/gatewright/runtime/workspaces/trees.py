"""File operations in a folder that an agent has filled. None of them follows a link.

A path here is relative to the top of that folder, and has forward slashes.
"""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

# To be deleted, a folder with a longer path is first moved up, or its files could not be named.
_LONGEST_PATH = 500


def walk(top: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the path and the status of all that is in a folder, each folder before its contents.

    A folder that its owner cannot list is opened to them first.
    """
    pending = [""]
    while pending:
        prefix = pending.pop()
        for name in _names_in(f"{top}/{prefix}".removesuffix("/")):
            try:
                status = os.lstat(f"{top}/{prefix}{name}")
            except OSError:
                continue
            yield prefix + name, status
            if stat.S_ISDIR(status.st_mode):
                pending.append(f"{prefix}{name}/")


def status_of(top: Path, path: str) -> os.stat_result | None:
    """Return the status of what is at a path, or None if nothing is, or a link leads there."""
    *parents, name = PurePosixPath(path).parts
    place = top
    for parent in parents:
        place /= parent
        if not is_real_folder(place):
            return None
    try:
        return (place / name).lstat()
    except OSError:
        return None


def is_real_folder(place: Path) -> bool:
    """Return whether this is a folder, and no link to one."""
    try:
        return stat.S_ISDIR(place.lstat().st_mode)
    except OSError:
        return False


def remove(top: Path, path: str) -> None:
    """Delete the file, link or folder at a path, if there is one."""
    if status_of(top, path):
        _open_to_owner((top / path).parent)
        remove_all(top / path)


def remove_all(place: Path) -> None:
    """Delete a file, a link or a folder, however deep that is and whatever its modes are."""
    if not is_real_folder(place):
        _unlink(place)
        return
    emptied = []
    pending = [str(place)]
    while pending:
        folder = pending.pop()
        _open_to_owner(folder)
        with os.scandir(folder) as listing:
            entries = list(listing)
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                _unlink(entry.path)
            elif len(entry.path) < _LONGEST_PATH:
                pending.append(entry.path)
            else:
                lifted = f"{place}/{os.urandom(8).hex()}"
                _open_to_owner(entry.path)
                os.rename(entry.path, lifted)
                pending.append(lifted)
        emptied.append(folder)
    for folder in reversed(emptied):
        os.rmdir(folder)


def make_folder(top: Path, path: str) -> Path:
    """Make a real folder at a path and at each of its parents, over whatever else is there."""
    place = top
    _open_to_owner(place)
    for part in PurePosixPath(path).parts:
        place /= part
        if not is_real_folder(place):
            _unlink(place)
            place.mkdir()
        _open_to_owner(place)
    return place


def clear_place(top: Path, path: str) -> Path:
    """Return the place of a path, at which there is then nothing, in a real folder."""
    relative = PurePosixPath(path)
    place = make_folder(top, str(relative.parent)) / relative.name
    remove_all(place)
    return place


def put_file(top: Path, path: str, source: Path) -> None:
    """Copy a file with its mode to a path, over whatever is there."""
    shutil.copy(source, clear_place(top, path))


def _names_in(folder: str) -> list[str]:
    try:
        _open_to_owner(folder, stat.S_IRUSR | stat.S_IXUSR)
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _open_to_owner(folder: Path | str, rights: int = stat.S_IRWXU) -> None:
    mode = os.lstat(folder).st_mode
    if stat.S_ISDIR(mode) and mode & rights != rights:
        os.chmod(folder, stat.S_IMODE(mode) | rights)


def _unlink(place: Path | str) -> None:
    with suppress(FileNotFoundError):
        # Windows refuses to delete a file that is read-only.
        if os.name == "nt" and not os.path.islink(place):
            os.chmod(place, stat.S_IWRITE)
        os.unlink(place)
