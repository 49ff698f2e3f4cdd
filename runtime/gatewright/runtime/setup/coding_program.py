"""Find the program of a coding agent, and its version."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.plan import Target
from gatewright.compiler.repository.paths import folders_upwards, real_path
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.coding_agents import CodingProgram

# What the machine's tools need to start and to connect. No other variable is inherited.
INHERITED_NAMES = re.compile(
    r"PATH|VIRTUAL_ENV|CONDA_PREFIX|(LD|DYLD)_LIBRARY_PATH|JAVA_HOME|GOROOT|DOTNET_ROOT"
    r"|(PYENV|RBENV|NODENV)_(ROOT|VERSION)|RUSTUP_(HOME|TOOLCHAIN)|VOLTA_HOME|(ASDF|MISE)_DATA_DIR"
    r"|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|SYSTEMROOT|SYSTEMDRIVE|WINDIR|COMSPEC|PATHEXT|PROGRAMFILES",
    re.IGNORECASE,
)
# These words only start a program from `node_modules`, which a workspace does not have.
_LAUNCHER_WORDS = frozenset(
    ["npx", "bunx", "npm", "pnpm", "yarn", "exec", "-y", "--yes", "--no-install", "--"]
)
_ARCHITECTURES = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64"}
_VERSION = re.compile(r"\d+\.\d+\.\d+[\w.+-]*")
_VERSION_SECONDS = 30
# A path from its first slash, before which a script may have a variable.
_PATH_IN_SCRIPT = re.compile(r"""/[^\s"';|&<>()]+""")
_MAX_SCRIPT_BYTES = 8192


class InstalledProgram(NamedTuple):
    """A coding agent's program on this machine."""

    executable: Path
    # Those that the manifest's `command` adds.
    arguments: tuple[str, ...]
    # The package of npm that it came with, if it did.
    package_folder: Path | None

    @property
    def own_files(self) -> Path:
        """Return the file or the folder that it cannot run without."""
        for folder in self.executable.parents[:4]:
            is_npm_package = self.package_folder and (folder / "package.json").is_file()
            if is_npm_package or (folder / "codex-package.json").is_file():
                return folder
        return self.executable

    @property
    def wrapped_files(self) -> list[Path]:
        """Return the programs that it names by their paths, if it is only a wrapper script."""
        with self.executable.open("rb") as file:
            start = file.read(_MAX_SCRIPT_BYTES)
        if not start.startswith(b"#!"):
            return []
        named = _PATH_IN_SCRIPT.findall(start.decode(errors="replace"))
        # A variable may stand for the script's own folder, or for one that the script names.
        folders = ["", str(self.executable.parent), *filter(os.path.isdir, named)]
        paths = [Path(os.path.abspath(folder + path)) for folder in folders for path in named]
        programs = [path for path in paths if _is_program(path)]
        return [*programs, *(_files_of(real_path(path)) for path in programs)]

    @property
    def version(self) -> str | None:
        """Return its version, or None if it does not tell it."""
        if self.package_folder:
            with suppress(OSError, ValueError, KeyError):
                manifest = (self.package_folder / "package.json").read_text("utf-8")
                return str(json.loads(manifest)["version"])
        # An interpreter's version is not that of the script which it is given.
        if self.arguments and not self.arguments[0].startswith("-"):
            return None
        return _reported_version(self.executable)


def find_coding_program(target: Target, root: Path, repository: Path) -> InstalledProgram | None:
    """Return the program that the manifest names, or else the project's, or else that on PATH."""
    program = target.settings.program
    assert program
    name, *arguments = _command_words(target.settings.command, program)
    if "/" in name or os.sep in name:
        found = shutil.which(root / name.replace("{project}", str(root)))
        return _installed(Path(found), arguments, program) if found else None

    folders = [folder / "node_modules" / ".bin" for folder in folders_upwards(root, repository)]
    path = target.settings.env.get("PATH") or os.environ.get("PATH", os.defpath)
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), path]))
    return _installed(Path(found), arguments, program) if found else None


def program_of(setup: RunSetup) -> InstalledProgram | None:
    """Return the program of a run. A copy of a commit that has none uses the checkout's."""
    found = find_coding_program(setup.target, setup.root, setup.repository or setup.root)
    if found or setup.checkout is None:
        return found
    return find_coding_program(setup.target, setup.checkout.root, setup.checkout.repository)


def how_to_install(target: Target) -> str:
    """Return the message for a program that was not found."""
    program = target.settings.program
    assert program
    name = _command_words(target.settings.command, program)[0]
    if name != program.executable:
        return f"there is no program `{name}`; correct the agent's `command`, or remove it"
    return (
        f"{program.title} is not installed: there is no `{name}` in node_modules/.bin or on PATH; "
        f"run `npm install --global {program.pinned_package}`"
    )


def _is_program(path: Path) -> bool:
    """Return whether a file can be run, by itself or as a script of npm's."""
    return os.path.isfile(path) and (os.access(path, os.X_OK) or "node_modules" in path.parts)


def _files_of(executable: Path) -> Path:
    """Return the packages that an executable is among, or Codex's folder, or else only itself."""
    for folder in executable.parents:
        if folder.name == "node_modules" or os.path.isfile(folder / "codex-package.json"):
            return folder
    return executable


def _command_words(written: Sequence[str], program: CodingProgram) -> list[str]:
    """Return the program and its arguments. A `command` may have the arguments alone."""
    for index, word in enumerate(written):
        if word in (program.executable, program.package):
            return [program.executable, *written[index + 1 :]]
        if word not in _LAUNCHER_WORDS:
            break
    if written and not written[0].startswith("-"):
        return list(written)
    return [program.executable, *written]


def _installed(found: Path, arguments: list[str], program: CodingProgram) -> InstalledProgram:
    """Return the native executable behind what was found.

    What npm links to needs Node, or is only a stand-in until an install script has run.
    """
    package = _package_folder(found, program)
    native = next(_native_executables(package, program), None) if package else None
    return InstalledProgram(native or real_path(found), tuple(arguments), package)


def _package_folder(found: Path, program: CodingProgram) -> Path | None:
    """Return the package that a link leads into, or that lies beside one of pnpm's scripts."""
    for folder in real_path(found).parents[:2]:
        if folder.match(program.package):
            return folder
    if found.stem != program.executable:
        return None
    for modules in (found.parent.parent, found.parent / "node_modules"):
        if modules.name == "node_modules" and (modules / program.package).is_dir():
            return real_path(modules / program.package)
    return None


def _native_executables(package: Path, program: CodingProgram) -> Iterator[Path]:
    """Yield the executables in this platform's packages, which are sought as Node would."""
    machine = platform.machine().lower()
    name = f"{program.package}-{sys.platform}-{_ARCHITECTURES.get(machine, machine)}"
    has_glibc = platform.libc_ver()[0] == "glibc"
    names = [name, f"{name}-musl"] if has_glibc else [f"{name}-musl", name]
    file_name = program.executable + (".exe" if os.name == "nt" else "")
    for folder in (package, *package.parents):
        for platform_package in (folder / "node_modules" / name for name in names):
            for pattern in (file_name, f"vendor/*/*/{file_name}"):
                yield from map(real_path, filter(Path.is_file, platform_package.glob(pattern)))


@cache
def _reported_version(executable: Path) -> str | None:
    with tempfile.TemporaryDirectory(prefix="gatewright-", ignore_cleanup_errors=True) as home:
        try:
            finished = subprocess.run(
                [executable, "--version"],
                cwd=home,
                env={"HOME": home, "PATH": os.environ.get("PATH", os.defpath)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_VERSION_SECONDS,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired):
            return None
    found = _VERSION.search(finished.stdout.decode(errors="replace"))
    return found[0] if found else None
