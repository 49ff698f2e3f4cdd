"""A promptfoo configuration, and the way to the files and values that it refers to."""

from pathlib import Path

from gatewright.compiler.readers.source import Document
from gatewright.features.importing.conversion import Conversion
from gatewright.features.importing.documents import child, text_of

FILE_PREFIX = "file://"
# A longer text is no path, and the system could refuse to look for it.
_PATH_LENGTH_LIMIT = 1000


class PromptfooConfig:
    """A configuration that is being imported. Its paths are relative to `folder`."""

    def __init__(self, conversion: Conversion, folder: Path, document: Document) -> None:
        self.conversion = conversion
        self.document = document
        self._folder = folder
        # Its variables and assertions apply to every test.
        self.default_test = self.load_mapping(child(document, "defaultTest"))

    def find_file(self, reference: Document) -> Path | None:
        """Return the file that a value names, with or without `file://`. Warn if there is none."""
        file = self._folder / text_of(reference.value).removeprefix(FILE_PREFIX)
        is_path = "\0" not in str(file) and len(str(file)) < _PATH_LENGTH_LIMIT
        if is_path and file.is_file():
            return file
        hint = "put it there, remove what this import writes, and import again"
        self.conversion.warn(reference.place, f"`{reference.value}` is not a file here", hint)
        return None

    def load_mapping(self, written: Document) -> Document:
        """Return a mapping that is either written in place or stands in a file of its own."""
        if written.value is None or isinstance(written.value, dict):
            return written
        file = self.find_file(written)
        loaded = self.conversion.read(file, written.place) if file else None
        return loaded or Document({}, written.place)

    def look_up(self, reference: str) -> Document:
        """Return what a reference such as `#/assertionTemplates/polite` names."""
        document = self.document
        _, *keys = reference.split("/")
        for key in keys:
            document = child(document, key)
        return document
