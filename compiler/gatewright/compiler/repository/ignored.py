"""Find out which files git ignores. They are private to a machine, and may hold secrets."""

import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.paths import real_path

# `git check-ignore` exits 1 if it ignores none of the paths.
_EXITS_WITH_AN_ANSWER = (0, 1)
# A copy of a repository has neither its index nor its `info/exclude`, so the original is asked.
_ORIGINALS_BY_COPY: dict[Path, Path] = {}


def note_copy(copy: Path, repository: Path) -> None:
    """Have the files of a copy count as ignored where the repository's own are."""
    _ORIGINALS_BY_COPY[real_path(copy)] = repository


def ignored_files(files: Iterable[Path], repository: Path) -> set[Path]:
    """Return those of the files that git ignores, or would if the folder were a repository.

    So that no link gets round that, a file also counts if it leads to one that is ignored or
    lies outside. A file need not exist.
    """
    original = _ORIGINALS_BY_COPY.get(real_path(repository), repository)
    top = real_path(original)
    places_by_file = {}
    for file in files:
        is_inside = file.is_relative_to(repository)
        places_by_file[file] = _places(top / file.relative_to(repository) if is_inside else file)
    places = {place for places in places_by_file.values() for place in places}
    inside = {place for place in places if place.is_relative_to(top)}
    ignored = (places - inside) | _ignored_places(inside, top)
    return {file for file, places in places_by_file.items() if places & ignored}


def ignored_paths(paths: Iterable[Path], repository: Path) -> set[Path]:
    """Return those of the paths that git keeps out of commits, wherever their links lead.

    This tells what other checkouts lack. To tell what may be private, ask `ignored_files`.
    """
    top = _ORIGINALS_BY_COPY.get(repository, repository)
    # Git refuses the whole question if a path lies outside, behind a link or in a submodule.
    inside = (path for path in paths if path.is_relative_to(repository))
    asked = {path: _as_git_sees(top / path.relative_to(repository), top) for path in inside}
    if not asked or not (top / ".git").exists():
        return set()
    ignored = set(_check_ignore(top, set(asked.values())) or ())
    return {path for path in asked if asked[path] in ignored}


def ignored_entries(tree: Path) -> set[Path]:
    """Return the files and whole folders that git ignores in a work tree, or would if it were one.

    It does not look into the trees that are nested in this one.
    """
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    if (tree / ".git").exists():
        names = git(tree, "--git-dir=.git", "--work-tree=.", *listing)
    else:
        with tempfile.TemporaryDirectory(prefix="gatewright-") as git_dir:
            git(Path(git_dir), "--git-dir=.", "init", "--bare", "--quiet", "--template=")
            names = git(tree, f"--git-dir={git_dir}", "--work-tree=.", *listing)
    return {tree / os.fsdecode(name) for name in (names or b"").split(b"\0") if name}


def _as_git_sees(path: Path, repository: Path) -> Path:
    """Return the link or the submodule that a path lies in, or else the path itself."""
    for folder in reversed(path.parents):
        is_within = repository in folder.parents
        if is_within and (folder.is_symlink() or os.path.exists(folder / ".git")):
            return folder
    return path


def _places(file: Path) -> set[Path]:
    """Return where a file really is, and where each link on the way to it is."""
    links = filter(os.path.islink, (file, *file.parents))
    return {real_path(file), *(real_path(link.parent) / link.name for link in links)}


def _ignored_places(places: Collection[Path], top: Path) -> set[Path]:
    """Ask each work tree about its own files, and the outer one about each nested tree."""
    places_by_tree: dict[Path, list[Path]] = defaultdict(list)
    for place in places:
        folders = place.parents[: len(place.parts) - len(top.parts) - 1]
        nested = [folder for folder in folders if os.path.exists(folder / ".git")]
        places_by_tree[nested[0] if nested else top].append(place)

    nested_trees = places_by_tree.keys() - {top}
    ignored_trees = _ignored_places(nested_trees, top) if nested_trees else set()
    ignored: set[Path] = set()
    for tree, own_places in places_by_tree.items():
        ignored.update(own_places if tree in ignored_trees else _ignored_in(tree, own_places))
    return ignored


def _ignored_in(tree: Path, places: list[Path]) -> list[Path]:
    ignored = _check_ignore(tree, places) if (tree / ".git").exists() else None
    if ignored is not None:
        return ignored
    folders = {folder for place in places for folder in place.parents}
    if not any((folder / ".gitignore").exists() for folder in folders - set(tree.parents)):
        return []
    with tempfile.TemporaryDirectory(prefix="gatewright-") as git_dir:
        git(Path(git_dir), "init", "--bare", "--quiet", "--template=")
        ignored = _check_ignore(tree, places, f"--git-dir={git_dir}", "--work-tree=.")
    # Where git cannot say, any of them may be private.
    return places if ignored is None else ignored


def _check_ignore(tree: Path, places: Iterable[Path], *options: str) -> list[Path] | None:
    """Return the places that git ignores, or None if it fails."""
    # With `./`, a name that starts with a colon is no special pathspec.
    names = b"".join(b"./%s\0" % os.fsencode(place.relative_to(tree)) for place in places)
    command = ["git", *options, "check-ignore", "--stdin", "-z"]
    try:
        process = subprocess.run(command, cwd=tree, input=names, capture_output=True)
    except OSError:
        return None
    if process.returncode not in _EXITS_WITH_AN_ANSWER:
        return None
    return [tree / os.fsdecode(name) for name in process.stdout.split(b"\0") if name]
