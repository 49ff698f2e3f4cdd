"""Tell which tool a file or a folder is from, and hand it to that tool's importer."""

import re
from pathlib import Path

from gatewright.compiler.drafts import Drafts
from gatewright.compiler.plan import Plan
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.conversion import Conversion
from gatewright.features.importing.documents import ForeignFile, top_of_file
from gatewright.features.importing.importers import FILE_IMPORTERS, known_tools
from gatewright.spec import registry
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location

_IF_TAKEN = "to import afresh, first remove what the last import wrote, and its `include` lines"
# The endings of a file's stem that say what it is, and not what it is about.
_STEM_ENDING = re.compile(r"\.?(promptfooconfig|evalset|test|tests)$")


def convert_path(plan: Plan, path: Path) -> Conversion:
    """Draft manifests from another tool's file or project. Nothing is written yet."""
    path = path.resolve()
    conversion = Conversion(Drafts(plan, taken_id_hint=_IF_TAKEN))
    for entry in registry.PROJECT_IMPORTERS.values():
        import_project = registry.load(entry)
        if import_project(conversion, path):
            return conversion

    file = _read_foreign_file(conversion, path)
    for entry in FILE_IMPORTERS.values():
        importer = registry.load(entry)
        if importer.recognises(file):
            importer.import_file(conversion, file)
            return conversion

    message = f"this is not from {known_tools()}"
    hint = "a plain file of cases needs no import: name it in an Eval's `cases`"
    raise BadInput(Diagnostic(Code.BAD_VALUE, message, hint, Location(file.path)))


def _read_foreign_file(conversion: Conversion, path: Path) -> ForeignFile:
    """Parse the file, or the promptfoo configuration in a folder. Refuse one that is broken."""
    if path.is_dir():
        path = min(path.glob("promptfooconfig.*"), default=path)
    document = None
    if path.suffix.lower() in (".json", ".yaml", ".yml"):
        document = conversion.read(path)
        conversion.problems.finish()
    name = _STEM_ENDING.sub("", path.stem) or path.parent.name
    return ForeignFile(path, name, document or Document(None, top_of_file(path)))
