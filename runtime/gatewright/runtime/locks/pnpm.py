"""Read `pnpm-lock.yaml`, in the formats 6 and 9.

A YAML parser takes seconds over a large lock. Pnpm writes plain nested mappings, so this reads
the few keys that count by their indentation.
"""

import re
from collections.abc import Iterator

from gatewright.runtime.locks.lock import LOCAL, LockContent, Package, archive_origin, git_origin
from gatewright.runtime.locks.npm import is_from_a_registry

_COMMENT = re.compile(r"(?m)^[ \t]*#.*\n| +# .*")
_GROUPS = ("dependencies", "devDependencies", "optionalDependencies")
# Format 6 starts a key with a slash, and both may end it with the versions of peers.
_KEY = re.compile(r"/?(?P<name>(@[^/@]+/)?[^/@:]+)@(?P<version>[^(]+)(\(.*)?")
_KEY_OF_FORMAT_5 = re.compile(r"/(?P<name>(@[^/]+/)?[^/]+)/(?P<version>\d[^_/]*)(_.*)?")
_VERSION = re.compile(r"\d+\.\d+[\w.+-]*")
_FIELD = re.compile(
    r"""(?:^|(?<=[\s{,]))(name|version|commit|directory|tarball|integrity):\s+['"]?([^\s,}'"]+)"""
)
_GIT_HOST_TARBALL = re.compile(r"https://codeload\.github\.com/.+/([0-9a-f]{40})")
_PATCH = re.compile(r"patch_hash=(\w+)")


def read_pnpm_lock(text: str) -> LockContent:
    """Return the packages of a pnpm lock, without the projects of its workspace."""
    sections = list(_entries(_COMMENT.sub("", text)))
    if not any(key == "lockfileVersion" for key, _ in sections):
        raise ValueError("it has no format version")
    packages = []
    details = set(_PATCH.findall(text))
    for key, body in sections:
        if key == "packages":
            packages += [_package(*entry) for entry in _entries(body)]
        elif key == "importers":
            for folder, groups in _entries(body):
                for group, dependencies in _entries(groups):
                    details.update(_direct_versions(folder, group, dependencies))
        else:
            # Format 6 lists a lone project's dependencies at the top.
            details.update(_direct_versions(".", key, body))
    return LockContent(tuple(packages), frozenset(details))


def _entries(mapping: str) -> Iterator[tuple[str, str]]:
    """Yield each key of a block mapping, with all the text up to the next."""
    first = re.search(r"(?m)^( *)\S", mapping)
    if first is None or mapping.strip() == "{}":
        return
    # YAML marks a key of more than 1,024 characters with a question mark.
    key = re.compile(rf"\n{first[1]}(?:\? (.+)\n *:|([^\s#].*?):)(?=\s)")
    pieces = key.split(f"\n{mapping}\n")
    for long_key, short_key, body in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        yield (long_key or short_key).strip("'\""), body


def _package(key: str, body: str) -> Package:
    # A dependency of the package may have the name of a field.
    own_text = re.split(r"\n +(?:peerD|optionalD|d)ependencies:", body)[0]
    fields = dict(_FIELD.findall(own_text))
    in_key = _KEY_OF_FORMAT_5.fullmatch(key) or _KEY.fullmatch(key)
    name = fields.get("name") or (in_key and in_key["name"])
    if not name:
        raise ValueError("a package has no name")
    version = fields.get("version") or (in_key["version"] if in_key else "")
    if not _VERSION.fullmatch(version):
        version = ""
    return Package(name, version, _origin(fields, version))


def _origin(fields: dict[str, str], version: str) -> str:
    if "commit" in fields:
        return git_origin(fields["commit"])
    if "directory" in fields:
        return LOCAL
    tarball = fields.get("tarball")
    if tarball is None or is_from_a_registry(tarball, version):
        return ""
    hosted = _GIT_HOST_TARBALL.fullmatch(tarball)
    if hosted:
        return git_origin(hosted[1])
    return archive_origin(tarball, fields.get("integrity", ""))


def _direct_versions(folder: str, group: str, dependencies: str) -> Iterator[str]:
    """Yield the version that a project gets of each dependency, since the lock may hold several."""
    if group not in _GROUPS:
        return
    for name, body in _entries(dependencies):
        version = dict(_FIELD.findall(body)).get("version", "")
        exact = _VERSION.fullmatch(version.partition("(")[0].rpartition("@")[2])
        yield f"{folder} {name} {exact[0] if exact else ''}"
