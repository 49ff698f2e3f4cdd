"""The metadata of the packages that are installed in some folders. None of their code is run."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.metadata import Distribution, distributions

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

_VERSIONS = re.compile(r"[<>=!~(@].*")
_EXTRA_IN_MARKER = re.compile(r'extra == "([^"]+)"')


def distributions_in(folders: Sequence[str]) -> dict[str, Distribution]:
    """Return the packages by their canonical names. Of two copies, Python takes the first."""
    packages: dict[str, Distribution] = {}
    for package in distributions(path=list(folders)):
        if package.name:
            packages.setdefault(canonicalize_name(package.name), package)
    return packages


def with_requirements(
    names: Iterable[str], folders: Sequence[str], left_out: Collection[str] = ()
) -> dict[str, Distribution]:
    """Return these packages and all that they require, as far as the folders have them."""
    packages = {}
    seen = set()
    # Each comes with one extra that is asked of it, or with none.
    pending: list[tuple[str, str]] = [(canonicalize_name(name), "") for name in names]
    while pending:
        name, extra = pending.pop()
        if (name, extra) in seen or name in left_out:
            continue
        seen.add((name, extra))
        package = next(iter(distributions(name=name, path=list(folders))), None)
        if package is not None:
            packages[name] = package
            pending += _required_by(package, extra)
    return packages


def parse_requirements(values: Iterable[object]) -> Iterator[Requirement]:
    """Yield those of the values that are requirements, without their versions.

    uv still installs old packages whose ranges, such as `>=1.*`, `packaging` refuses.
    """
    for value in values:
        package, semicolon, marker = str(value).partition(";")
        with suppress(InvalidRequirement):
            yield Requirement(_VERSIONS.sub("", package) + semicolon + marker)


def _required_by(package: Distribution, extra: str) -> Iterator[tuple[str, str]]:
    """Yield the name of each package that an extra adds, with each extra that is asked of it."""
    for requirement in parse_requirements(package.requires or ()):
        if extra in _extras_that_need(requirement):
            for asked in {"", *requirement.extras}:
                yield canonicalize_name(requirement.name), canonicalize_name(asked)


def _extras_that_need(requirement: Requirement) -> list[str]:
    """Return the extras in a marker, or else one empty name.

    The marker is not evaluated, since the package may run under another Python than this one.
    """
    extras = _EXTRA_IN_MARKER.findall(str(requirement.marker))
    return [canonicalize_name(extra) for extra in extras] or [""]
