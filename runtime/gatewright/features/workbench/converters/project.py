"""The files of an Agent Workbench project that is being imported."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.drafts import as_id
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.conversion import Conversion
from gatewright.features.importing.documents import text_of

FOLDER = ".agent-workbench"
# A longer text is taken for no file's name, and the system could refuse to look for it.
_NAME_LENGTH_LIMIT = 200


@dataclass(frozen=True)
class WorkbenchProject:
    """A project that is being imported. The paths in its files are relative to `root`."""

    conversion: Conversion
    root: Path

    @property
    def folder(self) -> Path:
        """Return the folder in which Agent Workbench keeps its own files."""
        return self.root / FOLDER

    def documents(self, pattern: str) -> Iterator[Document]:
        """Parse the files in that folder which match, in the order of their names."""
        for file in sorted(self.folder.glob(pattern)):
            document = self.conversion.read(file)
            if document is not None:
                yield document

    def find_file(self, value: object) -> Path | None:
        """Return the file that a value names, or None if it is any other text."""
        name = text_of(value)
        if len(name) < _NAME_LENGTH_LIMIT and name.isprintable() and (self.root / name).is_file():
            return self.root / name
        return None


def needs_another_id(name: str) -> bool:
    """Return whether the name is no valid id here.

    Whatever has such a name is imported last, so that it takes no id from what has that already.
    """
    return as_id(name) != name
