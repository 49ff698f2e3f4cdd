"""Read a file that a manifest names."""

from gatewright.compiler.problems import Place
from gatewright.compiler.readers.json_reader import read_json
from gatewright.compiler.readers.source import Document, SourceFile, read_source
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.compiler.repository.paths import Paths


def read_named_file(name: str, named_at: Place, paths: Paths) -> SourceFile | None:
    """Return the file's text, or report why it is missing or unreadable and return None."""
    file = paths.existing(name, named_at)
    if file is None:
        return None
    return read_source(file, named_at, paths.problems)


def read_named_document(
    name: str, named_at: Place, paths: Paths, *, fallback: Document | None = None
) -> Document | None:
    """Return a JSON file's value or a YAML file's first document, or None after a problem.

    A YAML file that yields no document gives `fallback`.
    """
    source = read_named_file(name, named_at, paths)
    if source is None:
        return None
    if source.path.suffix == ".json":
        return read_json(source, paths.problems)
    documents = read_yaml(source, paths.problems).documents
    return documents[0] if documents else fallback
