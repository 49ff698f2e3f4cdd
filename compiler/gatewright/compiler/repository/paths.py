"""Paths named in manifests, kept inside the repository."""

import glob
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

from gatewright.compiler.problems import Place, Problems
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, closest

ROOT_MANIFEST = "gatewright.yaml"
WORKFLOWS = Path(".github", "workflows")


def project_at(start: Path) -> Path | None:
    """The nearest folder at or above `start` that holds `gatewright.yaml`."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if (folder / ROOT_MANIFEST).is_file():
            return folder
        if (folder / ".git").exists():
            break
    return None


def find_project(start: Path) -> Path:
    if root := project_at(start):
        return root
    hint = "run `gatewright init` to make one, or change to the project's folder"
    if (start / "gatewright.yml").exists():
        hint = f"rename gatewright.yml to {ROOT_MANIFEST}"
    raise BadInput(Diagnostic(Code.NO_PROJECT, f"no {ROOT_MANIFEST} here or above", hint))


def find_repository(root: Path) -> Path:
    """The git work tree around the project, or the project itself outside one."""
    return next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)


def real_path(path: Path) -> Path:
    # Path.resolve() raises on a loop of links; this leaves the loop to fail as a missing file.
    return Path(os.path.realpath(path))


def relative_path(path: Path, root: Path) -> str:
    """With a leading `./`, so that an installer cannot take it for the name of a package."""
    relative = Path(os.path.relpath(path, root)).as_posix()
    return relative if relative.partition("/")[0] in (".", "..") else f"./{relative}"


def any_depth(pattern: str) -> str:
    """Read `src/**.py` as GitHub's path filters do, and not as `src/*.py`."""
    return re.sub(r"(?<![^/])\*\*(?=[^/])", "**/*", pattern)


@dataclass(frozen=True)
class Paths:
    """Resolves paths written in one file."""

    repository: Path
    folder: Path
    problems: Problems
    # Every file, folder and glob that was named, from the repository's root.
    named: set[str] = field(default_factory=set)

    def beside(self, file: Path) -> "Paths":
        return replace(self, folder=file.parent)

    def of_manifest(self, file: Path) -> "Paths":
        """For one document of `file`, with a record of its own."""
        names = (os.path.relpath(each, self.repository) for each in (file, real_path(file)))
        return replace(self, named={name.replace(os.sep, "/") for name in names})

    def inside(self, written: str, place: Place) -> Path | None:
        """The path, which need not exist, unless it leaves the repository."""
        if not written.isprintable() or len(written) > 1000:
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
        path = self.inside(written, place)
        if path is None or os.path.isfile(path) or (folders and os.path.isdir(path)):
            return path
        message = f"`{written}` " + ("is not a file" if os.path.lexists(path) else "does not exist")
        hint = "paths are relative to the file that names them"
        if os.path.isdir(path.parent):
            near = closest(path.name, (other.name for other in path.parent.iterdir()))
            if near and near != path.name:
                hint = f"did you mean `{(Path(written).parent / near).as_posix()}`?"
        self.problems.error(Code.MISSING_FILE, place, message, hint)
        return None

    def matching(self, pattern: str, place: Place) -> list[Path]:
        """The files that a path, folder or glob names. Naming none is an error."""
        if not glob.has_magic(pattern):
            path = self.existing(pattern, place, folders=True)
            if path is None or path.is_file():
                return [path] if path else []
            pattern = glob.escape(pattern) + "/**"
        if self.inside(pattern, place) is None:
            return []
        # Unlike Path.glob, this leaves out hidden files such as .env and .git.
        names = sorted(glob.glob(pattern, root_dir=self.folder, recursive=True))
        names = [n for n in names if "__pycache__" not in n and (self.folder / n).is_file()]
        if not names:
            hint = "paths are relative to the file that names them"
            self.problems.error(Code.MISSING_FILE, place, f"`{pattern}` matches no file", hint)
        return [path for name in names if (path := self._confined(self.folder / name, name, place))]

    def _confined(self, path: Path, written: str, place: Place) -> Path | None:
        real, plain = real_path(path), Path(os.path.normpath(path))
        if real.is_relative_to(self.repository):
            # Keep a link's own name, so that paths beside it and its suffix are as written.
            same = plain.is_relative_to(self.repository) and real_path(plain) == real
            for each in {plain, real} if same else {real}:
                self.named.add(each.relative_to(self.repository).as_posix())
            return plain if same else real
        how = " through a symbolic link" if plain.is_relative_to(self.repository) else ""
        message = f"`{written}` leaves the repository{how}"
        hint = "move the file into the repository, so that every checkout has it"
        self.problems.error(Code.OUTSIDE_REPOSITORY, place, message, hint)
        return None


BASELINES = "baselines"
