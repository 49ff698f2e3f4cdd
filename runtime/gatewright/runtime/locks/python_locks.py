"""Read `uv.lock`, `poetry.lock` and `pylock.toml`."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any

from packaging.utils import canonicalize_name

from gatewright.runtime.locks.lock import (
    LOCAL,
    LockContent,
    Package,
    archive_origin,
    git_origin,
)

# Most of a lock is the lists of each package's files, which are slow to parse. One of each stays.
_LIST_OF_FILES = re.compile(
    r"\n( +\{ ?(?:url|path|file) = .*\},\n)(?: +\{ ?(?:url|path|file) = .*\},\n)+"
)


def read_uv_lock(text: str) -> LockContent:
    """Return the packages of a `uv.lock`, without the project and the members of its workspace."""
    document = _parse(text)
    if "version" not in document:
        raise ValueError("it has no format version")
    entries = document.get("package", [])
    members = set(document.get("manifest", {}).get("members", []))
    unconditional = {edge["name"] for edge in _uv_edges(entries) if "marker" not in edge}

    packages = []
    for entry in entries:
        name = entry["name"]
        source = entry["source"]
        if name in members or "." in (source.get("virtual"), source.get("editable")):
            continue
        version = str(entry.get("version", ""))
        origin = _uv_origin(entry)
        is_conditional = name not in unconditional
        packages.append(Package(canonicalize_name(name), version, origin, is_conditional))
    return LockContent(tuple(packages))


def read_poetry_lock(text: str) -> LockContent:
    """Return the packages of a `poetry.lock`."""
    document = _parse(text)
    if "metadata" not in document:
        raise ValueError("it has no metadata")
    packages = []
    for entry in document.get("package", []):
        name = canonicalize_name(entry["name"])
        is_conditional = bool(entry.get("markers") or entry.get("optional"))
        packages.append(Package(name, str(entry["version"]), _poetry_origin(entry), is_conditional))
    return LockContent(tuple(packages))


def read_pylock(text: str) -> LockContent:
    """Return the packages of a `pylock.toml`, without the project."""
    packages = []
    for entry in tomllib.loads(text)["packages"]:
        if entry.get("directory", {}).get("path") != ".":
            name = canonicalize_name(entry["name"])
            version = str(entry.get("version", ""))
            packages.append(Package(name, version, _pylock_origin(entry), "marker" in entry))
    return LockContent(tuple(packages))


def _parse(text: str) -> dict[str, Any]:
    return tomllib.loads(_LIST_OF_FILES.sub(r"\n\1", text))


def _uv_edges(entries: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Yield every dependency of every package, those of extras and groups included."""
    for entry in entries:
        yield from entry.get("dependencies", [])
        for key in ("optional-dependencies", "dev-dependencies"):
            for edges in entry.get(key, {}).values():
                yield from edges


def _uv_origin(entry: dict[str, Any]) -> str:
    source = entry["source"]
    if "registry" in source:
        return ""
    if "git" in source:
        return git_origin(source["git"].rpartition("#")[2] if "#" in source["git"] else "")
    location = source.get("url") or source.get("path")
    if not location:
        return LOCAL
    archives = entry.get("wheels") or [entry.get("sdist", {})]
    return archive_origin(location, archives[0].get("hash", ""))


def _poetry_origin(entry: dict[str, Any]) -> str:
    source = entry.get("source", {})
    kind = source.get("type")
    if kind == "git":
        return git_origin(source.get("resolved_reference") or source["reference"])
    if kind in ("url", "file"):
        archives = entry.get("files") or [{}]
        return archive_origin(source["url"], archives[0].get("hash", ""))
    return LOCAL if kind == "directory" else ""


def _pylock_origin(entry: dict[str, Any]) -> str:
    if "vcs" in entry:
        return git_origin(entry["vcs"]["commit-id"])
    if "archive" in entry:
        archive = entry["archive"]
        return archive_origin(
            archive.get("url") or archive["path"], archive["hashes"].get("sha256")
        )
    return LOCAL if "directory" in entry else ""
