"""Where a repository keeps its Python code, so that an agent's processes import it from there."""

import json
import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gatewright.compiler.repository.modules import import_roots
from gatewright.compiler.repository.paths import ENVIRONMENT_SIGNS
from gatewright.runtime.setup.run_setup import RunSetup

_PROJECT_FILES = frozenset(["pyproject.toml", "setup.cfg", "setup.py"])
_NOT_SOURCES = frozenset(["build", "dist", "node_modules", "site-packages", "__pycache__"])
_USUAL_FOLDERS = ("src", "lib", "python")
# The search goes breadth first, and these keep it short beside a large tree of data.
_MOST_FOLDERS = 3000
_MOST_ENTRIES = 2000
_MOST_SOURCE_FOLDERS = 500


@dataclass
class _Layout:
    """What a repository shows and declares of its Python code."""

    # The folders that hold top-level modules, the likeliest first.
    folders: list[Path]
    # The names of the distributions that are built from it.
    distributions: list[str] = field(default_factory=list)
    # The packages whose folders have another name.
    renamed: dict[str, str] = field(default_factory=dict)

    def add_package_dirs(self, project: Path, package_dirs: dict[str, str]) -> None:
        """Take in the `package_dir` setting of setuptools."""
        for package, folder in package_dirs.items():
            if package:
                self.renamed[package] = os.path.normpath(project / folder)
            else:
                self.folders.append(project / folder)


def sources_variable(setup: RunSetup) -> dict[str, str]:
    """Return the variable from which the hook `gatewright_imports` takes its settings."""
    repository = setup.repository or setup.root
    layout = _read_layout(setup.root, repository)
    settings = {
        "repository": str(repository),
        "folders": [str(folder) for folder in _existing_folders(layout)],
        "distributions": layout.distributions,
        "renamed": layout.renamed,
        "entryFiles": [str(file) for file in setup.target.entry_files],
    }
    return {"GATEWRIGHT_SOURCES": json.dumps(settings)}


def source_folders(setup: RunSetup) -> list[Path]:
    """Return the repository's folders that hold top-level modules, the likeliest first."""
    layout = _read_layout(setup.root, setup.repository or setup.root)
    return _existing_folders(layout)


def distribution_names(root: Path, repository: Path) -> list[str]:
    """Return the names of the Python distributions that are built from the repository."""
    return _read_layout(root, repository).distributions


def _existing_folders(layout: _Layout) -> list[Path]:
    folders = dict.fromkeys(os.path.normpath(folder) for folder in layout.folders)
    return [Path(folder) for folder in folders if os.path.isdir(folder)][:_MOST_SOURCE_FOLDERS]


def _read_layout(root: Path, repository: Path) -> _Layout:
    layout = _Layout(import_roots(root))
    undeclared = []
    for folder, names in _walk(root, repository):
        if "__init__.py" in names and folder != repository:
            undeclared.append(folder.parent)
        if folder in (root, repository) or names & _PROJECT_FILES:
            for name in sorted(names & _PROJECT_FILES):
                _read_project_file(folder / name, layout)
            layout.folders += [folder, *(folder / name for name in _USUAL_FOLDERS)]
    layout.folders += undeclared
    return layout


def _walk(root: Path, repository: Path) -> Iterator[tuple[Path, set[str]]]:
    """Yield the repository's own folders with the names in each. Packages are not entered."""
    pending = deque(dict.fromkeys([root, repository]))
    for _ in range(_MOST_FOLDERS):
        if not pending:
            return
        folder = pending.popleft()
        try:
            with os.scandir(folder) as listing:
                entries = [entry for _, entry in zip(range(_MOST_ENTRIES), listing, strict=False)]
        except OSError:
            continue
        names = {entry.name for entry in entries}
        is_top = folder in (root, repository)
        if names & ENVIRONMENT_SIGNS and not is_top:
            continue
        yield folder, names
        if is_top or "__init__.py" not in names:
            subfolders = sorted(Path(entry) for entry in entries if _may_hold_sources(entry))
            pending.extend(subfolder for subfolder in subfolders if subfolder != root)


def _may_hold_sources(entry: os.DirEntry[str]) -> bool:
    is_skipped = entry.name.startswith(".") or entry.name in _NOT_SOURCES
    return not is_skipped and entry.is_dir(follow_symlinks=False)


def _read_project_file(file: Path, layout: _Layout) -> None:
    # A file that its own build tool would refuse declares nothing.
    with suppress(OSError, ValueError, TypeError, AttributeError):
        text = file.read_text("utf-8-sig")
        if file.name == "pyproject.toml":
            _read_pyproject(text, file.parent, layout)
        elif file.name == "setup.cfg":
            _read_setup_cfg(text, file.parent, layout)
        else:
            _read_setup_py(text, file.parent, layout)


def _read_pyproject(text: str, project: Path, layout: _Layout) -> None:
    import tomllib

    document = tomllib.loads(text)

    def setting(path: str) -> Any:
        value: Any = document
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    name = setting("project.name") or setting("tool.poetry.name")
    if name:
        layout.distributions.append(str(name))
    layout.add_package_dirs(project, setting("tool.setuptools.package-dir") or {})
    folders = [
        *(setting("tool.setuptools.packages.find.where") or ()),
        *(package.get("from") for package in setting("tool.poetry.packages") or ()),
        setting("tool.pdm.build.package-dir"),
        setting("tool.uv.build-backend.module-root"),
        setting("tool.maturin.python-source"),
    ]
    for table in ("tool.hatch.build", "tool.hatch.build.targets.wheel"):
        folders.extend(setting(f"{table}.sources") or ())
        folders.extend(os.path.dirname(package) for package in setting(f"{table}.packages") or ())
    layout.folders.extend(project / folder for folder in folders if folder)


def _read_setup_cfg(text: str, project: Path, layout: _Layout) -> None:
    import configparser

    config = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error):
        config.read_string(text)
    if config.has_option("metadata", "name"):
        layout.distributions.append(config["metadata"]["name"])
    for line in config.get("options", "package_dir", fallback="").splitlines():
        package, _, folder = line.rpartition("=")
        layout.add_package_dirs(project, {package.strip(): folder.strip()})
    layout.folders.append(project / config.get("options.packages.find", "where", fallback=""))


def _read_setup_py(text: str, project: Path, layout: _Layout) -> None:
    """Take the settings that the script spells out. It is never run."""
    layout.distributions += re.findall(r"""\bname ?= ?["']([\w.-]{1,100})["']""", text)
    for mapping in re.findall(r"\bpackage_dir ?= ?\{([^{}]{1,1000})\}", text):
        pairs = re.findall(r"""["']([\w.]*)["']: ?["']([^"']*)["']""", mapping)
        layout.add_package_dirs(project, dict(pairs))
