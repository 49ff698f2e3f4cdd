"""The resolving of what the generated workflows install and use."""

import os
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.plan import Ci
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.origin import running_source
from gatewright.compiler.repository.paths import Paths, real_path, relative_path
from gatewright.compiler.resolving.ci_checks import check_ci_settings
from gatewright.spec.ci import PINS, CiSettings
from gatewright.spec.diagnostics import Code, Diagnostic
from gatewright.spec.project import ProjectManifest

_URL = re.compile(r"(?:git\+(?:https?|ssh|file)|https?|file)://[^\s\"'`$;]+")
# Gatewright as a package index would name it, such as `gatewright==1.0`.
_REQUIREMENT = re.compile(r"(?i)gatewright\s*($|[\[<>=!~@])")
_LOCAL_HOST = re.compile(r"localhost|127\.|::1")
# A line of a requirements file that pulls in another.
_INCLUDE = re.compile(r"^\s*(?:--(?:requirement|constraint)[ =]|-[rc])\s*([^\s\0]+)", re.MULTILINE)
_NAME_A_SOURCE = (
    "set the Project's `ci.gatewright` to a `git+https://` URL, "
    "or to a wheel or checkout inside the repository"
)


def resolve_ci(project: Declared[ProjectManifest] | None, root: Path, repository: Path) -> Ci:
    """Return what CI installs. Gatewright's source is by default that of the running copy."""
    settings = project.manifest.ci if project else CiSettings()
    dependencies = []
    named_files: set[str] = set()
    source = None
    source_place = None
    if project:
        place = project.place / "ci"
        paths = replace(project.paths, named=named_files)
        check_ci_settings(settings, place, paths)
        dependencies = _install_arguments(settings.dependencies, place / "dependencies", paths)
        if settings.gatewright:
            source_place = place / "gatewright"
            source = _resolve_source(settings.gatewright, source_place, paths)
    if not settings.gatewright:
        source = running_source(root, repository)
    return Ci(
        settings=settings,
        source=source,
        dependencies=tuple(dependencies),
        pins=PINS | settings.actions,
        sources=frozenset(named_files),
        warnings=_source_warnings(source, source_place),
    )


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
    path = _installable_path(written, place, paths)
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


def _install_arguments(dependencies: list[str], place: Place, paths: Paths) -> list[str]:
    """Return the arguments of `uv pip install` for the Project's `ci.dependencies`."""
    arguments = []
    for index, written in enumerate(dependencies):
        path = _installable_path(written, place / index, paths)
        if path is None:
            continue
        if path.is_dir():
            arguments.append("--editable")
        elif not path.name.endswith((".whl", ".tar.gz")):
            arguments.append("--requirements")
            _record_included_files(path, paths)
        arguments.append(relative_path(path, paths.folder))
    return arguments


def _installable_path(written: str, place: Place, paths: Paths) -> Path | None:
    if "${{" in written:
        hint = "write a plain path"
        paths.problems.error(Code.BAD_VALUE, place, "GitHub would evaluate `${{` here", hint)
        return None
    return paths.existing(written, place, folders=True)


def _record_included_files(requirements: Path, paths: Paths) -> None:
    """Record the files that a requirements file pulls in, so `watch` and CODEOWNERS know them."""
    text = requirements.read_text(encoding="utf-8-sig", errors="replace")
    for written in _INCLUDE.findall(text):
        file = real_path(requirements.parent / written)
        if not (os.path.isfile(file) and file.is_relative_to(paths.repository)):
            continue
        name = file.relative_to(paths.repository).as_posix()
        if name not in paths.named:
            paths.named.add(name)
            _record_included_files(file, paths)
