"""Log which files this process reads, writes, lists or looks for, but for installed ones.

GATEWRIGHT_FILE_LOG holds the JSON of the log's path and the repository's. Each use of a path is
logged once and before it happens, as a line of JSON: the use, the path and the file's stamp.
"""

from __future__ import annotations

import json
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import FrameType
    from typing import Any

    from gatewright.runtime.hooks import gatewright_os_functions
else:
    # In a command, the hooks are modules of no package.
    _LEVEL = 1 if __package__ else 0
    gatewright_os_functions = __import__("gatewright_os_functions", globals(), level=_LEVEL)

VARIABLE = "GATEWRIGHT_FILE_LOG"
# Only an old agent has this. It holds the JSON of the parts of paths by which to know an installed
# copy of the repository's code. Those files are then logged too, and so are connections.
SHARING_VARIABLE = "GATEWRIGHT_INSTALLED_COPIES"

_real_stat = os.stat
_INSTALLED = (os.sep + "site-packages" + os.sep, os.sep + "__pycache__")
# These list every folder on `sys.path`, whatever the program needs from it.
_IMPORT_MACHINERY = ("importlib._", "_frozen_importlib", "importlib.metadata", "importlib_metadata")
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_HOOKS_FOLDER = os.path.dirname(__file__)
# The hooks that lend the project's files look for them on the agent's behalf. The paths of all
# of those start so: `gatewright_lender`, `gatewright_lending` and `gatewright_lent_*`.
_LENDING_HOOKS = os.path.join(_HOOKS_FOLDER, "gatewright_len")
_OWN_PACKAGE = os.path.normpath(os.path.join(_HOOKS_FOLDER, "..", ".."))
# These programs are Python scripts.
_PYTHON_SERVERS = (
    "daphne",
    "fastapi",
    "flask",
    "gunicorn",
    "hypercorn",
    "uvicorn",
    "waitress-serve",
)
# For each audit event that changes files, the places of their paths and of a folder's descriptor.
_CHANGES = {
    "os.remove": ((0,), 1),
    "os.rmdir": ((0,), 1),
    "os.mkdir": ((0,), 2),
    "os.rename": ((0, 1), 2),
    "os.link": ((0, 1), 2),
    "os.symlink": ((1,), 2),
    "os.chmod": ((0,), 2),
    "os.utime": ((0,), 3),
}
# For each audit event that starts a program, the place of its command.
_STARTS = {"subprocess.Popen": 1, "os.system": 0, "os.exec": 1, "os.posix_spawn": 1}


def stamp_of(path: str) -> str:
    """Return a text that changes whenever the file does, or an empty one if it is absent."""
    try:
        status = _real_stat(path)
    except (OSError, ValueError):
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def install() -> None:
    """Begin to log, if the runner asks for it and the log is on this machine."""
    settings = os.environ.get(VARIABLE)
    # A worker may have this module twice, under two names.
    if not settings or type(os.stat).__name__ == "_Probe":
        return
    log_path, repository = json.loads(settings)
    if not stamp_of(log_path):
        return
    log = _FileLog(log_path, repository)
    log.write("start", "")
    handlers = log.handlers()
    if SHARING_VARIABLE in os.environ:
        # A worker imports this module from its package, and a command from its folder.
        level = 1 if __package__ else 0
        handlers.update(__import__("gatewright_sharing", globals(), level=level).handlers(log))

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event in handlers:
            try:  # noqa: SIM105 - importing contextlib would slow every command's start
                handlers[event](event, arguments)
            except Exception:
                # The program's own call reports a bad path better.
                pass

    sys.addaudithook(on_event)
    sys.meta_path.append(log)
    for name in ("stat", "access"):
        gatewright_os_functions.replace(os, name, _Probe(getattr(os, name), log))


class _FileLog:
    """The log of one process. As the last finder of modules, it also hears of missing ones."""

    def __init__(self, path: str, repository: str) -> None:
        self._path = path
        self._inside = os.path.join(repository, "")
        self._seen: set[tuple[str, str]] = set()
        self._installed_copies = json.loads(os.environ.get(SHARING_VARIABLE, "[]"))
        installed = (sys.prefix, sys.base_prefix, _OWN_PACKAGE)
        prefixes = {os.path.join(folder, "") for folder in installed}
        self._environments = tuple(each for each in prefixes if not self._inside.startswith(each))

    def handlers(self) -> dict[str, Callable[[str, Any], None]]:
        """Return the handler of each audit event that concerns files."""
        return {
            "open": self._on_open,
            "exec": self._on_exec,
            "import": self._on_import,
            "ctypes.dlopen": self._on_library,
            "sqlite3.connect": self._on_database,
            "os.listdir": self._on_listing,
            "os.scandir": self._on_listing,
            **dict.fromkeys(_CHANGES, self._on_change),
            **dict.fromkeys(_STARTS, self._on_start),
        }

    def note(self, use: str, path: Any, *, is_for_import: bool = False) -> None:
        """Log a use of a path, and of the file that it links to."""
        if isinstance(path, int):
            return
        absolute = os.path.abspath(os.fsdecode(path))
        if (use, absolute) in self._seen:
            return
        if self._is_installed(absolute):
            if use == "read" and any(part in absolute for part in self._installed_copies):
                self._seen.add((use, absolute))
                self.write("installed", absolute)
            return
        is_search = use in ("probe", "list") and self._is_own(absolute) and not is_for_import
        if is_search and _caller(skipped=(__file__, _LENDING_HOOKS)).startswith(_HOOKS_FOLDER):
            # The other hooks search the repository on their own account.
            return
        if use in ("probe", "read") and absolute in sys.path and not stamp_of(absolute):
            # `importlib.metadata` tries every entry, as a folder and then as an archive.
            return
        self._seen.add((use, absolute))
        for each in {absolute, os.path.realpath(absolute)}:
            # Outside the repository, a file matters only as a place where answers may be cached.
            if self._is_own(each) or (each == absolute and use != "list" and not is_for_import):
                self.write(use, each)

    def write(self, use: str, path: str) -> None:
        """Append a line. The log is opened anew, since a program may close any descriptor."""
        line = json.dumps([use, path, stamp_of(path)]) + "\n"
        try:
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND)
            try:
                os.write(descriptor, line.encode())
            finally:
                os.close(descriptor)
        except OSError:
            # The run is over, or the disk is full and the runner will say so.
            pass

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """Note where the project's own code looked for a module in vain."""
        if not self._is_own(_importer()):
            return
        for folder in path or sys.path:
            if isinstance(folder, str):
                module = os.path.join(folder, name.rpartition(".")[2])
                self.note("probe", module + ".py", is_for_import=True)
                self.note("probe", os.path.join(module, "__init__.py"), is_for_import=True)

    def _on_open(self, event: str, arguments: Any) -> None:
        path, mode, flags = arguments
        if path == self._path:
            return
        if mode is None and sys._getframe(2).f_globals.get("__name__") in ("shutil", "os"):
            # These walk a tree by descriptors, so the path does not start at the working folder.
            return
        if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            self.note("write", path)
        elif flags & (os.O_RDWR | os.O_CREAT):
            self.note("update", path)
        else:
            self.note("read", path)

    def _on_exec(self, event: str, arguments: Any) -> None:
        # A module that comes from cached bytecode is never opened.
        file = arguments[0].co_filename
        if not file.startswith("<") and stamp_of(file):
            self.note("read", file)

    def _on_import(self, event: str, arguments: Any) -> None:
        extension_file = arguments[1]
        if extension_file:
            self.note("read", extension_file)

    def _on_library(self, event: str, arguments: Any) -> None:
        if arguments[0] and os.sep in os.fsdecode(arguments[0]):
            self.note("read", arguments[0])

    def _on_database(self, event: str, arguments: Any) -> None:
        path = os.fsdecode(arguments[0])
        options = ""
        if path.startswith("file:"):
            from urllib.parse import unquote

            path, _, options = unquote(path[len("file:") :]).partition("?")
            path = os.sep + path.lstrip("/") if path.startswith("/") else path
        if path and path != ":memory:" and "mode=memory" not in options:
            self.note("read" if "mode=ro" in options else "update", path)

    def _on_listing(self, event: str, arguments: Any) -> None:
        # Above this frame are the audit hook, and then the caller.
        frame = sys._getframe(2)
        while frame.f_back and frame.f_code.co_filename.startswith(_LENDING_HOOKS):
            frame = frame.f_back
        caller = frame.f_globals.get("__name__", "")
        if not caller.startswith(_IMPORT_MACHINERY) and caller != "pkg_resources":
            self.note("list", arguments[0] or ".")

    def _on_change(self, event: str, arguments: Any) -> None:
        places, descriptor_place = _CHANGES[event]
        if arguments[descriptor_place] not in (None, -1):
            return
        for place in places:
            if event != "os.mkdir" or not stamp_of(arguments[place]):
                self.note("write", arguments[place])

    def _on_start(self, event: str, arguments: Any) -> None:
        """Note a program that this hook cannot follow, unless a library starts it for itself."""
        command = arguments[_STARTS[event]]
        given = command if isinstance(command, (list, tuple)) else [command]
        words = [os.fsdecode(word) for word in given]
        if runs_hooks(words) and event != "os.system":
            variables = arguments[-1] or os.environ
            if VARIABLE in variables and _HOOKS_FOLDER in variables.get("PYTHONPATH", ""):
                return
        paths = [os.path.abspath(part) for word in words for part in word.split()]
        files = [path for path in paths if self._is_own(path) and stamp_of(path)]
        for file in files:
            self.note("pass", file)
        # Whether Python was started without the hooks matters to an old agent.
        is_python = event != "os.system" and os.path.basename(words[0]).startswith("python")
        kind = "python" if is_python else ""
        if (files or self._is_called_by_project()) and ("spawn", kind) not in self._seen:
            self._seen.add(("spawn", kind))
            self.write("spawn", kind)

    def _is_called_by_project(self) -> bool:
        """Return whether the nearest caller outside the standard library is the project's code."""
        return self._is_own(_caller(skipped=(_HOOKS_FOLDER,)))

    def _is_own(self, path: str) -> bool:
        return (path + os.sep).startswith(self._inside) and not self._is_installed(path)

    def _is_installed(self, path: str) -> bool:
        folder = path + os.sep
        return folder.startswith(self._environments) or any(part in folder for part in _INSTALLED)


def _caller(skipped: tuple[str, ...]) -> str:
    """Return the file of the nearest caller outside the standard library and `skipped`."""
    frame: FrameType | None = sys._getframe()
    while frame:
        file = frame.f_code.co_filename
        is_standard = file.startswith(_STANDARD_LIBRARY) and _INSTALLED[0] not in file
        if not (is_standard or file.startswith(("<", *skipped))):
            return os.path.abspath(file)
        frame = frame.f_back
    return ""


def _importer() -> str:
    """Return the file of the code that asks for the module which is being imported."""
    machinery = ("<frozen importlib", _STANDARD_LIBRARY + "importlib", _HOOKS_FOLDER)
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(machinery):
        frame = frame.f_back
    if frame is None or frame.f_code.co_filename.startswith("<"):
        return ""
    return os.path.abspath(frame.f_code.co_filename)


def runs_hooks(words: Sequence[str]) -> bool:
    """Return whether a command starts Python in a way that imports `sitecustomize`."""
    program = os.path.basename(words[0])
    if not program.startswith("python"):
        return program in _PYTHON_SERVERS
    for word in words[1:]:
        if word in ("-m", "-c") or not word.startswith("-"):
            break
        if not word.startswith(("--", "-X", "-W")) and not set(word).isdisjoint("IES"):
            return False
    return True


class _Probe(gatewright_os_functions.Wrapper):
    """A function of `os` that asks after a file and raises no audit event, made to log its path."""

    def __init__(self, function: Callable[..., Any], log: _FileLog) -> None:
        super().__init__(function)
        self._log = log

    def __call__(self, path: Any, *arguments: Any, **options: Any) -> Any:
        # For a traceback, `linecache` looks for sources everywhere.
        frame = sys._getframe().f_back
        caller = frame.f_globals.get("__name__") if frame else None
        if options.get("dir_fd") is None and caller != "linecache":
            try:  # noqa: SIM105
                self._log.note("probe", path)
            except (OSError, TypeError, ValueError):
                pass
        return self.__wrapped__(path, *arguments, **options)
