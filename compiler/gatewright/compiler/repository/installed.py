"""What is installed for a Python interpreter, as its files show. The interpreter is never run."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from gatewright.compiler.repository.interpreter import OWN_INTERPRETER, Interpreter
from gatewright.compiler.repository.paths import real_path
from gatewright.compiler.repository.project_files import read_text

# Where installers put packages, below the prefix of an environment or of a system's Python.
_SITE_PATTERNS = (
    "lib*/python*/site-packages",
    "lib/pypy*/site-packages",
    "Lib/site-packages",
    "local/lib/python*/dist-packages",
    "lib/python*/dist-packages",
)
_IMPORT_LINE = re.compile(r"import[ \t]+(\w+)")


@dataclass(frozen=True)
class InstalledPackages:
    """The packages that one interpreter can import."""

    # Its import path, without the standard library.
    folders: tuple[Path, ...]
    # False if the environment does not exist, or if the interpreter may look in further folders.
    is_complete: bool
    # Whether the interpreter is the one that runs Gatewright.
    is_gatewrights: bool = False

    def has_module(self, name: str) -> bool:
        """Return whether a top-level module is there. Looking up such a name imports nothing."""
        if self.is_gatewrights and find_spec(name):
            return True
        if name in sys.stdlib_module_names or name == "gatewright":
            return True
        return any(_has_module(folder, name) for folder in self.folders)


def gatewright_packages() -> InstalledPackages:
    """Return the packages that are installed beside Gatewright."""
    folders = tuple(Path(entry) for entry in sys.path if entry)
    return InstalledPackages(folders, is_complete=True, is_gatewrights=True)


def packages_of(
    interpreter: Interpreter, root: Path, variables: Mapping[str, str]
) -> InstalledPackages:
    """Return the packages of an interpreter that is started in `root` with these variables."""
    python_path = variables.get("PYTHONPATH", "").split(os.pathsep)
    folders = [root / entry for entry in python_path if entry]
    if _is_gatewrights(interpreter):
        folders += gatewright_packages().folders
        return InstalledPackages(tuple(folders), is_complete=True, is_gatewrights=True)
    if not interpreter.exists:
        return InstalledPackages(tuple(folders), is_complete=False)

    settings = _venv_settings(interpreter.prefix)
    sites = _sites_of_version(interpreter.prefix, interpreter)
    sees_system = settings.get("include-system-site-packages", "").lower() == "true"
    if sees_system and "home" in settings:
        base = Interpreter(Path(settings["home"], "python"), interpreter.reason)
        sites += _sites_of_version(base.prefix, interpreter)
    if sees_system or not settings:
        sites += _sites_of_version(Path(variables.get("HOME", root), ".local"), interpreter)
    for site in sites:
        folders += [site, *_added_folders(site)]
    # Only an environment keeps to one layout. Any other interpreter may be a shim.
    is_environment = bool(settings) or os.path.isdir(interpreter.prefix / "conda-meta")
    return InstalledPackages(tuple(folders), is_complete=is_environment and not sees_system)


def site_folders(prefix: Path) -> list[Path]:
    """Return the folders of packages below an environment, or the prefix of a system's Python."""
    found = (site for pattern in _SITE_PATTERNS for site in sorted(prefix.glob(pattern)))
    return list(dict.fromkeys(map(real_path, found)))


def _is_gatewrights(interpreter: Interpreter) -> bool:
    is_same_program = real_path(interpreter.executable) == real_path(OWN_INTERPRETER.executable)
    return is_same_program and real_path(interpreter.prefix) == real_path(OWN_INTERPRETER.prefix)


def _venv_settings(prefix: Path) -> dict[str, str]:
    pairs = (line.partition("=") for line in read_text(prefix / "pyvenv.cfg").splitlines())
    return {key.strip(): value.strip() for key, _, value in pairs}


def _sites_of_version(prefix: Path, interpreter: Interpreter) -> list[Path]:
    """Return the folders of packages below a prefix, without those of other Python versions."""
    sites = site_folders(prefix)
    program = real_path(interpreter.executable).name
    if not re.fullmatch(r"python3\.\d+", program):
        return sites
    return [site for site in sites if "." not in site.parent.name or site.parent.name == program]


def _added_folders(site: Path) -> Iterator[Path]:
    """Yield the folders that `.pth` files add to the path, as most editable installs do."""
    for line in _lines_of_path_files(site):
        if line and not line.startswith("#") and not _IMPORT_LINE.match(line):
            yield site / line


def _has_module(folder: Path, name: str) -> bool:
    if PathFinder.find_spec(name, [str(folder)]):
        return True
    # It may be compiled for another Python than this one.
    if any(file.suffix in (".so", ".pyd") for file in folder.glob(f"{name}.*")):
        return True
    # Other editable installs import a hook, whose code names the modules that it serves.
    hooks = filter(None, map(_IMPORT_LINE.match, _lines_of_path_files(folder)))
    quoted_name = re.compile(rf"""['"]{re.escape(name)}['".]""")
    return any(quoted_name.search(read_text(folder / f"{hook[1]}.py")) for hook in hooks)


def _lines_of_path_files(site: Path) -> Iterator[str]:
    for file in sorted(site.glob("*.pth")):
        yield from (line.rstrip() for line in read_text(file).splitlines())
