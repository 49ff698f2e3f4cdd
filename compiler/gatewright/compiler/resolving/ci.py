"""The resolving of what the generated workflows install and use."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.plan import Ci, Target
from gatewright.compiler.plan.source import NAME_A_SOURCE, GatewrightSource
from gatewright.compiler.problems import Place
from gatewright.compiler.repository.paths import Paths, relative_path
from gatewright.compiler.resolving.dependencies import NamedInstalls, installable_path
from gatewright.compiler.resolving.install_warnings import install_warnings
from gatewright.compiler.resolving.installs import resolve_installs
from gatewright.compiler.resolving.lock_files import LockFinder
from gatewright.spec.ci import PINS, CiSettings
from gatewright.spec.diagnostics import Code
from gatewright.spec.project import ProjectManifest

_URL = re.compile(r"(?:git\+(?:https?|ssh|file)|https?|file)://[^\s\"'`$;]+")
# Gatewright as a package index would name it, such as `gatewright==1.0`.
_REQUIREMENT = re.compile(r"(?i)gatewright\s*($|[\[<>=!~@])")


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
        from gatewright.compiler.resolving.ci_checks import check_ci_settings

        place = project.place / "ci"
        paths = replace(project.paths, named=named_files)
        check_ci_settings(settings, place, paths)
        for index, dependency in enumerate(settings.dependencies):
            named.add(dependency, place / "dependencies" / index, paths)
        if settings.gatewright:
            source_place = place / "gatewright"
            source = _resolve_source(settings.gatewright, source_place, paths)
    installs = resolve_installs(targets, named, root, finder)
    ci = Ci(
        settings=settings,
        gatewright=GatewrightSource(root, repository, source, source_place, settings),
        installs=installs.all,
        environment=installs.environment,
        named_environments=installs.named_environments,
        pins=PINS | settings.actions,
        sources=frozenset(named_files),
        install_warnings=tuple(install_warnings(installs, settings, root, finder)),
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
        hint = f"Gatewright is on no package index; {NAME_A_SOURCE}"
        paths.problems.error(Code.BAD_SOURCE, place, message, hint)
        return None
    path = installable_path(written, place, paths)
    return relative_path(path, paths.folder) if path else None
