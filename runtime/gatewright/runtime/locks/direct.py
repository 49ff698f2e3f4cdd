"""Tell which packages a project asks for itself, so that reports can name those first."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name

from gatewright.compiler.plan import Install
from gatewright.compiler.repository.distributions import parse_requirements
from gatewright.compiler.repository.project_files import (
    PACKAGE_JSON,
    PYPROJECT,
    pyproject_setting,
    read_text,
)
from gatewright.runtime.locks.reading import MALFORMED

_NODE_GROUPS = ("dependencies", "optionalDependencies")


def direct_packages(install: Install, imported_modules: Iterable[str]) -> set[str]:
    """Return the names of the packages that the project files list, or that the code imports."""
    names: set[str] = set()
    for file in install.project_files:
        with suppress(*MALFORMED):
            if file.name == PACKAGE_JSON:
                document = json.loads(read_text(file))
                names.update(name for group in _NODE_GROUPS for name in document.get(group, ()))
            elif file.name == PYPROJECT:
                names.update(map(canonicalize_name, _listed_in_pyproject(file.parent)))
    if install.language == "python":
        for module in imported_modules:
            parts = module.split(".")
            # `google.adk` comes from `google-adk`.
            names.update(canonicalize_name("-".join(parts[:count])) for count in (1, 2))
    return names


def _listed_in_pyproject(folder: Path) -> Iterator[str]:
    for requirement in parse_requirements(pyproject_setting(folder, "project.dependencies") or ()):
        yield requirement.name
    yield from pyproject_setting(folder, "tool.poetry.dependencies") or ()
