"""The packages that a fixture says it needs."""

import json
import re
import tomllib
from contextlib import suppress

from gatewright.runtime.workspaces.checking.agent_work import AgentWork

_LIST_OF_PACKAGES = re.compile(r"requirements[\w.-]*\.txt|pyproject\.toml|package\.json")
_NAME = re.compile(r"(?m)^[\w@][\w./-]*")


def lists_packages(path: str) -> bool:
    """Return whether a file at this path says which packages are to be installed."""
    return _LIST_OF_PACKAGES.fullmatch(path) is not None


def declared_packages(work: AgentWork) -> set[str]:
    """Return the names that were listed before the agent began, in lower case and with hyphens."""
    requirements: list[str] = []
    for path in filter(lists_packages, work.snapshot.paths):
        # To mend such a file may be the task.
        with suppress(ValueError, TypeError, AttributeError):
            requirements += map(str, _requirements_in(path, work.text_before(path) or ""))
    return set(_NAME.findall("\n".join(requirements).replace("_", "-").lower()))


def _requirements_in(path: str, text: str) -> list[object]:
    if path == "package.json":
        package = json.loads(text)
        return [*package.get("dependencies", []), *package.get("devDependencies", [])]
    if path != "pyproject.toml":
        return [text]
    settings = tomllib.loads(text)
    project = settings.get("project", {})
    groups = [
        project.get("dependencies", []),
        *project.get("optional-dependencies", {}).values(),
        *settings.get("dependency-groups", {}).values(),
    ]
    return [requirement for group in groups for requirement in group]
