"""Let a copy of the repository use the checkout's Node packages, and still run its own code."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from gatewright.compiler.repository.paths import ENVIRONMENT_SIGNS

NODE_MODULES = "node_modules"


def folders_of(tree: Path) -> Iterator[Path]:
    """Yield the folders of a tree that may have a `node_modules`. Links are not followed."""
    for folder, subfolders, files in os.walk(tree):
        is_environment = not ENVIRONMENT_SIGNS.isdisjoint([*files, *subfolders])
        subfolders[:] = [name for name in subfolders if name not in (NODE_MODULES, ".git")]
        if is_environment and folder != str(tree):
            subfolders.clear()
        else:
            yield Path(folder)


def share_node_modules(source: Path, destination: Path, left_out: Collection[str] = ()) -> None:
    """Link each package of one `node_modules` that another lacks.

    A link to the whole folder would lead a workspace's packages to the checkout's code. Those are
    relative links, which lead to the copy's code when they are made again in the copy.
    """
    for name in _entries(source):
        entry = source / name
        twin = destination / name
        if name in left_out or os.path.lexists(twin):
            continue
        twin.parent.mkdir(parents=True, exist_ok=True)
        if entry.is_symlink():
            twin.symlink_to(entry.readlink())
        if not twin.exists():
            twin.unlink(missing_ok=True)
            twin.symlink_to(entry)


def _entries(node_modules: Path) -> Iterator[str]:
    """Yield the packages and programs, and first the hidden folder that pnpm's links lead to."""
    names = sorted(os.listdir(node_modules), key=lambda name: (name == ".bin", name))
    for name in names:
        is_group = (name.startswith("@") or name == ".bin") and (node_modules / name).is_dir()
        if is_group:
            yield from (f"{name}/{inner}" for inner in os.listdir(node_modules / name))
        else:
            yield name
