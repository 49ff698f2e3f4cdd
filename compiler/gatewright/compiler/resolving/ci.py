"""The resolving of what the generated workflows install and use."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.plan import Ci, Target
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.origin import running_source
from gatewright.compiler.repository.paths import Paths, relative_path
from gatewright.compiler.resolving.ci_checks import check_ci_settings
from gatewright.compiler.resolving.dependencies import NamedInstalls, installable_path
from gatewright.compiler.resolving.installs import resolve_installs
from gatewright.compiler.resolving.lock_files import LockFinder
from gatewright.spec.ci import PINS, CiSettings
from gatewright.spec.diagnostics import Code, Diagnostic
from gatewright.spec.project import ProjectManifest

_URL = re.compile(r"(?:git\+(?:https?|ssh|file)|https?|file)://[^\s\"'`$;]+")
# Gatewright as a package index would name it, such as `gatewright==1.0`.
_REQUIREMENT = re.compile(r"(?i)gatewright\s*($|[\[<>=!~@])")
_LOCAL_HOST = re.compile(r"localhost|127\.|::1")
_NAME_A_SOURCE = (
    "set the Project's `ci.gatewright` to a `git+https://` URL, "
    "or to a wheel or checkout inside the repository"
)


def resolve_ci(
    project: Declared[ProjectManifest] | None,
    targets: Mapping[str, Target],
    root: Path,
    repository: Path,
) -> tuple[Ci, dict[str, Target]]:
    """Return what CI installs, and the targets with the installs that each of them runs on."""
    settings = project.manifest.ci if project else CiSettings()
    finder = LockFinder(repository)
    named = NamedInstalls(root, finder, may_search=settings.find_locks)
    named_files: set[str] = set()
    source = None
    source_place = None
    if project:
        place = project.place / "ci"
        paths = replace(project.paths, named=named_files)
        check_ci_settings(settings, place, paths)
        for index, dependency in enumerate(settings.dependencies):
            named.add(dependency, place / "dependencies" / index, paths)
        if settings.gatewright:
            source_place = place / "gatewright"
            source = _resolve_source(settings.gatewright, source_place, paths)
    if not settings.gatewright:
        source = running_source(root, repository)
    installs = resolve_installs(targets, named, root, finder)
    pip_installs = [install for install in installs.all if install.tool == "pip"]
    ci = Ci(
        settings=settings,
        source=source,
        dependencies=tuple(word for install in pip_installs for word in install.arguments),
        installs=installs.all,
        environment=installs.environment,
        pins=PINS | settings.actions,
        sources=frozenset(named_files),
        warnings=_source_warnings(source, source_place),
    )
    return ci, installs.targets


def _resolve_source(written: str, place: Place, paths: Paths) -> str | None:
    if _URL.fullmatch(written):
        return written
    if Path(written).is_absolute():
        return Path(written).as_uri()
    is_requirement = _REQUIREMENT.match(written) and not (paths.folder / written).is_dir()
    if "://" in written or is_requirement:
        message = "this is not a URL or path to install Gatewright from"
        hint = f"Gatewright is on no package index; {_NAME_A_SOURCE}"
        paths.problems.error(Code.BAD_SOURCE, place, message, hint)
        return None
    path = installable_path(written, place, paths)
    return relative_path(path, paths.folder) if path else None


def _source_warnings(source: str | None, place: Place | None) -> tuple[Diagnostic, ...]:
    if source is None:
        message = "CI cannot install Gatewright: no source is named, and this copy records none"
    else:
        reason = _why_unreachable(source)
        if reason is None:
            return ()
        message = f"CI cannot reach `{source}`: {reason}"
    # Going through Problems masks any secret in the URL.
    problems = Problems()
    problems.warning(Code.UNREACHABLE_SOURCE, place, message, _NAME_A_SOURCE)
    return problems.finish()


def _why_unreachable(source: str) -> str | None:
    if source.startswith("."):
        return None
    # `urlsplit` raises on brackets that hold no IPv6 address.
    url = urlsplit(source.replace("[", "").replace("]", ""))
    if url.scheme.endswith("file") or _LOCAL_HOST.match(url.netloc):
        return "it is on this machine only"
    if url.scheme.endswith("ssh"):
        return "a runner has no SSH key"
    return None
