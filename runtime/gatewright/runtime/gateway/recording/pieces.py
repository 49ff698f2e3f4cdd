"""The files in which the recordings of a folder keep what they share, such as a long prompt.

A piece is named by a fingerprint of its content. Any number of processes can therefore write
pieces without a lock, and an edited piece gives itself away.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from gatewright.compiler.repository.files import write_atomically
from gatewright.spec.fingerprint import fingerprint_bytes

# No id starts with an underscore, so no judge has its recordings here.
PIECES_FOLDER = "_pieces"
PIECE_NAME = re.compile(r"[0-9a-f]{16}")
LFS_POINTER_START = b"version https://git-lfs"

# A search finds these also in a file that is no longer JSON, as after a conflict in a merge.
_REFERENCE = re.compile(rf'"\$piece"\s*:\s*"({PIECE_NAME.pattern})"'.encode())


def piece_file(folder: Path, name: str) -> Path:
    """Return the path of a piece of the recordings in a folder."""
    return folder / PIECES_FOLDER / f"{name}.json"


def write_pieces(folder: Path, pieces: Mapping[str, bytes]) -> None:
    """Write those of the pieces that are missing or damaged."""
    if pieces and (folder / PIECES_FOLDER).is_symlink():
        (folder / PIECES_FOLDER).unlink(missing_ok=True)
    for name, content in pieces.items():
        file = piece_file(folder, name)
        if not _has_content(file, content):
            replace_file(file, content)


def replace_file(file: Path, content: bytes) -> None:
    """Write a file, but never through a link, which may lead to one that is not ours."""
    if file.is_symlink():
        file.unlink(missing_ok=True)
    write_atomically(file, content)


def drop_unused_pieces(folder: Path) -> None:
    """Delete the pieces that no recording needs, in an eval's folder and in those of its judges."""
    for pieces_folder in [folder / PIECES_FOLDER, *folder.glob(f"*/{PIECES_FOLDER}")]:
        if not (pieces_folder.is_symlink() or pieces_folder.parent.is_symlink()):
            # A piece that stays does no harm.
            with suppress(OSError):
                _drop_unused(pieces_folder.parent)


def _drop_unused(folder: Path) -> None:
    """Delete unused pieces, and put back those that another run has come to need meanwhile.

    That run looks for its pieces again once its recording is written. So either it sees that a
    piece is gone, or its recording is there for the second search here.
    """
    pieces = {}
    for file in (folder / PIECES_FOLDER).glob("*.json"):
        if PIECE_NAME.fullmatch(file.stem):
            pieces[file.stem] = file
    unused = pieces.keys() - _names_in_use(folder, pieces, deleted={})
    if not unused:
        return
    deleted = {name: _content(pieces[name]) for name in unused}
    for name in unused:
        pieces[name].unlink(missing_ok=True)
    needed = unused & _names_in_use(folder, pieces, deleted)
    write_pieces(folder, {name: deleted[name] for name in needed if deleted[name]})


def _names_in_use(folder: Path, names: Iterable[str], deleted: Mapping[str, bytes]) -> set[str]:
    """Return the pieces that recordings lead to. If a file hides its references, that is all."""
    in_use: set[str] = set()
    for recording in folder.glob("*.json"):
        contents = [_content(recording)]
        while contents:
            content = contents.pop()
            if content.startswith(LFS_POINTER_START):
                return set(names)
            found = {name.decode() for name in _REFERENCE.findall(content)} - in_use
            in_use |= found
            contents += [deleted.get(name) or _content(piece_file(folder, name)) for name in found]
    return in_use


def _has_content(file: Path, content: bytes) -> bool:
    """Return whether a file is no link, and holds this content, whatever its line ends."""
    if file.is_symlink():
        return False
    return fingerprint_bytes(_content(file)) == fingerprint_bytes(content)


def _content(file: Path) -> bytes:
    """Return what a file holds, or nothing if another run has just deleted it."""
    try:
        return file.read_bytes() if file.is_file() else b""
    except FileNotFoundError:
        return b""
