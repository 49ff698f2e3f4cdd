"""A run as one zip file, to be read on another machine."""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path

from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location

_MOST_BYTES, _MOST_FILES = 8 * 2**30, 100_000
# The folders last until the process ends.
_UNPACKED = ExitStack()


def is_bundle(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def bundled(folder: Path, more: Mapping[str, bytes]) -> bytes:
    """`more` holds further files by name, which win over the folder's."""
    from zipfile import ZIP_DEFLATED, ZipFile

    with ZipFile(content := BytesIO(), "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(folder.rglob("*")):
            name = file.relative_to(folder).as_posix()
            if file.is_file() and name not in more and name != ".gitignore":
                archive.write(file, name)
        for name, data in more.items():
            archive.writestr(name, data)
    return content.getvalue()


def unpacked(bundle: Path) -> Path:
    import zlib
    from zipfile import BadZipFile, ZipFile

    folder = Path(_UNPACKED.enter_context(tempfile.TemporaryDirectory(prefix="gatewright-")))
    try:
        with ZipFile(bundle) as archive:
            members = archive.infolist()
            if len(members) > _MOST_FILES or sum(each.file_size for each in members) > _MOST_BYTES:
                raise BadZipFile(
                    f"it holds over {_MOST_BYTES // 2**30} GB or {_MOST_FILES:,} files"
                )
            archive.extractall(folder)
    except (BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError) as error:
        message, hint = f"cannot read the bundle: {error}", "export or download it again"
        raise BadInput(Diagnostic(Code.BAD_RUN, message, hint, Location(bundle))) from None
    # CI's artifact of a gate holds its run in a folder.
    inner = [file.parent for file in folder.glob("*/judged.json")]
    return inner[0] if len(inner) == 1 else folder
