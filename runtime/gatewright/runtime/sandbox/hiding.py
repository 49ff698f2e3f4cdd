"""Search a repository for all that a confined process must not read."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gatewright.compiler.loading.load import load_manifests
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.paths import (
    ENVIRONMENT_SIGNS,
    ROOT_MANIFEST,
    STORED_PATHS,
    real_path,
)
from gatewright.compiler.resolving.resolve import resolve
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.records.bundles import is_bundle
from gatewright.runtime.records.runs import RUN_FILE, TRIALS_FILE
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.diagnostics import BadInput

_ALWAYS_HIDDEN = frozenset([".git", ".gatewright", "evals.json", ".netrc", ".git-credentials"])
_NOT_SEARCHED = frozenset([".git", ".gatewright", "node_modules", "__pycache__"])
# A folder with all of one of these is a stored run, or a git repository with no work tree.
_SIGNS_OF_RECORDS = ({RUN_FILE, TRIALS_FILE}, {"HEAD", "objects", "refs"})
_REPORT_SUFFIXES = (".json", ".xml", ".md", ".html")
_TRIGGER_KEY = re.compile(rb"""["']should_trigger["']\s*:""")
_SEARCHED_BYTES = 2**12
# A folder with more files holds data, and they are not opened to see what they are.
_MOST_OPENED_FILES = 200


class HiddenPaths:
    """What is hidden from the processes of one target, as real paths."""

    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        self._repository = setup.repository or setup.root
        self._always = set(setup.private_paths.always)
        self._unless_own = set(setup.private_paths.unless_own)
        self._stored_paths = {setup.root / name for name in STORED_PATHS}
        # The links that the agent's code needs to follow out of the repository.
        self.links_out: set[Path] = set()

        self._search(self._repository)
        if setup.checkout:
            self._search(setup.checkout.repository)
        self.paths = self._settle()

    def covers(self, real: Path) -> bool:
        """Return whether a real path is hidden, or lies in a hidden folder."""
        return not self.paths.isdisjoint((real, *real.parents))

    def _search(self, repository: Path) -> None:
        pending = [repository]
        while pending:
            folder = pending.pop()
            entries = _entries_of(folder)
            names = {entry.name for entry in entries}
            if folder != repository and names & ENVIRONMENT_SIGNS:
                continue
            if folder != repository and any(signs <= names for signs in _SIGNS_OF_RECORDS):
                self._always.add(folder)
                continue
            self._note_folder(folder, names, repository)
            for entry in entries:
                self._note_entry(entry, may_open=len(entries) <= _MOST_OPENED_FILES)
                if entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_SEARCHED:
                    pending.append(Path(entry))

    def _note_folder(self, folder: Path, names: set[str], repository: Path) -> None:
        if ROOT_MANIFEST in names and folder != self._setup.root:
            self._note_project(folder, repository)
        if "SKILL.md" in names and "evals" in names:
            self._stored_paths.add(folder / "evals")
        if ".git" in names and not (folder / ".git").is_dir():
            # A worktree or a submodule has its history elsewhere.
            listing = git(folder, "rev-parse", "--git-dir", "--git-common-dir") or b""
            self._always.update(folder / os.fsdecode(line) for line in listing.splitlines())

    def _note_entry(self, entry: os.DirEntry[str], *, may_open: bool) -> None:
        name = entry.name
        if name in _ALWAYS_HIDDEN or (kinds.is_env_file(name) and not entry.is_dir()):
            self._always.add(Path(entry))
        elif entry.is_symlink():
            self._note_link(Path(entry))
        elif entry.is_file():
            if may_open and _holds_cases_or_results(entry):
                self._always.add(Path(entry))
        elif not entry.is_dir():
            # A socket or a pipe works through a read-only mount too.
            self._always.add(Path(entry))

    def _note_link(self, link: Path) -> None:
        """Note a link to installed packages, or one by which a copy has what git ignores."""
        checkout = self._setup.checkout
        if not link.is_relative_to(self._repository):
            return
        leads_to_checkout = checkout and Path(os.readlink(link)).is_relative_to(checkout.repository)
        if link.name == "node_modules" or leads_to_checkout:
            self.links_out.add(link)

    def _note_project(self, root: Path, repository: Path) -> None:
        """Note what another project holds, as far as it can be read."""
        problems = Problems()
        manifests = load_manifests(root, repository, problems)
        with suppress(BadInput):
            # This also gathers the paths that each manifest names.
            plan = resolve(manifests, root, repository, problems)
            self._always.update([plan.runs_dir, *plan.env_files])
        self._always.update([root / ROOT_MANIFEST, *manifests.files])
        self._stored_paths.update(root / name for name in STORED_PATHS)
        for eval in manifests.evals:
            self._unless_own.update(repository / name for name in eval.paths.named)

    def _settle(self) -> frozenset[Path]:
        """Return all that was found, but for the agent's own files where those are an exception."""
        own = self._own_paths()
        own_code = _with_parents(path for path in own if kinds.is_code(path.name))
        own = _with_parents(own)
        hidden = self._real(self._always) - _with_parents([real_path(self._setup.root)])
        hidden |= self._real(self._unless_own) - own
        for stored in self._real(self._stored_paths):
            # A package of the agent's may have the same name as one of these.
            hidden.update(stored.rglob("*.json") if stored in own_code else [stored])
        hidden.update([path.with_name("__pycache__") for path in hidden if path.suffix == ".py"])
        return frozenset(hidden)

    def _own_paths(self) -> set[Path]:
        setup = self._setup
        surfaces = read_surfaces(setup.target, setup.root, self._repository)
        return self._real([setup.root, *surfaces.files])

    def _real(self, paths: Iterable[Path]) -> set[Path]:
        """Return the real paths, and for one in the checkout its counterpart in a copy too."""
        checkout = self._setup.checkout
        both = set()
        for path in paths:
            both.add(path)
            if checkout and path.is_relative_to(checkout.repository):
                both.add(self._repository / path.relative_to(checkout.repository))
        return set(map(real_path, both))


def _entries_of(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []


def _holds_cases_or_results(entry: os.DirEntry[str]) -> bool:
    """Return whether a file is a list of trigger queries, a report or a bundle of a run."""
    file = Path(entry)
    with suppress(OSError):
        if file.suffix == ".zip":
            return _is_bundle_of_a_run(file)
        if file.suffix in (".json", ".jsonl"):
            with file.open("rb") as content:
                if _TRIGGER_KEY.search(content.read(_SEARCHED_BYTES)):
                    return True
    return file.suffix in _REPORT_SUFFIXES and kinds.is_report(file)


def _is_bundle_of_a_run(file: Path) -> bool:
    from zipfile import BadZipFile, ZipFile

    if not is_bundle(file):
        return False
    with suppress(BadZipFile, ValueError, NotImplementedError), ZipFile(file) as archive:
        return any(name.rpartition("/")[2] == TRIALS_FILE for name in archive.namelist())
    return False


def _with_parents(paths: Iterable[Path]) -> set[Path]:
    return {each for path in paths for each in (path, *path.parents)}
