"""Look into the submodules of a commit, which git's own commands show as one path each."""

import os
from pathlib import Path
from typing import Literal

from gatewright.compiler.repository.git import commit_of, git, git_or_refuse

FileChange = Literal["added", "removed", "edited"]

# The mode that git gives to the entry of a submodule.
SUBMODULE_MODE = "160000"
# By the letters of `git diff --name-status`. Any other is an edit.
_CHANGES: dict[str, FileChange] = {"A": "added", "D": "removed"}


def is_checked_out(folder: Path) -> bool:
    """Tell whether a folder is a work tree of its own, as a submodule is once it is fetched."""
    return not folder.is_symlink() and os.path.exists(folder / ".git")


def submodule_commits(repository: Path, commit: str) -> dict[str, str]:
    """Return the commit that each submodule of `commit` is at, by the submodule's path."""
    listing = git(repository, "ls-tree", "-r", "-z", commit) or b""
    commits = {}
    for line in os.fsdecode(listing).split("\0")[:-1]:
        details, _, path = line.partition("\t")
        mode, _, hash = details.split()
        if mode == SUBMODULE_MODE:
            commits[path] = hash
    return commits


def changed_files(repository: Path, commit: str) -> dict[str, FileChange]:
    """Return every path at which the working tree differs from a commit, in submodules too."""
    changes = _own_changes(repository, commit)
    submodules = [path for path in changes if is_checked_out(repository / path)]
    commits = submodule_commits(repository, commit) if submodules else {}
    for folder in submodules:
        if folder in commits:
            inner_changes = _changes_in_submodule(repository / folder, commits[folder])
            changes.update({f"{folder}/{path}": kind for path, kind in inner_changes.items()})
    return changes


def changed_modes(repository: Path, commit: str) -> set[str]:
    """Return the paths whose mode differs from a commit's, as after `chmod`."""
    raw = git(repository, "diff-index", "--raw", "--diff-filter=MT", "-z", commit, "--") or b""
    fields = os.fsdecode(raw).split("\0")
    paths = set()
    for details, path in zip(fields[::2], fields[1::2], strict=False):
        old_mode, new_mode, *_ = details.removeprefix(":").split()
        if old_mode != new_mode:
            paths.add(path)
    return paths


def _own_changes(repository: Path, commit: str) -> dict[str, FileChange]:
    # An `ignore` in .gitmodules must not hide that a submodule has moved.
    arguments = ("--name-status", "--no-renames", "--ignore-submodules=none", "-z", commit, "--")
    diff = git(repository, "diff", *arguments)
    if diff is None:
        # This one needs no file of the commit, but may also list files that were only touched.
        diff = git_or_refuse(repository, "diff-index", *arguments)
    untracked = git_or_refuse(repository, "ls-files", "-z", "--others", "--exclude-standard")

    changes: dict[str, FileChange] = {}
    for path in os.fsdecode(untracked).split("\0"):
        if path and "__pycache__" not in path:
            changes[path] = "added"
    fields = os.fsdecode(diff).split("\0")
    for status, path in zip(fields[::2], fields[1::2], strict=False):
        changes[path] = _CHANGES.get(status, "edited")
    return changes


def _changes_in_submodule(checkout: Path, commit: str) -> dict[str, FileChange]:
    if commit_of(checkout, commit):
        return changed_files(checkout, commit)
    # With nothing to compare them with, any of its files may have changed.
    files = git(checkout, "ls-files", "-z", "--recurse-submodules") or b""
    return dict.fromkeys(os.fsdecode(files).split("\0")[:-1], "edited")
