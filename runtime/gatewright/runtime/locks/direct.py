"""Tell which packages a project asks for itself, so that reports can name those first."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from gatewright.compiler.plan import Install
from gatewright.runtime.locks.lock import python_name
from gatewright.runtime.locks.reading import MALFORMED

_NODE_GROUPS = ("dependencies", "optionalDependencies")


def direct_packages(install: Install, imported_modules: Iterable[str]) -> set[str]:
    """Return the names of the packages that the project files list, or that the code imports."""
    names: set[str] = set()
    for file in install.project_files:
        with suppress(OSError, *MALFORMED):
            if file.name == "package.json":
                document = json.loads(file.read_bytes())
                names.update(name for group in _NODE_GROUPS for name in document.get(group, ()))
            elif file.name == "pyproject.toml":
                document = tomllib.loads(file.read_text("utf-8-sig"))
                names.update(map(python_name, _listed_in_pyproject(document)))
    if install.language == "python":
        for module in imported_modules:
            parts = module.split(".")
            # `google.adk` comes from `google-adk`.
            names.update(python_name("-".join(parts[:count])) for count in (1, 2))
    return names


def _listed_in_pyproject(document: dict[str, Any]) -> Iterator[str]:
    for requirement in document.get("project", {}).get("dependencies", ()):
        yield re.split(r"[^\w.-]", requirement.strip())[0]
    yield from document.get("tool", {}).get("poetry", {}).get("dependencies", ())
