"""Find a project, and resolve the paths that its manifests name without leaving the repository."""

import glob
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from gatewright.compiler.problems import Place, Problems
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, closest

ROOT_MANIFEST = "gatewright.yaml"
# These are in the project's root.
BASELINES = "baselines"
ROUTES = "routes"
REVIEW_ANSWERS = "reviews/answers.json"
# What Gatewright stores there that would give answers away. No fixture, sandbox, loan or skill has
# it. ROUTES is not among them, since a web service may keep its code in a folder of that name.
STORED_PATHS = (".gatewright", BASELINES, "recordings", "approvals", REVIEW_ANSWERS)
# A file of variables with one of these endings is only a template.
ENV_TEMPLATE_SUFFIXES = (".example", ".sample", ".template", ".dist")
# This folder is in the repository's root.
WORKFLOWS = Path(".github", "workflows")
# A folder that holds one of these is a virtual environment or a conda environment.
ENVIRONMENT_SIGNS = frozenset(["pyvenv.cfg", "conda-meta"])

_LONGEST_PATH = 1000
_RELATIVE_HINT = "paths are relative to the file that names them"


def project_at(start: Path) -> Path | None:
    """Return the nearest folder at or above `start`, in its repository, that holds a project."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if (folder / ROOT_MANIFEST).is_file():
            return folder
        if (folder / ".git").exists():
            break
    return None


def find_project(start: Path) -> Path:
    """Return the root of the project at or above `start`. Raise BadInput if there is none."""
    root = project_at(start)
    if root:
        return root
    hint = "run `gatewright init` to make one, or change to the project's folder"
    if (start / "gatewright.yml").exists():
        hint = f"rename gatewright.yml to {ROOT_MANIFEST}"
    raise BadInput(Diagnostic(Code.NO_PROJECT, f"no {ROOT_MANIFEST} here or above", hint))


def find_repository(root: Path) -> Path:
    """Return the git work tree around the project, or the project's root if there is none."""
    for folder in (root, *root.parents):
        if (folder / ".git").exists():
            return folder
    return root


def folders_upwards(start: Path, repository: Path) -> list[Path]:
    """Return a folder and those above it, the nearest first, as far as they are in a repository."""
    return [folder for folder in (start, *start.parents) if folder.is_relative_to(repository)]


def real_path(path: Path) -> Path:
    """Return the path with every symbolic link followed."""
    # Path.resolve() raises on a loop of links; this leaves the loop to fail as a missing file.
    return Path(os.path.realpath(path))


def relative_path(path: Path, root: Path) -> str:
    """Return a path from `root` that starts with a dot, so no installer takes it for a package."""
    relative = Path(os.path.relpath(path, root)).as_posix()
    first_part = relative.partition("/")[0]
    return relative if first_part in (".", "..") else f"./{relative}"


def any_depth_glob(pattern: str) -> str:
    """Return a glob that reads `src/**.py` as GitHub's path filters do, and not as `src/*.py`."""
    return re.sub(r"(?<![^/])\*\*(?=[^/])", "**/*", pattern)


class InstalledEntryPoint(NamedTuple):
    """An entry point whose module is not in the project, and so has to be installed."""

    entrypoint: str
    place: Place
    # The folder from which it is imported.
    folder: Path


@dataclass(frozen=True)
class Paths:
    """A resolver of the paths that are written in one file. It reports those that are wrong."""

    repository: Path
    # The folder of that file.
    folder: Path
    problems: Problems
    # Every file, folder and glob that has been resolved, from the repository's root.
    named: set[str] = field(default_factory=set)
    # These are looked for later, once it is known in which environment each will run.
    installed: list[InstalledEntryPoint] = field(default_factory=list)

    def beside(self, file: Path) -> "Paths":
        """Return a resolver for the paths in another file, which adds to the same `named`."""
        return replace(self, folder=file.parent)

    def of_manifest(self, file: Path) -> "Paths":
        """Return a resolver for one document of `file`, whose `named` holds only that file."""
        names = [os.path.relpath(path, self.repository) for path in (file, real_path(file))]
        return replace(self, named={name.replace(os.sep, "/") for name in names}, installed=[])

    def inside(self, written: str, place: Place) -> Path | None:
        """Return the path, which need not exist, or None if it leaves the repository."""
        if not written.isprintable() or len(written) > _LONGEST_PATH:
            hint = "name a file; text to use as it is goes under `text:` where that is offered"
            self.problems.error(Code.BAD_VALUE, place, "this is not a path", hint)
            return None
        if PureWindowsPath(written).anchor or written.startswith("~"):
            message = f"`{written}` is an absolute path, which other checkouts do not have"
            hint = "write the path relative to this file, inside the repository"
            self.problems.error(Code.OUTSIDE_REPOSITORY, place, message, hint)
            return None
        return self._confined(self.folder / written.replace("\\", "/"), written, place)

    def existing(self, written: str, place: Place, *, folders: bool = False) -> Path | None:
        """Return the path if it is a file or, with `folders`, a folder. Otherwise return None."""
        path = self.inside(written, place)
        if path is None:
            return None
        if os.path.isfile(path) or (folders and os.path.isdir(path)):
            return path
        fault = "is not a file" if os.path.lexists(path) else "does not exist"
        hint = self._hint_from_above(written) or _missing_file_hint(path, written)
        self.problems.error(Code.MISSING_FILE, place, f"`{written}` {fault}", hint)
        return None

    def _hint_from_above(self, written: str) -> str | None:
        """Return a hint if the path was written from a higher folder, such as the project's."""
        for steps, folder in enumerate(self.folder.parents, start=1):
            if folder.is_relative_to(self.repository) and os.path.exists(folder / written):
                return f"{_RELATIVE_HINT}; did you mean `{'../' * steps}{written}`?"
        return None

    def matching(self, pattern: str, place: Place) -> list[Path]:
        """Return the files that a path, a folder or a glob names. Naming none is an error."""
        if glob.has_magic(pattern):
            return self._globbed(pattern, place)
        path = self.existing(pattern, place, folders=True)
        if path is None:
            return []
        if path.is_file():
            return [path]
        return self._globbed(f"{glob.escape(pattern)}/**", place)

    def _globbed(self, pattern: str, place: Place) -> list[Path]:
        if self.inside(pattern, place) is None:
            return []
        # Unlike Path.glob, this leaves out hidden files such as .env and .git.
        matches = sorted(glob.glob(pattern, root_dir=self.folder, recursive=True))
        names = [name for name in matches if self._is_source_file(name)]
        if not names:
            message = f"`{pattern}` matches no file"
            self.problems.error(Code.MISSING_FILE, place, message, _RELATIVE_HINT)
        files = [self._confined(self.folder / name, name, place) for name in names]
        return [file for file in files if file is not None]

    def _is_source_file(self, name: str) -> bool:
        return "__pycache__" not in name and (self.folder / name).is_file()

    def _confined(self, path: Path, written: str, place: Place) -> Path | None:
        """Add the path to `named` and return it, or report that it leaves the repository."""
        real = real_path(path)
        normalised = Path(os.path.normpath(path))
        looks_inside = normalised.is_relative_to(self.repository)
        if not real.is_relative_to(self.repository):
            how = " through a symbolic link" if looks_inside else ""
            message = f"`{written}` leaves the repository{how}"
            hint = "move the file into the repository, so that every checkout has it"
            self.problems.error(Code.OUTSIDE_REPOSITORY, place, message, hint)
            return None

        self.named.add(real.relative_to(self.repository).as_posix())
        if not looks_inside or real_path(normalised) != real:
            return real
        # Keep a link's own name, so that its suffix and the paths beside it are as written.
        self.named.add(normalised.relative_to(self.repository).as_posix())
        return normalised


def _missing_file_hint(path: Path, written: str) -> str:
    if os.path.isdir(path.parent):
        meant = closest(path.name, (sibling.name for sibling in path.parent.iterdir()))
        if meant and meant != path.name:
            return f"did you mean `{(Path(written).parent / meant).as_posix()}`?"
    return _RELATIVE_HINT


def list_folder(folder: Path) -> list[str]:
    """Return the names in a folder, or none if it is no folder or cannot be read."""
    try:
        return os.listdir(folder)
    except (OSError, ValueError):
        return []
