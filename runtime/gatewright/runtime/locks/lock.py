"""What a lock file installs, in a form that is the same for every tool.

Baselines store the versions and the fingerprint, so how both are spelled is a stored format.
No URL gets into either as text, since it may hold a credential.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from gatewright.spec.fingerprint import fingerprint

# The origin of a package that is installed from a folder.
LOCAL = "local"

_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_COMMIT_CHARACTERS = 12
_DIGEST_CHARACTERS = 8
_SCHEME_AND_HOST = re.compile(r"^[\w+.-]+://(.*@(?=[^/]*\.[^/]*/))?[^/]*")


class Package(NamedTuple):
    """One version of a package in a lock."""

    name: str
    # A range where a requirements file pins none, and empty where only the origin tells.
    version: str
    # For one that is not from a registry: its commit, a digest of its archive, or `local`.
    origin: str = ""
    # Whether some environments do without it, as under a marker.
    is_conditional: bool = False

    @property
    def is_exact(self) -> bool:
        """Return whether it has one version, and not a range of them."""
        return self.version[:1].isdigit()

    def __str__(self) -> str:
        if self.version and self.origin:
            return f"{self.version} ({self.origin})"
        return self.version or self.origin or "*"


class LockContent(NamedTuple):
    """What a reader finds in a file."""

    packages: tuple[Package, ...]
    # All else that decides what is installed, such as markers. Only its fingerprint is stored.
    details: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Lock:
    """A lock file that has been read."""

    # The file itself, and then the lists and archives that it names, which may be absent.
    files: tuple[Path, ...]
    fingerprint: str
    # None if it cannot be parsed. The fingerprint is then that of its bytes.
    packages: tuple[Package, ...] | None

    @classmethod
    def of(cls, files: tuple[Path, ...], content: LockContent) -> "Lock":
        """Return the lock with this content, whose order does not count."""
        installed = {f"{package.name} {package}" for package in content.packages}
        form = [sorted(installed), sorted(content.details)]
        return cls(files, fingerprint(form), content.packages)

    @cached_property
    def versions(self) -> dict[str, str]:
        """Return the versions of each package as one text, by its name."""
        by_name = defaultdict(set)
        for package in self.packages or ():
            by_name[package.name].add(str(package))
        return {name: ", ".join(sorted(by_name[name])) for name in sorted(by_name)}


def git_origin(ref: str) -> str:
    """Return the origin of a package at a commit, a tag or a branch."""
    return f"git {ref[:_COMMIT_CHARACTERS] if _COMMIT.fullmatch(ref) else ref}".strip()


def archive_origin(location: str, checksum: str | None = None) -> str:
    """Return the origin of an archive, by its checksum or else by its path on any host."""
    return f"archive {fingerprint(checksum or url_path(location))[:_DIGEST_CHARACTERS]}"


def url_path(url: str) -> str:
    """Return a URL without its scheme, credentials, host, query and fragment."""
    path = _SCHEME_AND_HOST.sub("", url)
    return unquote(re.split(r"[?#]", path)[0])
