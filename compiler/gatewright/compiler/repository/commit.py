"""A scratch copy of a commit, which is filled only as far as it is needed."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.repository.git import commit_of, git, git_or_refuse
from gatewright.compiler.repository.paths import real_path
from gatewright.compiler.repository.submodules import SUBMODULE_MODE, is_checked_out
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, closest

_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_REF_HINT = "name a commit of this repository with --base; fetch it if the clone is shallow"
# The mode that git gives to the entry of a symbolic link.
_LINK = "120000"


class _Entry(NamedTuple):
    mode: str
    hash: str


class CommitCopy:
    """A temporary folder, `tree`, that files of one commit can be exported to."""

    def __init__(self, repository: Path, ref: str | None, tree: Path | None = None) -> None:
        """Prepare a copy of `ref`, or else of the merge base with the default branch.

        The copy of a submodule is given its `tree`, which lies in that of the outer copy.
        """
        self.commit = _merge_base(repository) if ref is None else _named_commit(repository, ref)
        self._repository = repository
        # It removes itself when the process ends.
        self._scratch = tempfile.TemporaryDirectory(prefix="gatewright-")
        self._index = Path(self._scratch.name).resolve() / "index"
        self.tree = tree or self._index.with_name("tree")
        self.tree.mkdir(parents=True, exist_ok=True)
        self._has_links = False
        self._submodules: dict[Path, CommitCopy] = {}
        self._git("read-tree", self.commit)

    def export(self, *patterns: str) -> None:
        """Write the files that match git's path patterns, or every file if there is no pattern.

        So does each submodule, if its checkout has the commit that it was at.
        """
        files = self._git("ls-files", "-z", *patterns)
        self._git("checkout-index", "-f", "-z", "--stdin", input=files)
        self._export_submodules(*patterns)

    def switch_to(self, commit: str) -> None:
        """Make `tree` a whole copy of a commit. A later call writes only the files that differ."""
        for folder in self._submodules:
            shutil.rmtree(folder, ignore_errors=True)
        self._submodules.clear()
        vars(self).pop("_entries", None)
        vars(self).pop("_submodule_folders", None)
        self.commit = commit
        self._git("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
        self._export_submodules()

    def export_file(self, path: Path) -> Path | None:
        """Write one file of `tree` as a checkout would, through the commit's links and filters.

        Return where it is, or None if the commit has nothing there. Raise BadInput if it has
        something that cannot be read.
        """
        self._export_links()
        file = real_path(path)
        if not file.is_relative_to(self.tree):
            raise _unreadable("it is a link that leaves the repository")
        if file in self._entries and self._entries[file].mode not in (_LINK, SUBMODULE_MODE):
            self._export_paths([file])
            return file
        for folder in self._submodule_folders.intersection(file.parents):
            return self._submodule(folder).export_file(file)
        if path.is_symlink():
            raise _unreadable("it is a link that leads to no file")
        name = file.relative_to(self.tree).as_posix()
        if git(self._repository, "ls-tree", "-d", self.commit, "--", name):
            raise _unreadable("it is a folder")
        return None

    def export_folder(self, path: Path) -> Path:
        """Write a folder of `tree` as a checkout would, and return where it is.

        It lacks the files that git cannot get. One that a link takes out of `tree` has none.
        """
        self._export_links()
        folder = real_path(path)
        if not folder.is_relative_to(self.tree):
            return self._index.with_name("nothing")
        for outer in self._submodule_folders.intersection([folder, *folder.parents]):
            with suppress(BadInput):
                return self._submodule(outer).export_folder(folder)
        files = [file for file in self._entries if file.is_relative_to(folder)]
        if files:
            self._fetch_in_one_go(folder)
        with suppress(BadInput):
            # A file whose object Git LFS cannot get stays a pointer, and does not stop the rest.
            self._export_paths(files, {"GIT_LFS_SKIP_DOWNLOAD_ERRORS": "1"})
        return folder

    def files_in(self, folder: Path) -> list[Path]:
        """Return the files that the commit has in a folder of `tree`, exported or not."""
        self._export_links()
        folder = real_path(folder)
        for outer in self._submodule_folders.intersection([folder, *folder.parents]):
            with suppress(BadInput):
                return self._submodule(outer).files_in(folder)
        return sorted(path for path in self._entries if path.parent == folder)

    def export_what_can_be(self) -> None:
        """Write every file, or as many as git gets to before it fails."""
        with suppress(BadInput):
            self.export()

    @cached_property
    def _entries(self) -> dict[Path, _Entry]:
        """Return what the commit holds, by its path in `tree`."""
        entries = {}
        for line in os.fsdecode(self._git("ls-files", "--stage", "-z")).split("\0")[:-1]:
            details, _, name = line.partition("\t")
            mode, hash, _ = details.split()
            entries[self.tree / name] = _Entry(mode, hash)
        return entries

    @cached_property
    def _submodule_folders(self) -> set[Path]:
        return {path for path, entry in self._entries.items() if entry.mode == SUBMODULE_MODE}

    def _export_submodules(self, *patterns: str) -> None:
        if self._git("ls-files", ".gitmodules"):
            for folder in self._submodule_folders:
                with suppress(BadInput):
                    self._submodule(folder).export(*patterns)

    def _export_links(self) -> None:
        if not self._has_links:
            self._export_paths(
                [path for path, entry in self._entries.items() if entry.mode == _LINK]
            )
            self._has_links = True

    def _fetch_in_one_go(self, folder: Path) -> None:
        """Have a partial clone fetch a folder's files. An export would ask for them one by one."""
        settings = r"^remote\..*\.promisor$|^extensions\.partialclone$"
        if git(self._repository, "config", "--get-regexp", settings):
            nothing = git_or_refuse(self._repository, "hash-object", "-t", "tree", "--stdin")
            name = f":(literal){folder.relative_to(self.tree).as_posix()}"
            trees = (nothing.decode().strip(), self.commit)
            git(self._repository, "diff-tree", "-r", "--shortstat", *trees, "--", name)

    def _export_paths(self, paths: list[Path], env: Mapping[str, str] | None = None) -> None:
        names = [os.fsencode(path.relative_to(self.tree).as_posix()) for path in paths]
        if names:
            listing = b"\0".join(names) + b"\0"
            self._git("checkout-index", "-f", "-z", "--stdin", input=listing, env=env)

    def _submodule(self, folder: Path) -> "CommitCopy":
        """Return a copy of the commit that a submodule was at, which its checkout must have."""
        if folder not in self._submodules:
            checkout = self._repository / folder.relative_to(self.tree)
            commit = self._entries[folder].hash
            if not is_checked_out(checkout):
                raise _unreadable("it is in a submodule that is not checked out")
            if commit_of(checkout, commit) is None:
                raise _unreadable(f"it is in a submodule whose commit {commit[:12]} is not fetched")
            self._submodules[folder] = CommitCopy(checkout, commit, folder)
        return self._submodules[folder]

    def _git(
        self, *arguments: str, input: bytes = b"", env: Mapping[str, str] | None = None
    ) -> bytes:
        """Run git with its own index and tree, where a changed .gitattributes has no say."""
        env = {**(env or {}), "GIT_INDEX_FILE": str(self._index)}
        options = ("-c", "core.sparseCheckout=false", f"--work-tree={self.tree}")
        return git_or_refuse(self._repository, *options, *arguments, input=input, env=env)


def _unreadable(problem: str) -> BadInput:
    return BadInput(Diagnostic(Code.GIT, problem, "commit the file itself"))


def _merge_base(repository: Path) -> str:
    for branch in _DEFAULT_BRANCHES:
        commit = git(repository, "merge-base", "HEAD", branch)
        if commit:
            return commit.decode().strip()
    raise BadInput(Diagnostic(Code.GIT, "found no default branch", _REF_HINT))


def _named_commit(repository: Path, ref: str) -> str:
    # A fresh clone has every branch but one only as the remote's.
    commit = commit_of(repository, ref) or commit_of(repository, f"refs/remotes/origin/{ref}")
    if commit is not None:
        return commit
    meant = closest(ref, _ref_names(repository))
    hint = f"did you mean `{meant}`? Otherwise {_REF_HINT}" if meant else _REF_HINT
    raise BadInput(Diagnostic(Code.GIT, f"`{ref}` is not a commit here", hint))


def _ref_names(repository: Path) -> list[str]:
    names = git(repository, "for-each-ref", "--format=%(refname:short)") or b""
    return ["HEAD", *os.fsdecode(names).split()]
