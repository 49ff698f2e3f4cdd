"""Read the packages in the lines of requirements files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from gatewright.runtime.locks.lock import (
    LOCAL,
    LockContent,
    Package,
    archive_origin,
    git_origin,
    url_path,
)

_EDITABLE = re.compile(r"^(-e|--editable)[ \t=]*")
# These say where packages come from and how they are checked, and not which they are.
_SOURCE_OPTION = re.compile(
    r"-[if]|--(index-url|extra-index-url|no-index|find-links|trusted-host|require-hashes)"
)
_OPTIONS_OF_A_LINE = re.compile(r"\s+--(hash|config-settings|global-option|install-option)\b.*")
_URL = re.compile(r"[\w+.-]+://")
_ARCHIVE = re.compile(
    r"(?P<name>[\w.-]+?)(-(?P<version>\d[\w.!+]*?)(-[\w.-]+)?)?\.(whl|zip|tgz|tar\.(gz|bz2|xz))"
)
_LOCAL_ARCHIVE = re.compile(r"(?:^|@ *)(?:file:)?([^:@;\[]+\.(?:whl|tar\.gz))")
_PATH = re.compile(r"\.|file:|[^\s;@\[]*[/\\]")


class Line(NamedTuple):
    """A whole line of a requirements file, without its comment."""

    text: str
    # Whether it only limits the version of a package that something else asks for.
    is_constraint: bool = False
    # That of the archive which it names, if the repository holds that.
    checksum: str | None = None


def archive_in(line: str, folder: Path) -> Path | None:
    """Return the archive that a line names by its path from where the install runs, if any."""
    match = _LOCAL_ARCHIVE.search(line)
    return Path(os.path.normpath(folder / match[1])) if match else None


def read_requirements(lines: tuple[Line, ...]) -> LockContent:
    """Return the packages that the lines ask for. Raise ValueError for a line that pip refuses."""
    packages = []
    details = set()
    for line in lines:
        text = _OPTIONS_OF_A_LINE.sub("", _EDITABLE.sub("", line.text))
        if text.startswith("-"):
            if not _SOURCE_OPTION.match(text):
                details.add(" ".join(text.split()))
            continue
        requirement = _parse_requirement(text)
        package = _package_of(requirement, line.checksum)
        is_conditional = line.is_constraint or requirement.marker is not None
        packages.append(package._replace(is_conditional=is_conditional))
        details.update(_details_of(requirement, package))
    return LockContent(_without_settled_ranges(packages), frozenset(details))


def _parse_requirement(text: str) -> Requirement:
    """Parse a line, which unlike a standard requirement may be a bare URL or path."""
    location, *marker = re.split(r"\s*;\s+|\s+;", text, maxsplit=1)
    is_location = _URL.match(text) or _PATH.match(text) or _ARCHIVE.fullmatch(location)
    if not is_location:
        try:
            return Requirement(text)
        except InvalidRequirement:
            # Pip takes a space in the path of `name @ path`, and no space before its marker.
            if "@" not in location:
                raise
        name, _, location = location.partition("@")
    else:
        extras = re.search(r"\[[\w, .-]*\]$", location)
        location = location[: extras.start()] if extras else location
        name = _name_at(location) + (extras[0] if extras else "")
    requirement = Requirement(" ; ".join([name, *marker]))
    requirement.url = location.strip()
    return requirement


def _name_at(location: str) -> str:
    """Return the name of the package at a URL or path, as far as that tells."""
    egg = re.search(r"[#&]egg=([\w.-]+)", location)
    if egg:
        return egg[1]
    path = url_path(location)
    if location.startswith("git+"):
        path = path.partition("@")[0].removesuffix(".git")
    file_name = _file_name(path)
    archive = _ARCHIVE.fullmatch(file_name)
    if archive:
        file_name = archive["name"]
    elif _URL.match(location) and not location.startswith(("git+", "file:")):
        return "unnamed"
    return re.sub(r"[^A-Za-z0-9]+", "-", file_name).strip("-") or "project"


def _file_name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def _package_of(requirement: Requirement, checksum: str | None) -> Package:
    name = canonicalize_name(requirement.name)
    if not requirement.url:
        specifiers = ",".join(sorted(map(str, requirement.specifier)))
        pin = re.fullmatch(r"===?(\d[^,*]*)", specifiers)
        return Package(name, pin[1] if pin else specifiers)

    path = url_path(requirement.url)
    if requirement.url.startswith("git+"):
        return Package(name, "", git_origin(path.rpartition("@")[2] if "@" in path else ""))
    archive = _ARCHIVE.fullmatch(_file_name(path))
    if archive:
        return Package(name, archive["version"] or "", archive_origin(path, checksum))
    is_remote = _URL.match(requirement.url) and not requirement.url.startswith("file:")
    return Package(name, "", archive_origin(path) if is_remote else LOCAL)


def _details_of(requirement: Requirement, package: Package) -> Iterator[str]:
    """Yield what else a line says about what is installed."""
    for extra in requirement.extras:
        yield f"{package.name}[{canonicalize_name(extra)}]"
    if requirement.marker:
        yield f"{package.name} {package}; {requirement.marker}"
    if requirement.url:
        # A fork has the same branches, and a repository may hold several packages.
        folder = re.search(r"subdirectory=([^&]+)", requirement.url)
        path = url_path(requirement.url).removeprefix("./")
        yield f"{package.name} @ {path} {folder[1] if folder else ''}"


def _without_settled_ranges(packages: list[Package]) -> tuple[Package, ...]:
    """Leave out each range for a package that another line pins."""
    pinned = {package.name for package in packages if package.is_exact}
    wanted = {package.name for package in packages if not package.is_conditional}
    kept = []
    for package in packages:
        if package.is_exact or package.origin or package.name not in pinned:
            kept.append(package._replace(is_conditional=package.name not in wanted))
    return tuple(kept)
