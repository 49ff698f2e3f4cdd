"""Choose the Python of another commit's environment: the current one, unless it pins another."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from gatewright.compiler.repository.paths import folders_upwards
from gatewright.compiler.repository.project_files import pyproject_setting, read_text
from gatewright.runtime.running.copies import NotBuilt
from gatewright.runtime.running.environments.installer import Installer

_PROBE = """
import json, os, platform, sys, sysconfig
base = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
sites = [sysconfig.get_path("purelib")] + [path for path in sys.path if path.endswith("-packages")]
print(json.dumps([base, platform.python_version(), sysconfig.get_platform(), sys.prefix, sites]))
"""
_PIN_FILE = ".python-version"
_PINNED_VERSION = re.compile(r"^[ \t]*[a-z@-]*(3\.\d+)", re.MULTILINE)
_MINOR_VERSIONS = range(10, 20)


class Python(NamedTuple):
    """What an interpreter says of itself."""

    # The program outside any virtual environment.
    base: str
    version: str
    platform: str
    # Its environment, and the folders that hold its packages.
    prefix: str
    site_packages: list[str]

    @property
    def minor_version(self) -> str:
        """Return its version as in `3.12`."""
        return self.version.rpartition(".")[0]


def ask_python(installer: Installer, command: list[str], folder: Path) -> Python:
    """Return what the Python that this command starts says of itself. Raises NotBuilt."""
    try:
        printed = installer.run([*command, "-I", "-c", _PROBE], folder)
        return Python(*json.loads(printed.strip().rpartition("\n")[2]))
    except (NotBuilt, ValueError):
        raise NotBuilt(f"`{command[0]}` does not start; make that environment again") from None


def choose_python(
    installer: Installer, current: Python, folder: Path, copy: Path, checkout: Path
) -> Python:
    """Return the Python for the project in a folder of a copy. Raises NotBuilt."""
    wanted = _required_versions(folder)
    pin = _pin(folder, copy)
    # A pin that this checkout shares has been obeyed, or overruled, by the current environment.
    if pin and pin != _pin(checkout / folder.relative_to(copy), checkout):
        wanted = SpecifierSet(f"=={pin}.*")
    if wanted.contains(current.version, prereleases=True):
        return current

    minors = [minor for minor in _MINOR_VERSIONS if wanted.contains(f"3.{minor}.99")]
    commands = [[f"python3.{minor}"] for minor in minors]
    # uv also knows the Pythons that are not on PATH, and fetches one if its settings allow that.
    commands.append(["uv", "run", "--no-project", "--python", str(wanted), "python"])
    for command in commands:
        with suppress(NotBuilt):
            python = ask_python(installer, command, folder)
            if wanted.contains(python.version, prereleases=True):
                return python
    raise NotBuilt(f"it needs Python `{wanted}`, which was not found; install that")


def _pin(start: Path, repository: Path) -> str | None:
    """Return the minor version in the nearest `.python-version` at or above a folder."""
    for folder in folders_upwards(start, repository):
        if (folder / _PIN_FILE).is_file():
            pin = _PINNED_VERSION.search(read_text(folder / _PIN_FILE))
            return pin[1] if pin else None
    return None


def _required_versions(folder: Path) -> SpecifierSet:
    """Return the versions that a project allows. Where that is not understood, its tool objects."""
    for_poetry = pyproject_setting(folder, "tool.poetry.dependencies.python")
    written = pyproject_setting(folder, "project.requires-python") or for_poetry or ""
    with suppress(TypeError, InvalidSpecifier):
        # Poetry has spellings of its own.
        written = re.sub(r"^\^", ">=", written)
        return SpecifierSet(re.sub(r"^~?(3\.\d+)(\.\*)?$", r"==\1.*", written))
    return SpecifierSet()
