"""The copy of the manifests' schema that editors are pointed at."""

from pathlib import Path

from gatewright.compiler.repository.files import (
    make_ignored_folder,
    require_inside,
    write_atomically,
)
from gatewright.spec.resources import SCHEMAS


def write_editor_schema(root: Path, repository: Path) -> None:
    """Keep the project's copy of the schema in step with this version of Gatewright."""
    file = root / ".gatewright" / "schema.json"
    schema = (SCHEMAS / "manifest.json").read_bytes()
    if file.is_file() and file.read_bytes() == schema:
        return
    require_inside(file, repository)
    make_ignored_folder(file.parent)
    write_atomically(file, schema)
