"""Decide which files of a fixture the agent gets, and which of those are in its fingerprint."""

import glob
import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from gatewright.compiler.loading.load import Manifests
from gatewright.compiler.plan import Eval, Target
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.files import generated_from
from gatewright.compiler.repository.fixture_files import (
    LIMITS,
    Fixture,
    FixtureListing,
    TooLarge,
    Treatment,
)
from gatewright.compiler.repository.ignored import ignored_entries
from gatewright.compiler.repository.interpreter import is_environment
from gatewright.compiler.repository.modules import (
    import_roots,
    is_python,
    local_modules,
    module_files,
)
from gatewright.compiler.repository.paths import (
    ENV_TEMPLATE_SUFFIXES,
    ROUTES,
    STORED_PATHS,
    WORKFLOWS,
    real_path,
)
from gatewright.compiler.resolving.project import ResolvedProject
from gatewright.spec.diagnostics import Code, listed

_NODE_MODULES = "node_modules"


@dataclass
class FixtureFolders:
    """The reader of a project's fixtures, which reads each only once."""

    root: Path
    repository: Path
    manifests: Manifests
    project: ResolvedProject
    targets: Collection[Target]
    # The user's own repository, if `repository` is a copy of it or of one of its commits.
    checkout: Path | None
    # The checks' hidden folders and code. They are known only once the evals are resolved.
    hidden: frozenset[Path] = frozenset()
    _fixtures: dict[Path, Fixture | None] = field(default_factory=dict, init=False)
    _ignored_by_folder: dict[Path, set[Path]] = field(default_factory=dict, init=False)
    _ignored_folders: dict[Path, bool] = field(default_factory=dict, init=False)

    def read(self, source: Path, place: Place, problems: Problems) -> Fixture | None:
        """Return a folder or a file as a fixture, or None after reporting why it is none."""
        source = real_path(source)
        if source not in self._fixtures:
            self._fixtures[source] = self._read(source, place, problems)
        return self._fixtures[source]

    @cached_property
    def for_checks(self) -> "FixtureFolders":
        """Return a reader of what checks use, in which their hidden files are not left out."""
        return replace(self, hidden=frozenset())

    def stand_in(self, path: Path) -> Path | None:
        """Return the checkout's fixture in place of one that git does not put into a copy."""
        path = Path(os.path.normpath(path))
        if self.checkout is None or not path.is_relative_to(self.repository):
            return None
        own = self.checkout / path.relative_to(self.repository)
        is_there = path.is_file() or (path.is_dir() and any(path.iterdir()))
        if is_there and real_path(path).is_relative_to(self.repository):
            return None
        return own if own.exists() else None

    def is_ignored(self, path: Path) -> bool:
        """Return whether git ignores a path, so that other checkouts lack it."""
        return path in self._ignored_below(path.parent) or self._is_folder_ignored(path.parent)

    def is_own(self, path: Path) -> bool:
        """Return whether a path is a manifest, a file of cases or keys, or holds results."""
        return path in self._own_files

    def holds_agent_code(self, path: Path) -> bool:
        """Return whether a path is, or holds, a file whose edits a gate judges as an agent's."""
        return path in self._agent_files or path in self._agent_folders

    def hidden_in_fixtures(self, evals: Iterable[Eval]) -> frozenset[Path]:
        """Return the checks' hidden folders and code that fixtures were wrongly read with."""
        if self.hidden or not self._fixtures:
            return frozenset()
        paths = {path for eval in evals for path in _hidden_paths_of(eval, self.root)}
        sources = self._fixtures.keys()
        real_paths = map(real_path, paths)
        return frozenset(path for path in real_paths if not sources.isdisjoint(path.parents))

    def _read(self, source: Path, place: Place, problems: Problems) -> Fixture | None:
        name = Path(os.path.relpath(source, self.root)).as_posix()
        if source in self._own_files:
            message = f"`{name}` holds cases or results, which no agent may see"
            problems.error(Code.BAD_VALUE, place, message, "name a folder of the agent's inputs")
            return None
        is_ignored = self.is_ignored(source)
        treatment_of = partial(self._treatment, source, is_ignored)
        listing = FixtureListing(source, self._top_of(source), treatment_of)
        try:
            fixture = listing.read()
        except TooLarge:
            hint = "make it smaller, or have `setup` fetch what is large"
            problems.error(Code.OVER_LIMIT, place, f"`{name}` holds more than {LIMITS}", hint)
            return None
        except OSError as error:
            message = f"cannot read `{os.path.relpath(error.filename or source, self.root)}`"
            hint = "give yourself the right to read it, or remove it"
            problems.error(Code.UNREADABLE_FILE, place, f"{message}: {error.strerror}", hint)
            return None
        if listing.stray_links:
            message = f"links that lead out of `{name}` are left out: {listed(listing.stray_links)}"
            hint = "put the files themselves there, or list their folder in `from` too"
            problems.warning(Code.OUTSIDE_REPOSITORY, place, message, hint)
        return fixture

    def _treatment(self, source: Path, is_all_ignored: bool, path: Path) -> Treatment:
        if path in self._own_files or path in self.hidden:
            return "leave"
        if path in self._folders_with_secrets:
            return "count"
        if path.name == ".git":
            return "copy"
        # A fixture that a build makes is ignored as a whole, and still has to be told apart.
        is_ignored = path.name == _NODE_MODULES if is_all_ignored else self.is_ignored(path)
        if self.root.is_relative_to(source):
            return self._treatment_in_project(path, is_ignored)
        return "copy" if is_ignored else "count"

    def _treatment_in_project(self, path: Path, is_ignored: bool) -> Treatment:
        """Treat a path of a fixture that holds the project itself, and so what is private to it."""
        from gatewright.compiler.definitions.furnishing.files import EVALS_NAMES

        if is_ignored:
            return "copy" if path.name == _NODE_MODULES else "leave"
        if _is_env_file(path.name) or is_environment(path) or self._is_generated(path):
            return "leave"
        if path.name in EVALS_NAMES and (path.parent / "SKILL.md").is_file():
            return "leave"
        # `compile` edits the noxfile.
        is_no_input = path in self._agent_files or path == self.root / "noxfile.py"
        return "copy" if is_no_input else "count"

    def _is_generated(self, path: Path) -> bool:
        may_be = path.parent in (self.root, self.repository / WORKFLOWS)
        if not (may_be and path.suffix in (".py", ".yml", ".yaml") and path.is_file()):
            return False
        return generated_from(path.read_bytes()) is not None

    def _top_of(self, path: Path) -> Path:
        is_in_checkout = self.checkout and not path.is_relative_to(self.repository)
        return self.checkout if self.checkout and is_in_checkout else self.repository

    def _is_folder_ignored(self, folder: Path) -> bool:
        if folder not in self._ignored_folders:
            is_inner = self._top_of(folder) in folder.parents and not (folder / ".git").exists()
            self._ignored_folders[folder] = is_inner and self.is_ignored(folder)
        return self._ignored_folders[folder]

    def _ignored_below(self, folder: Path) -> set[Path]:
        """Return all that git ignores in the work tree that a folder belongs to."""
        if folder not in self._ignored_by_folder:
            top = self._top_of(folder)
            if top in folder.parents and not (folder / ".git").exists():
                ignored = self._ignored_below(folder.parent)
            elif folder.is_relative_to(top) and not (self.checkout and folder == self.repository):
                ignored = ignored_entries(folder)
            else:
                # The copy of a commit has only what git holds.
                ignored = set()
            self._ignored_by_folder[folder] = ignored
        return self._ignored_by_folder[folder]

    @cached_property
    def _own_files(self) -> set[Path]:
        """Return the manifests, the cases, the keys, and all that Gatewright stores."""
        paths = [*self.manifests.files, *self.project.env_files, self.project.runs_dir]
        stored = [self.root / name for name in (*STORED_PATHS, ROUTES)]
        paths += [path for path in stored if not _is_package(path)]
        paths.append(self.repository / ".git")
        for eval in self.manifests.evals:
            for name in (eval.manifest.cases, eval.manifest.added_cases):
                if isinstance(name, str) and name.isprintable():
                    paths.append(eval.paths.folder / name.replace("\\", "/"))
        paths += [file for target in self.targets for file in target.traces]
        return set(map(real_path, paths))

    @cached_property
    def _folders_with_secrets(self) -> set[Path]:
        """Return the folders that cannot be copied whole."""
        paths = filter(os.path.lexists, self._own_files | self.hidden)
        return {folder for path in paths for folder in path.parents}

    @cached_property
    def _agent_folders(self) -> set[Path]:
        return {folder for file in self._agent_files for folder in file.parents}

    @cached_property
    def _agent_files(self) -> set[Path]:
        files: set[Path] = set()
        for target in self.targets:
            names = [name for name in target.sources if not glob.has_magic(name)]
            files.update(self.repository / name for name in names)
            files.update(file for install in target.installs for file in install.files)
            own = [*target.entry_files, *target.files]
            own += [file for capability in target.capabilities for file in capability.files]
            files.update(own, local_modules(filter(is_python, own), self.root, self.repository))
        return set(map(real_path, files))


def _hidden_paths_of(eval: Eval, root: Path) -> Iterator[Path]:
    for case in eval.cases:
        for inspection in case.inspections:
            yield from inspection.private_paths
    for entrypoint in eval.entrypoints:
        _, file = module_files(entrypoint.partition(":")[0], import_roots(root))
        if file:
            yield file


def _is_package(folder: Path) -> bool:
    """Return whether a folder holds code, as a web service's `routes` does."""
    return any(file.suffix in (".py", ".js", ".ts") for file in folder.glob("*"))


def _is_env_file(name: str) -> bool:
    is_like_one = name.startswith(".env") or name.endswith(".env")
    return is_like_one and not name.endswith(ENV_TEMPLATE_SUFFIXES)
