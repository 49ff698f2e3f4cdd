"""Find a coding agent's instructions and settings, and the files that those bring in."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.definitions.furnishing.files import (
    EVALS_NAMES,
    ProjectFiles,
    is_personal,
    read_text,
)
from gatewright.compiler.definitions.furnishing.layouts import Layout
from gatewright.compiler.plan.capabilities import CapabilityKind, Furnishing, ResolvedCapability
from gatewright.compiler.repository.modules import local_modules
from gatewright.spec.base import as_list

_CODE = re.compile(r"^ *(```|~~~).*?^ *\1|`[^`\n]*`", re.MULTILINE | re.DOTALL)
# A backslash keeps a space in the path, and a `#` ends it.
_IMPORT = re.compile(r"(?<![^\s*_])@((?:\\ |[^\s#])+)")
_AFTER_A_PATH = ".,;:!?)*_"
# The keys of settings whose values may name a file that the program runs or reads.
_KEYS_WITH_FILES = ("command", "args", "config_file", "model_instructions_file")
# A variable, or a command's output, that stands for the project's folder at the start of a path.
_FOLDER_VARIABLE = re.compile(r"""(?:\$\w+|\$\{[^}]*\}|\$\([^)]*\))["']?/""")
_WORD = re.compile(r"""[^\s"'=;|&<>()]+""")


def instructions_in(
    bases: Iterable[Path], layout: Layout, project: ProjectFiles
) -> list[ResolvedCapability]:
    """Return the instructions of all these folders, of which the nearest comes first.

    The result has the highest first, as a program reads them.
    """
    found: list[ResolvedCapability] = []
    for height, base in enumerate(bases):
        files = _existing(layout.instruction_files, base, project)
        if not set(files) - project.ignored(files):
            files = _existing(layout.fallback_instruction_files, base, project)
        own = [_of_file("instructions", file, base) for file in files]
        own += _imports_of(files, base, layout, project)
        if found:
            own = [_moved(each, f"{layout.higher_folder}/{height}", project) for each in own]
        found = own + found
    return found


def settings_in(base: Path, layout: Layout, project: ProjectFiles) -> list[ResolvedCapability]:
    """Return all that a program reads in a folder, apart from skills, plugins and instructions."""
    found = []
    for folder, kind in layout.folders.items():
        for file in project.under(base / folder):
            name = file.relative_to(base / folder).as_posix()
            found.append(_of_file(kind, file, base, re.sub(r"\.(md|toml)$", "", name)))
    rules = [each.files[0] for each in found if each.kind == "rule"]
    found += _imports_of(rules, base, layout, project)

    for name, kind in layout.settings_files.items():
        if project.has(base / name):
            found.append(_of_file(kind, base / name, base))
            for file in _named_files(base / name, base, project):
                found.append(_of_file("script", file, base, is_borrowed=True))
    return found


def read_settings(file: Path) -> dict[str, object]:
    """Return the mapping in a JSON or TOML file. It is empty if the file is broken."""
    parse = tomllib.loads if file.suffix == ".toml" else json.loads
    try:
        value = parse(read_text(file))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _existing(names: Iterable[str], base: Path, project: ProjectFiles) -> list[Path]:
    return [base / name for name in names if project.has(base / name)]


def _of_file(
    kind: CapabilityKind, file: Path, base: Path, name: str = "", *, is_borrowed: bool = False
) -> ResolvedCapability:
    """Return a surface of one file, which has the same place in a workspace as in `base`."""
    place = file.relative_to(base).as_posix()
    capability = ResolvedCapability(kind, name or place, True, None, ())
    return capability.with_furnishings([Furnishing(file, place, is_borrowed)])


def _moved(surface: ResolvedCapability, folder: str, project: ProjectFiles) -> ResolvedCapability:
    """Return a surface of one file put into a folder, and named by its path from the project."""
    (furnishing,) = surface.furnishings
    name = Path(os.path.relpath(furnishing.file, project.root)).as_posix()
    moved = furnishing._replace(place=f"{folder}/{furnishing.place}")
    return replace(surface, name=name).with_furnishings([moved])


def _imports_of(
    importers: list[Path], base: Path, layout: Layout, project: ProjectFiles
) -> list[ResolvedCapability]:
    """Return the files that these bring in with `@path`, and those that they do in turn."""
    if not layout.has_imports:
        return []
    files = list(importers)
    # This loop also reaches the files that it adds.
    for file in files:
        for written in _IMPORT.findall(_CODE.sub("", read_text(file))):
            name = written.replace("\\ ", " ").rstrip(_AFTER_A_PATH)
            imported = _project_file(file.parent, name, base, project)
            if imported and imported not in files:
                files.append(imported)
    imports = files[len(importers) :]
    return [_of_file("instructions", file, base, is_borrowed=True) for file in imports]


def _named_files(settings: Path, base: Path, project: ProjectFiles) -> list[Path]:
    """Return the files that hooks and MCP servers run, with the Python modules that they import."""
    files = []
    for text in _texts_with_files(read_settings(settings)):
        for word in _WORD.findall(_FOLDER_VARIABLE.sub("", text)):
            for folder in (base, settings.parent):
                file = _project_file(folder, word, base, project)
                if file:
                    files.append(file)
    scripts = [file for file in files if file.suffix == ".py"]
    modules = local_modules(scripts, base, project.repository)
    return files + [module for module in modules if module.is_relative_to(base)]


def _texts_with_files(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _texts_with_files(item)
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key in _KEYS_WITH_FILES:
                yield from (text for text in as_list(inner) if isinstance(text, str))
            yield from _texts_with_files(inner)


def _project_file(folder: Path, name: str, base: Path, project: ProjectFiles) -> Path | None:
    """Return the file in `base` that a word names from a folder, if it may be given to an agent."""
    path = Path(os.path.normpath(folder / name))
    if not name.isprintable() or base not in path.parents or os.path.isdir(path):
        return None
    parts = path.relative_to(base).parts
    is_private = path.name.startswith(".") or is_personal(path.name) or parts[0] == ".git"
    if is_private or not EVALS_NAMES.isdisjoint(parts):
        return None
    return path if project.has(path) else None
