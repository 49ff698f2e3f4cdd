"""A run as one zip file, to be read on another machine."""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path

from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location

_ZIP_SIGNATURE = b"PK\x03\x04"
_GIGABYTE = 2**30
_MAX_BYTES = 8 * _GIGABYTE
_MAX_FILES = 100_000
# The folders that bundles are unpacked into. They last until the process ends.
_TEMPORARY_FOLDERS = ExitStack()


def is_bundle(path: Path) -> bool:
    """Return whether the path is a zip file, whatever its name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_ZIP_SIGNATURE)) == _ZIP_SIGNATURE


def pack_bundle(contents: Mapping[str, bytes]) -> bytes:
    """Return a zip file with these contents, by the names of their files."""
    from zipfile import ZIP_DEFLATED, ZipFile

    bundle = BytesIO()
    with ZipFile(bundle, "w", ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return bundle.getvalue()


def unpack_bundle(bundle: Path) -> Path:
    """Unpack a bundle into a temporary folder, and return the folder that holds the run."""
    import zlib
    from zipfile import BadZipFile

    temporary = tempfile.TemporaryDirectory(prefix="gatewright-")
    folder = Path(_TEMPORARY_FOLDERS.enter_context(temporary))
    try:
        _extract(bundle, folder)
    except (BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError) as error:
        message = f"cannot read the bundle: {error}"
        hint = "export or download it again"
        raise BadInput(Diagnostic(Code.BAD_RUN, message, hint, Location(bundle))) from None

    # The artifact that CI keeps of a gate holds its run one folder down.
    inner_folders = [file.parent for file in folder.glob("*/judged.json")]
    return inner_folders[0] if len(inner_folders) == 1 else folder


def _extract(bundle: Path, folder: Path) -> None:
    """Extract every file, unless the bundle is so large that it could fill the disk."""
    from zipfile import BadZipFile, ZipFile

    with ZipFile(bundle) as archive:
        members = archive.infolist()
        size = sum(member.file_size for member in members)
        if len(members) > _MAX_FILES or size > _MAX_BYTES:
            raise BadZipFile(f"it holds over {_MAX_BYTES // _GIGABYTE} GB or {_MAX_FILES:,} files")
        archive.extractall(folder)
