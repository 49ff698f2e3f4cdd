"""Read a file that a manifest names."""

from gatewright.compiler.problems import Place
from gatewright.compiler.readers.source import SourceFile, read_source
from gatewright.compiler.repository.paths import Paths


def read_named_file(name: str, named_at: Place, paths: Paths) -> SourceFile | None:
    """Return the file's text, or report why it is missing or unreadable and return None."""
    file = paths.existing(name, named_at)
    if file is None:
        return None
    return read_source(file, named_at, paths.problems)
