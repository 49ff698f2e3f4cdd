"""The working tree as a run sees it: its files, their states, and which of them are settings."""

import hashlib
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.ignored import ignored_paths
from gatewright.compiler.repository.paths import BASELINES, ENVIRONMENT_SIGNS
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.records.runs import RUN_FILE, TRIALS_FILE
from gatewright.runtime.records.surfaces import content_fingerprint
from gatewright.runtime.setup.environment import read_env_file
from gatewright.spec.diagnostics import BadInput
from gatewright.spec.fingerprint import fingerprint, fingerprint_bytes
from gatewright.spec.secrets import may_hold_a_secret, names_a_field

ABSENT = "absent"
PRESENT = "present"
# This begins the state of a file that is known only by its size and time, on this machine.
LARGE = "large:"

# A larger file is fingerprinted by its size and by samples.
_LARGEST_HASHED_BYTES = 2**28
_LARGEST_QUICKLY_HASHED_BYTES = 2**20
_SAMPLES = 256
_SAMPLE_BYTES = 2**16
# A list of requirements may have any other suffix.
_NOT_REQUIREMENTS = (".lock", ".lockb", ".json", ".toml", ".py", ".whl", ".gz", ".zip")
_INCLUDED_REQUIREMENTS = re.compile(
    r"(?m)^[ \t]*(?:-[rc]|--requirement|--constraint|- -r)[ \t=]*([^\s#]+)"
)
_LOCAL_PACKAGE = re.compile(r"(?m)^(?:(?:-e|--editable)[ \t=]*)?(?:file:)?(\.[^\s#\[]*)")
# Gatewright's own source may lie in the repository too.
_OWN_PACKAGE = Path(__file__).parents[2]
_OWN_SOURCES = (_OWN_PACKAGE, _OWN_PACKAGE.parents[1] / "compiler" / "gatewright")


class WorkingTree:
    """The files around a project, which go by their paths from its root."""

    def __init__(self, plan: Plan, run_folders: Iterable[Path] = ()) -> None:
        """`run_folders` hold stored runs, beside the project's usual folder for them."""
        self.plan = plan
        self._run_folders = [folder.resolve() for folder in run_folders]
        self.root = plan.root
        self._env_files = {self.name(file) for file in plan.env_files}

    def name(self, path: str | Path) -> str:
        """Return the name of an absolute path."""
        return os.path.relpath(path, self.root).replace(os.sep, "/")

    def name_from_git(self, path: str) -> str:
        """Return the name of a path that starts at the repository's root."""
        return self.name(self.plan.repository / path)

    def path(self, name: str) -> Path:
        """Return the absolute path of a name."""
        return Path(os.path.normpath(self.root / name))

    def is_inside(self, name: str) -> bool:
        """Return whether a name, which may come from a stored file, stays in the repository."""
        path = os.path.normpath(os.path.join(self.root, name))
        return os.path.join(path, "").startswith(os.path.join(self.plan.repository, ""))

    def is_excluded(self, name: str) -> bool:
        """Return whether the path is no part of any agent: it is installed, or holds results."""
        return kinds.is_of_a_tool(name) or f"{name}/".startswith(self._stored_folders)

    def is_declaration(self, name: str) -> bool:
        """Return whether it is a file that Gatewright reads for itself, as it does the cases."""
        return name in self._declarations or f"{name}/".startswith(self._declaration_folders)

    def is_env_file(self, name: str) -> bool:
        """Return whether the file holds variables."""
        return name in self._env_files or kinds.is_env_file(name)

    def is_empty_folder(self, name: str) -> bool:
        """Return whether the path is a folder with no file at any depth."""
        return self.path(name).is_dir() and next(self.walk(name), None) is None

    def presence(self, name: str) -> str:
        """Return whether anything is at the path, as a state."""
        return PRESENT if os.path.exists(self.path(name)) else ABSENT

    def content(self, name: str) -> str:
        """Return a fingerprint of a file that is the same on every machine."""
        file = self.path(name)
        try:
            if self.is_env_file(name) and not file.is_dir():
                return self._variables_fingerprint(file)
            if not file.is_file():
                return self.presence(name)
            if file.stat().st_size > _LARGEST_HASHED_BYTES:
                return _sampled_fingerprint(file)
            return content_fingerprint(file)
        except OSError:
            return self.presence(name)

    def raw_content(self, name: str) -> str:
        """Return a quicker fingerprint, for a file that is not known to be read."""
        file = self.path(name)
        try:
            if not file.is_file():
                return self.presence(name)
            status = file.stat()
            if status.st_size > _LARGEST_QUICKLY_HASHED_BYTES:
                return f"{LARGE}{status.st_size}:{status.st_mtime_ns}"
            return fingerprint_bytes(file.read_bytes())
        except OSError:
            return self.presence(name)

    def entries(self, name: str) -> list[str]:
        """Return the sorted names of what a folder holds, without what tools have put there."""
        try:
            files = os.listdir(self.path(name))
        except OSError:
            return []
        names = (posixpath.normpath(f"{name}/{file}") for file in files)
        return sorted(each for each in names if not self._is_clutter(each))

    def walk(self, start: str = ".") -> Iterator[str]:
        """Yield every file under a folder, those that git ignores included."""
        for folder, subfolders, files in os.walk(self.path(start)):
            here = self.name(folder)
            prefix = "" if here == "." else f"{here}/"
            is_environment = not ENVIRONMENT_SIGNS.isdisjoint([*files, *subfolders])
            is_run = RUN_FILE in files and TRIALS_FILE in files
            if is_run or (is_environment and prefix):
                subfolders.clear()
                continue
            subfolders[:] = [each for each in subfolders if not self.is_excluded(prefix + each)]
            yield from (prefix + file for file in files if file != ".git")

    def ignored(self, names: Collection[str]) -> set[str]:
        """Return those of the paths that git ignores."""
        ignored = ignored_paths(map(self.path, names), self.plan.repository)
        return {name for name in names if self.path(name) in ignored} if ignored else set()

    def settings(self, code_files: Iterable[Path]) -> set[str]:
        """Return the dependency and env files in the project's folder, by its code, and above."""
        found = set(self._env_files)
        for folder in self.settings_folders(code_files):
            for name in [*self.entries(folder), *self.entries(f"{folder}/requirements")]:
                if kinds.is_dependency_file(name) or kinds.is_env_file(name):
                    found.add(name)
        pending = [*found, *map(self.name_from_git, self.plan.ci.sources)]
        for name in pending:
            included = set(self._included_by(name)) - found
            found |= included
            pending += included
        return found

    def settings_folders(self, code_files: Iterable[Path]) -> set[str]:
        """Return the project's folder and those of its code, with all above them."""
        folders = {self.root, *self.root.parents}
        for file in code_files:
            folders.update(file.parents)
        inside = (folder for folder in folders if folder.is_relative_to(self.plan.repository))
        return {self.name(folder) for folder in inside}

    def _is_clutter(self, name: str) -> bool:
        holds_runs = any(folder.startswith(f"{name}/") for folder in self._stored_folders)
        return holds_runs or self.is_excluded(name) or kinds.is_log(name)

    def _included_by(self, name: str) -> Iterator[str]:
        """Yield the files that a list of requirements includes, and those of its local packages."""
        file = self.path(name)
        if self.is_env_file(name) or not file.is_relative_to(self.plan.repository):
            return
        if file.suffix in _NOT_REQUIREMENTS or not file.is_file():
            return
        with suppress(OSError):
            text = file.read_text("utf-8-sig", errors="replace")
            # No path can hold this character, which a file in UTF-16 is full of.
            text = text.replace("\0", "")
            for included in _INCLUDED_REQUIREMENTS.findall(text):
                yield self.name(file.parent / included)
            for package in _LOCAL_PACKAGE.findall(text):
                yield from filter(kinds.is_dependency_file, self.entries(package))

    def _variables_fingerprint(self, file: Path) -> str:
        """Fingerprint the variables of a file, apart from keys: a new key makes no new agent."""
        try:
            variables = read_env_file(file)
        except BadInput:
            return fingerprint_bytes(file.read_bytes())
        secrets = self.plan.secrets
        plain = {
            name: value
            for name, value in variables.items()
            if name not in secrets and not _is_a_key(name, value)
        }
        return fingerprint(plain) if plain else ABSENT

    @cached_property
    def _stored_folders(self) -> tuple[str, ...]:
        folders = [self.plan.runs_dir, self.root / BASELINES, *_OWN_SOURCES]
        folders += [folder for folder in self._run_folders if not self.root.is_relative_to(folder)]
        return tuple(f"{self.name(folder)}/" for folder in folders)

    @cached_property
    def _declaration_folders(self) -> tuple[str, ...]:
        return ("recordings/", "approvals/", self.name_from_git(".github") + "/")

    @cached_property
    def _declarations(self) -> set[str]:
        names = {self.name(file) for file in self.plan.manifest_files}
        for eval in self.plan.evals.values():
            names.update(map(self.name_from_git, eval.sources))
        return {name for name in names if not kinds.is_code(name)}


def _is_a_key(name: str, value: str) -> bool:
    """Return whether a variable is a secret, and no setting such as `SORT_KEY=created_at`."""
    return may_hold_a_secret(name, value) and not names_a_field(name)


def _sampled_fingerprint(file: Path) -> str:
    size = file.stat().st_size
    digest = hashlib.sha256()
    with file.open("rb") as content:
        for sample in range(_SAMPLES + 1):
            content.seek((size - _SAMPLE_BYTES) * sample // _SAMPLES)
            digest.update(content.read(_SAMPLE_BYTES))
    return fingerprint([size, digest.hexdigest()])
