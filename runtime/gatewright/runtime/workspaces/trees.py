"""File operations in a folder that an agent has filled. None of them follows a link.

A path here is relative to the top of that folder, and has forward slashes.
"""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath


def walk(top: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the path and the status of all that is in a folder, each folder before its contents.

    A folder that its owner cannot list is opened to them first.
    """
    pending = [""]
    while pending:
        prefix = pending.pop()
        for name in _names_in(top / prefix):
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
    # Each inner folder is first moved up to here, so that no path grows too long to name.
    pending = [place]
    while pending:
        folder = pending.pop()
        _open_to_owner(folder)
        for name in os.listdir(folder):
            if is_real_folder(folder / name):
                lifted = place / os.urandom(8).hex()
                _open_to_owner(folder / name)
                (folder / name).rename(lifted)
                pending.append(lifted)
            else:
                _unlink(folder / name)
        if folder != place:
            folder.rmdir()
    place.rmdir()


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


def _names_in(folder: Path) -> list[str]:
    try:
        _open_to_owner(folder, stat.S_IRUSR | stat.S_IXUSR)
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _open_to_owner(folder: Path, rights: int = stat.S_IRWXU) -> None:
    mode = folder.lstat().st_mode
    if stat.S_ISDIR(mode) and mode & rights != rights:
        folder.chmod(stat.S_IMODE(mode) | rights)


def _unlink(place: Path) -> None:
    with suppress(FileNotFoundError):
        # Windows refuses to delete a file that is read-only.
        if os.name == "nt" and not place.is_symlink():
            place.chmod(stat.S_IWRITE)
        place.unlink()
