"""Find what programs need of this machine: the system, interpreters and their packages."""

import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gatewright.compiler.repository.installed import packages_of, site_folders
from gatewright.compiler.repository.interpreter import Interpreter, is_environment
from gatewright.compiler.repository.paths import real_path
from gatewright.runtime.sandbox.mounts import follow_links
from gatewright.runtime.setup.interpreter_check import facts_of
from gatewright.runtime.setup.run_setup import RunSetup

SYSTEM_FOLDERS = tuple(
    Path("/", name)
    for name in (
        *("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "etc", "opt", "sys"),
        *("nix/store", "gnu/store", "home/linuxbrew/.linuxbrew"),
        # This is often a link into /run.
        "etc/resolv.conf",
    )
)
_PROGRAMS = (Path("/usr/bin"), Path("/usr/sbin"))
# The variables that name code, or the certificates that a client trusts.
_PATH_VARIABLES = (
    *("PYTHONPATH", "PYTHONHOME", "NODE_PATH", "LD_LIBRARY_PATH", "CLASSPATH", "GEM_PATH"),
    *("GEM_HOME", "JAVA_HOME", "GOROOT", "DOTNET_ROOT", "PLAYWRIGHT_BROWSERS_PATH"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
)
# The folders in which tools keep their versions, by the variable that names each. Under a fresh
# home, a tool finds its folder only through that.
_FOLDERS_IN_HOME = {
    "RUSTUP_HOME": ".rustup",
    "VOLTA_HOME": ".volta",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
}
# What programs need of a folder that also holds other things, as ~/.local does.
_LIBRARIES = ("lib", "lib64", "libexec", "pyvenv.cfg")
_ABSOLUTE_PATH = re.compile(rb"""(?<![\w.}/-])/[^\s"':;()$`]+""")
_EDITABLE_FOLDER = re.compile(r"""['"](/[^'"\n]+)['"]""")
_LARGEST_WRAPPER_BYTES = 2**14


class Toolchain:
    """The files and folders that the processes of one target run on."""

    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        roots = [setup.root, setup.checkout.root] if setup.checkout else [setup.root]
        self._homes = real_homes()
        # No program gets one of these, or a folder above one, only because it is named somewhere.
        self._guarded = [*self._homes, *map(real_path, [Path(tempfile.gettempdir()), *roots])]
        self._by_launch: dict[Hashable, set[Path]] = {}
        self._by_folder: dict[Path, set[Path]] = {}

    def own_paths(self) -> set[Path]:
        """Return what the target's interpreter and Gatewright's own code need."""
        setup = self._setup
        interpreter = setup.interpreter
        paths = self._for_program(Path(sys.executable)) | self._for_program(interpreter.executable)
        facts = facts_of(interpreter, setup.root)
        if facts:
            paths |= self._for_program(Path(facts.executable))
            variables = {**os.environ, **setup.target.settings.env}
            paths.update(packages_of(interpreter, setup.root, variables).folders)
        paths.update(Path(entry) for entry in (sys.base_prefix, *sys.path) if os.path.isabs(entry))
        paths.update(map(Path, sys.modules["gatewright"].__path__))
        return self._harmless(paths)

    def paths_for(self, program: str, env: Mapping[str, str], avoided: list[Path]) -> set[Path]:
        """Return what a program with these variables needs.

        Nothing in the `avoided` folders is followed, since an agent may have put it there.
        """

        def is_trusted(path: Path) -> bool:
            return path.is_absolute() and not any(map(path.is_relative_to, avoided))

        folders = tuple(filter(is_trusted, _listed_in(env, ["PATH"])))
        named = tuple(filter(is_trusted, _listed_in(env, [*_PATH_VARIABLES, *_FOLDERS_IN_HOME])))
        if "/" in program and not is_trusted(Path(program)):
            program = ""
        if (program, folders, named) not in self._by_launch:
            paths = self._for_search_path(program, folders).union(named)
            self._by_launch[program, folders, named] = self._harmless(paths)
        return self._by_launch[program, folders, named]

    def home_variables(self) -> dict[str, str]:
        """Return the variables that lead tools to what they have installed in the real home."""
        home = Path.home()
        folders = {name: home / folder for name, folder in _FOLDERS_IN_HOME.items()}
        variables = {name: str(folder) for name, folder in folders.items() if folder.is_dir()}
        if site_folders(home / ".local"):
            variables["PYTHONUSERBASE"] = str(home / ".local")
        return variables

    def _for_search_path(self, program: str, folders: Sequence[Path]) -> set[Path]:
        """Return what the folders of a PATH need, and a program that may be found there."""
        paths: set[Path] = set()
        for folder in folders:
            paths |= self._for_folder(folder)
        search_path = os.pathsep.join(map(str, folders))
        for name in (program, "python", "python3", "node"):
            found = name if "/" in name else shutil.which(name, path=search_path)
            if found:
                for file in (Path(found), *_programs_named_in(Path(found))):
                    paths |= self._for_program(file)
        return paths

    def _harmless(self, paths: Iterable[Path]) -> set[Path]:
        absolute = (path for path in paths if path.is_absolute() and os.path.exists(path))
        return {path for path in absolute if not self._is_guarded(path)}

    def _is_guarded(self, folder: Path) -> bool:
        real_folder = real_path(folder)
        return any(guarded.is_relative_to(real_folder) for guarded in self._guarded)

    def _for_program(self, file: Path) -> set[Path]:
        """Return a program's file, with the installation of each link on the way to it."""
        if not (file.is_absolute() and os.path.isfile(file)):
            return set()
        links, real_file = follow_links(file)
        paths = {file}
        for place in (*filter(os.path.isfile, links), real_file):
            if "node_modules" in place.parts:
                paths.add(Path(*place.parts[: place.parts.index("node_modules") + 1]))
            elif place.parent.name in ("bin", "sbin", "shims") and not _is_of_the_system(place):
                paths |= self._for_folder(place.parent)
        return paths

    def _for_folder(self, folder: Path) -> set[Path]:
        """Return a folder of programs, the rest of its installation, and what its links lead to."""
        if folder not in self._by_folder:
            paths = self._by_folder[folder] = set()
            if not self._is_guarded(folder):
                paths |= {folder, *self._installation_of(real_path(folder))}
                for link in _links_in(folder):
                    if not _is_of_the_system(real_path(link)):
                        paths |= self._for_program(link)
        return self._by_folder[folder]

    def _installation_of(self, folder: Path) -> Iterator[Path]:
        prefix = folder.parent
        if _is_of_the_system(folder) or folder.name not in ("bin", "sbin", "shims", ".bin"):
            return
        libraries = [prefix / name for name in _LIBRARIES if os.path.exists(prefix / name)]
        # A folder such as ~/.local or ~/.cargo also holds settings and logins.
        is_shared = prefix.parent in self._homes and not is_environment(prefix)
        if self._is_guarded(prefix) or (is_shared and folder.name != "shims"):
            yield from libraries
        elif libraries or folder.name in ("shims", ".bin"):
            yield prefix
        if is_environment(prefix):
            interpreter = Interpreter.of_environment(prefix, "command")
            yield from packages_of(interpreter, prefix, {}).folders
            yield from _editable_folders(prefix)
            yield from self._for_program(_base_python(prefix))


def real_homes() -> list[Path]:
    """Return the user's home, by HOME and by the system's own record."""
    import pwd

    homes = [Path.home()]
    with suppress(KeyError):
        homes.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
    # Some accounts have a folder of the system as their home.
    folders = {real_path(home) for home in homes if home.is_absolute()}
    return [home for home in folders if not any(each.is_relative_to(home) for each in _PROGRAMS)]


def protected_settings() -> Iterator[Path]:
    """Yield what only its owner or its group may read in /etc, as root could without any right."""
    for folder, subfolders, files in os.walk("/etc"):
        for name in [*subfolders, *files]:
            with suppress(OSError):
                if not os.lstat(os.path.join(folder, name)).st_mode & stat.S_IROTH:
                    yield Path(folder, name)


def _is_of_the_system(path: Path) -> bool:
    return any(map(path.is_relative_to, SYSTEM_FOLDERS))


def _listed_in(env: Mapping[str, str], names: Iterable[str]) -> list[Path]:
    entries = (entry for name in names for entry in env.get(name, "").split(os.pathsep))
    return [Path(entry) for entry in entries if entry]


def _links_in(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return [Path(entry) for entry in entries if entry.is_symlink()]
    except OSError:
        return []


def _programs_named_in(script: Path) -> list[Path]:
    """Return the programs that a short script names by their whole paths, as a wrapper does."""
    try:
        content = script.read_bytes() if script.stat().st_size <= _LARGEST_WRAPPER_BYTES else b""
    except OSError:
        return []
    names = _ABSOLUTE_PATH.findall(content) if content.startswith(b"#!") else []
    paths = [Path(os.fsdecode(name)) for name in names if b"\0" not in name]
    return [path for path in paths if "node_modules" in path.parts or os.access(path, os.X_OK)]


def _base_python(environment: Path) -> Path:
    """Return the interpreter that a virtual environment was made from, which may be no link."""
    with suppress(OSError, ValueError):
        home = re.search(r"(?m)^home *= *(.+)", (environment / "pyvenv.cfg").read_text())
        if home:
            return Path(home[1].strip(), "python3")
    return Path()


def _editable_folders(environment: Path) -> Iterator[Path]:
    """Yield the folders that setuptools' editable installs lead to through an import hook."""
    for site in site_folders(environment):
        for finder in site.glob("__editable___*_finder.py"):
            with suppress(OSError, ValueError):
                for line in finder.read_text().splitlines():
                    if line.startswith("MAPPING"):
                        yield from map(Path, _EDITABLE_FOLDER.findall(line))
