"""The files in which a project says which uv and which Node it needs."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from gatewright.compiler.repository.ignored import ignored_paths
from gatewright.compiler.repository.paths import folders_upwards

_REQUIRED_VERSION = re.compile(rb"^(uv\.)?required-version *=", re.MULTILINE)


def uv_settings_folder(starts: Iterable[Path], repository: Path) -> Path:
    """Return the nearest folder whose settings require a version, or else the repository's top."""
    for file in _files_upwards(starts, ("uv.toml", "pyproject.toml"), repository):
        if _REQUIRED_VERSION.search(file.read_bytes()):
            return file.parent
    return repository


def node_version_file(starts: Iterable[Path], repository: Path) -> Path | None:
    """Return the nearest file that names a version of Node."""
    files = _files_upwards(starts, (".nvmrc", ".node-version"), repository)
    return files[0] if files else None


def _files_upwards(starts: Iterable[Path], names: tuple[str, ...], repository: Path) -> list[Path]:
    """Return the files of these names at or above each folder, without those that git ignores."""
    folders = [folder for start in starts for folder in folders_upwards(start, repository)]
    files = [folder / name for folder in folders for name in names if os.path.isfile(folder / name)]
    ignored = ignored_paths(files, repository)
    return [file for file in files if file not in ignored]
