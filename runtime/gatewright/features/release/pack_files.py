"""The files in the folder of an evidence pack, and their checksums."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from gatewright.compiler.repository.files import write_atomically
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location

PACK_FILE = "assurance.json"
REPORT_FILE = "assurance.md"
RUN_BUNDLE = "run.zip"
REDTEAM_BUNDLE = "redteam.zip"
# It is in the form that `sha256sum --check` reads.
_CHECKSUMS_FILE = "SHA256SUMS"
_CHECKSUM_LINE = re.compile(r"(?m)^(?P<checksum>[0-9a-f]{64}) [ *](?P<name>[\w.-]+)$")

_PACK_FILES = {PACK_FILE, REPORT_FILE, RUN_BUNDLE, REDTEAM_BUNDLE, _CHECKSUMS_FILE}
_FILE_MANAGER_FILES = ("Thumbs.db", "desktop.ini")


def checksums_of(contents: Mapping[str, bytes]) -> dict[str, str]:
    """Return the SHA-256 of each content, by the name of its file."""
    return {name: _sha256(content) for name, content in contents.items()}


def write_pack_files(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Write the files and their checksums, into an empty folder or over an earlier pack."""
    if not _may_hold_a_pack(folder):
        message = f"`{folder}` holds something other than a pack"
        raise BadInput(Diagnostic(Code.FOREIGN_FILE, message, "name a new folder"))
    # An earlier pack may have had one, though this pack has none.
    (folder / REDTEAM_BUNDLE).unlink(missing_ok=True)
    for name, content in contents.items():
        write_atomically(folder / name, content)
    lines = [f"{checksum}  {name}\n" for name, checksum in sorted(checksums_of(contents).items())]
    write_atomically(folder / _CHECKSUMS_FILE, "".join(lines).encode())


def recorded_checksums(folder: Path) -> dict[str, str]:
    """Return the checksums that the pack was written with. Raise BadInput if there is no pack."""
    file = folder / _CHECKSUMS_FILE
    if not file.is_file():
        message = "this is no evidence pack"
        hint = "name the folder that `gatewright assurance report` wrote"
        raise BadInput(Diagnostic(Code.MISSING_FILE, message, hint, Location(folder)))
    lines = _CHECKSUM_LINE.finditer(file.read_text("utf-8", "replace"))
    return {line["name"]: line["checksum"] for line in lines}


def actual_checksums(folder: Path) -> dict[str, str]:
    """Return the checksums of the files that are in the folder now."""
    return {
        file.name: _sha256(file.read_bytes())
        for file in _visible_entries(folder)
        if file.is_file() and file.name != _CHECKSUMS_FILE
    }


def _may_hold_a_pack(folder: Path) -> bool:
    """Return whether a pack can be written there without replacing anything of the user's."""
    if folder.is_file():
        return False
    names = {entry.name for entry in _visible_entries(folder)}
    is_earlier_pack = PACK_FILE in names and names <= _PACK_FILES
    return is_earlier_pack or not names


def _visible_entries(folder: Path) -> list[Path]:
    """Return what the folder holds, without hidden files and those that a file manager leaves."""
    return [entry for entry in folder.glob("[!.]*") if entry.name not in _FILE_MANAGER_FILES]


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
