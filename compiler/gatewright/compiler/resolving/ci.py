"""Resolve what the workflows install and use."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.plan import Ci
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.origin import running_source
from gatewright.compiler.repository.paths import Paths, real_path, relative_path
from gatewright.compiler.resolving.ci_checks import check_settings
from gatewright.spec.ci import PINS, CiSettings
from gatewright.spec.diagnostics import Code
from gatewright.spec.project import ProjectManifest

_URL = re.compile(r"(?:git\+(?:https?|ssh|file)|https?|file)://[^\s\"'`$;]+")
_INCLUDED = re.compile(r"^\s*(?:--(?:requirement|constraint)[ =]|-[rc])\s*([^\s\0]+)", re.MULTILINE)
_NAME_A_SOURCE = (
    "set the Project's `ci.gatewright` to a `git+https://` URL, "
    "or to a wheel or checkout inside the repository"
)


def resolve_ci(project: Declared[ProjectManifest] | None, root: Path, repository: Path) -> Ci:
    settings = project.manifest.ci if project else CiSettings()
    source, dependencies, place, named = None, [], None, set[str]()
    if project:
        place, paths = project.place / "ci", replace(project.paths, named=named)
        check_settings(settings, place, paths)
        dependencies = list(_dependencies(settings.dependencies, place / "dependencies", paths))
        if settings.gatewright:
            source = _source(settings.gatewright, place / "gatewright", paths)

    advice = Problems()
    at = place / "gatewright" if place and settings.gatewright else None
    if not settings.gatewright:
        source = running_source(root, repository)
    if source is None:
        message = "CI cannot install Gatewright: no source is named, and this copy records none"
        advice.warning(Code.UNREACHABLE_SOURCE, at, message, _NAME_A_SOURCE)
    elif reason := _why_unreachable(source):
        message = f"CI cannot reach `{source}`: {reason}"
        advice.warning(Code.UNREACHABLE_SOURCE, at, message, _NAME_A_SOURCE)
    pins = PINS | settings.actions
    return Ci(settings, source, tuple(dependencies), pins, frozenset(named), advice.finish())


def _source(written: str, place: Place, paths: Paths) -> str | None:
    if _URL.fullmatch(written):
        return written
    if Path(written).is_absolute():
        return Path(written).as_uri()
    is_name = re.match(r"(?i)gatewright\s*($|[\[<>=!~@])", written)
    if "://" in written or (is_name and not (paths.folder / written).is_dir()):
        message = "this is not a URL or path to install Gatewright from"
        hint = f"Gatewright is on no package index; {_NAME_A_SOURCE}"
        paths.problems.error(Code.BAD_SOURCE, place, message, hint)
        return None
    path = _installable(written, place, paths)
    return relative_path(path, paths.folder) if path else None


def _why_unreachable(source: str) -> str | None:
    if source.startswith("."):
        return None
    url = urlsplit(source.replace("[", "").replace("]", ""))
    if url.scheme.endswith("file") or re.match(r"localhost|127\.|::1", url.netloc):
        return "it is on this machine only"
    return "a runner has no SSH key" if url.scheme.endswith("ssh") else None


def _installable(written: str, place: Place, paths: Paths) -> Path | None:
    if "${{" in written:
        hint = "write a plain path"
        paths.problems.error(Code.BAD_VALUE, place, "GitHub would evaluate `${{` here", hint)
        return None
    return paths.existing(written, place, folders=True)


def _name_included(requirements: Path, paths: Paths) -> None:
    """So that `watch` and CODEOWNERS know of the files that this one pulls in."""
    for written in _INCLUDED.findall(requirements.read_text("utf-8-sig", "replace")):
        file = real_path(requirements.parent / written)
        if os.path.isfile(file) and file.is_relative_to(paths.repository):
            name = file.relative_to(paths.repository).as_posix()
            if name not in paths.named:
                paths.named.add(name)
                _name_included(file, paths)


def _dependencies(written: list[str], place: Place, paths: Paths) -> Iterator[str]:
    for index, each in enumerate(written):
        if path := _installable(each, place / index, paths):
            if path.is_dir():
                yield "--editable"
            elif not path.name.endswith((".whl", ".tar.gz")):
                yield "--requirements"
                _name_included(path, paths)
            yield relative_path(path, paths.folder)
