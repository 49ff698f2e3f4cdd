"""Walk another tool's parsed files, in which any value may be missing or of the wrong type."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.problems import Place
from gatewright.compiler.readers.source import Document
from gatewright.spec.base import as_list, as_text
from gatewright.spec.diagnostics import Location


@dataclass(frozen=True)
class ForeignFile:
    """The file that the user asks to import."""

    path: Path
    # What to call its Eval, if the file itself gives no name.
    name: str
    # Its value is None unless the file is JSON or YAML.
    document: Document

    @property
    def first_mapping(self) -> Mapping[str, object]:
        """Return the mapping that the file holds or, if it holds a list, that list's first."""
        values = as_list(self.document.value)
        return mapping_of(values[0]) if values else {}


def mapping_of(value: object) -> Mapping[str, object]:
    """Return the value if it is a mapping, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def text_of(value: object) -> str:
    """Return the value as the text that was typed. A missing value gives an empty text."""
    return "" if value is None else str(as_text(value))


def texts_of(value: object) -> list[str]:
    """Return the texts of a key that takes one value or several."""
    return [text_of(item) for item in as_list(value)]


def child(document: Document, key: str) -> Document:
    """Return what stands under a key, with its place. Its value is None if the key is missing."""
    return Document(mapping_of(document.value).get(key), document.place / key)


def child_text(document: Document, key: str) -> str:
    """Return the text under a key, which is empty if the key is missing."""
    return text_of(mapping_of(document.value).get(key))


def child_items(document: Document, key: str) -> list[Document]:
    """Return the items of the list under a key, each with its place."""
    return list_items(child(document, key))


def list_items(document: Document) -> list[Document]:
    """Return the items of a list, each with its place. One value counts as a list of one."""
    value, place = document
    return [Document(item, place.item(value, index)) for index, item in enumerate(as_list(value))]


def top_of_file(file: Path) -> Place:
    """Return a place at which everything is located at the file's first line."""
    return Place(lambda path, on_key: Location(file))
