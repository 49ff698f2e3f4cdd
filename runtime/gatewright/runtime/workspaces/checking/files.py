"""Read a file of a workspace for a `file` check. No link leads it outside."""

import os
import stat
from pathlib import Path

from gatewright.compiler.plan import Inspection
from gatewright.compiler.repository.paths import real_path
from gatewright.compiler.repository.project_files import decode_exactly
from gatewright.runtime.contract.reply import MAX_REPLY_BYTES
from gatewright.runtime.records.end_state import Observation

_MEGABYTE = 2**20


class _Unreadable(Exception):
    """What is at a path is nothing that a check can pass."""


def observe_file(inspection: Inspection, folder: Path) -> Observation:
    """Return whether the inspection's file exists, and its text if a check reads that."""
    assert inspection.file
    try:
        place = _place_inside(folder, inspection.file)
        if place is None:
            return Observation(inspection.key, is_absent=True)
        return Observation(inspection.key, text=_text_of(place) if inspection.reads_text else None)
    except _Unreadable as problem:
        return Observation(inspection.key, failure=str(problem))
    except OSError as error:
        return Observation(inspection.key, failure=f"cannot be read: {error.strerror}")


def _place_inside(folder: Path, path: str) -> Path | None:
    """Return where a path leads, or None if nothing is there."""
    place = real_path(folder / path)
    if not place.is_relative_to(real_path(folder)):
        raise _Unreadable("leads out of the workspace through a link, and was not read")
    try:
        place.stat()
    except (FileNotFoundError, NotADirectoryError):
        if os.path.islink(folder / path):
            raise _Unreadable("is a link that leads nowhere") from None
        return None
    return place


def _text_of(place: Path) -> str:
    status = place.stat()
    if stat.S_ISDIR(status.st_mode):
        raise _Unreadable("is a folder, and has no text")
    if not stat.S_ISREG(status.st_mode):
        raise _Unreadable("is a pipe, a socket or a device, and has no text")
    if status.st_size > MAX_REPLY_BYTES:
        raise _Unreadable(f"is larger than {MAX_REPLY_BYTES // _MEGABYTE} MB, and was not read")
    return decode_exactly(place.read_bytes())
