"""Fit an install's command to this machine, and to how the current environment was filled."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from gatewright.compiler.plan import Install
from gatewright.compiler.repository.distributions import parse_requirements
from gatewright.compiler.repository.project_files import read_pyproject, read_text

_NAMES_AN_INDEX = re.compile(r"(?i)index|find.links|offline")
_SETTINGS_FILES = {
    "uv": ("$UV_CONFIG_FILE", "$XDG_CONFIG_HOME/uv/uv.toml", "~/.config/uv/uv.toml", "uv.toml"),
    "pip": (
        "$PIP_CONFIG_FILE",
        "$XDG_CONFIG_HOME/pip/pip.conf",
        "~/.config/pip/pip.conf",
        "~/.pip/pip.conf",
        "~/Library/Application Support/pip/pip.conf",
        "/etc/pip.conf",
    ),
}


class _SignsOfUse(NamedTuple):
    """The signs that a user installs with one tool, the strongest first."""

    has_index_variables: bool
    has_index_in_a_file: bool
    packages_installed: int


def prefers_pip(folder: Path, installed: Sequence[Distribution]) -> bool:
    """Return whether this user installs requirements files with pip, and not with uv.

    Neither tool reads the other's index settings, so the wrong one would ask the public index.
    """
    return _signs_of_use("pip", folder, installed) > _signs_of_use("uv", folder, installed)


def command_as_locked(install: Install) -> list[str]:
    """Return the install's command, with uv told to take its lock as it is.

    To check a lock, uv resolves it again, which fails on a machine with another default index.
    """
    return ["--frozen" if word == "--locked" else word for word in install.command]


def pip_arguments(install: Install) -> list[str]:
    """Return the arguments of `uv pip install` as pip spells them."""
    words = "\0".join(install.arguments)
    # Pip takes a project's dependencies only together with the project.
    words = re.sub(r"--requirements\0([^\0]*)pyproject\.toml", r"\1.", words)
    return ["--requirement" if word == "--requirements" else word for word in words.split("\0")]


def options_in_use(install: Install, installed: set[str]) -> list[str]:
    """Return the options for those extras and groups of a lock that the user has installed."""
    if install.tool not in ("uv", "poetry"):
        return []
    pyproject = read_pyproject(install.folder)
    options = []
    # The tool itself says what is wrong with a project file of another shape.
    with suppress(AttributeError, TypeError):
        if pyproject.get("tool", {}).get("uv", {}).get("conflicts"):
            return []
        for option, requirements in _optional_packages(pyproject, install.tool):
            names = _unconditional_names(requirements)
            if names and names <= installed and option not in install.arguments:
                options.append(option)
    return options


def _optional_packages(pyproject: dict[str, Any], tool: str) -> Iterator[tuple[str, list[object]]]:
    """Yield the option of each extra and group that is not installed anyway, with its packages."""
    extras = pyproject.get("project", {}).get("optional-dependencies", {})
    groups = pyproject.get("dependency-groups", {})
    if tool == "uv":
        yield from ((f"--extra={name}", extras[name]) for name in extras)
        yield from ((f"--group={name}", groups[name]) for name in groups if name != "dev")
        return
    poetry = pyproject.get("tool", {}).get("poetry", {})
    for name, requirements in (poetry.get("extras", {}) | extras).items():
        yield f"--extras={name}", requirements
    for name, group in poetry.get("group", {}).items():
        if group.get("optional"):
            yield f"--with={name}", [*group.get("dependencies", {}), *groups.get(name, ())]


def _unconditional_names(listed: list[object]) -> set[str]:
    requirements = parse_requirements(listed)
    return {canonicalize_name(each.name) for each in requirements if each.marker is None}


def _signs_of_use(tool: str, folder: Path, installed: Sequence[Distribution]) -> _SignsOfUse:
    variables = [name for name in os.environ if name.startswith(f"{tool.upper()}_")]
    files = [
        folder / os.path.expanduser(os.path.expandvars(each)) for each in _SETTINGS_FILES[tool]
    ]
    texts = [read_text(file) for file in files]
    installers = [(each.read_text("INSTALLER") or "").strip() for each in installed]
    return _SignsOfUse(
        has_index_variables=any(map(_NAMES_AN_INDEX.search, variables)),
        has_index_in_a_file=any(map(_NAMES_AN_INDEX.search, texts)),
        packages_installed=installers.count(tool),
    )
