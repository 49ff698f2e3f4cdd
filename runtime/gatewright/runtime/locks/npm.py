"""Read `package-lock.json` and `npm-shrinkwrap.json`, in the formats 1 to 3."""

import json
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from gatewright.runtime.locks.lock import LOCAL, LockContent, Package, archive_origin, git_origin

_FOLDER = "node_modules/"
_GIT_URL = re.compile(r"git[+:]|(github|gitlab|bitbucket):")
_VERSION = re.compile(r"v?\d+\.\d+[\w.+-]*")
_TARBALL_SUFFIXES = (".tgz", ".tar.gz", ".tar")


def read_npm_lock(text: str) -> LockContent:
    """Return the packages of an npm lock, without the project and its workspaces."""
    placed = _packages_by_folder(text)
    # Which version an import finds depends on where each lies.
    places = frozenset(f"{folder} {package}" for folder, package in placed.items())
    return LockContent(tuple(placed.values()), places)


def _packages_by_folder(text: str) -> dict[str, Package]:
    """Return the package that the lock puts into each folder."""
    document = json.loads(text)
    if "packages" in document:
        return dict(_listed_packages(document["packages"]))
    if "lockfileVersion" not in document and "dependencies" not in document:
        raise ValueError("it lists no packages")
    return dict(_nested_packages(document, ""))


def _listed_packages(entries: dict[str, Any]) -> Iterator[tuple[str, Package]]:
    """Yield the packages of the formats 2 and 3, which list them by their folders."""
    workspaces = entries.get("", {}).get("workspaces", [])
    if isinstance(workspaces, dict):
        workspaces = workspaces.get("packages", [])
    patterns = [pattern.removeprefix("./").rstrip("/") for pattern in workspaces]

    for folder, entry in entries.items():
        if _FOLDER not in folder:
            continue
        name = folder.rpartition(_FOLDER)[2]
        if not entry.get("link"):
            version = str(entry.get("version", ""))
            yield folder, Package(entry.get("name", name), version, _origin(entry))
            continue
        target = entry.get("resolved", "")
        if target and not any(fnmatchcase(target, pattern) for pattern in patterns):
            yield folder, Package(name, str(entries.get(target, {}).get("version", "")), LOCAL)


def _nested_packages(parent: dict[str, Any], prefix: str) -> Iterator[tuple[str, Package]]:
    """Yield the packages of format 1, where a `version` may also be a URL or an alias."""
    for name, entry in parent.get("dependencies", {}).items():
        folder = prefix + _FOLDER + name
        version = entry.get("version", "")
        if version.startswith("npm:"):
            name, _, version = version.removeprefix("npm:").rpartition("@")
        if _VERSION.fullmatch(version):
            yield folder, Package(name, version, _origin(entry))
        else:
            yield folder, Package(name, "", _origin(entry | {"resolved": version}))
        yield from _nested_packages(entry, f"{folder}/")


def _origin(entry: dict[str, Any]) -> str:
    resolved = entry.get("resolved") or ""
    if _GIT_URL.match(resolved):
        return git_origin(resolved.rpartition("#")[2] if "#" in resolved else "")
    if resolved.startswith("file:") and not resolved.endswith(_TARBALL_SUFFIXES):
        return LOCAL
    if not resolved or is_from_a_registry(resolved, str(entry.get("version", ""))):
        return ""
    return archive_origin(resolved, entry.get("integrity", ""))


def is_from_a_registry(url: str, version: str) -> bool:
    """Return whether a tarball's URL is a registry's, which names the version, on any mirror."""
    return not url.startswith("file:") and bool(_VERSION.fullmatch(version)) and version in url
