"""The tools that `gatewright import` knows.

To add a tool whose evals are one file, copy `pydantic_evals.py` and list it in `FILE_IMPORTERS`.
Such a module has two functions:

- `recognises(file: ForeignFile) -> bool` says whether the file is that tool's.
- `import_file(conversion: Conversion, file: ForeignFile) -> None` drafts the manifests, and warns
  of everything that it leaves out or changes.

A tool whose project is a whole folder goes in `registry.PROJECT_IMPORTERS` instead.
"""

from gatewright.spec.registry import PROJECT_IMPORTERS

# They are tried in this order. Modules are given by name, so that `--help` imports none of them.
FILE_IMPORTERS = {
    "promptfoo": "features.importing.promptfoo.importer",
    "pydantic-evals": "features.importing.pydantic_evals",
    "ADK": "features.importing.adk",
}


def known_tools() -> str:
    """Return the names of the tools, as in "A, B or C"."""
    *others, last = [*PROJECT_IMPORTERS, *FILE_IMPORTERS]
    return f"{', '.join(others)} or {last}"
