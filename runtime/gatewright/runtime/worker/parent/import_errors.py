"""Read a failed import out of a worker's traceback, or out of a command's standard error."""

import os
from pathlib import Path
from typing import NamedTuple

from gatewright.runtime.contract.outages import asks_to_install
from gatewright.spec.patterns import lazy_regex

_COLOUR = lazy_regex(r"\x1b\[[\d;]*m")
_TRACEBACK_START = "Traceback (most recent call last):"
_FRAME = lazy_regex(r'(?m)^ +File "(.*)", line (\d{1,9})(, in <module>)?')
# Python's own means of importing, and compiled modules, whose sources are not installed.
_MACHINERY = lazy_regex(r"^<frozen|[/\\](importlib[/\\]\w+|runpy|pkgutil)\.py$|\.p(yx|xd|xi)$")
_UNINDENTED_LINE = lazy_regex(r"(?m)^\S.*")
_IMPORT_ERROR = lazy_regex(r"(?:ModuleNotFoundError|ImportError): .*")
# What `python -m` prints in place of a traceback.
_NO_MAIN_MODULE = lazy_regex(r"[^:]*python[\d.]*: (?:No module named ([\w.]+)|Error while .*)")
_DIRECT_CAUSE = "was the direct cause of the following exception:"
_DURING_HANDLING = "another exception occurred:"
_GATEWRIGHT = os.path.join(Path(__file__).parents[3], "")

_NODE_ERROR = lazy_regex(r"(?m)^\w*Error\b.*")
# A path, which starts with a dot or a slash, names a file of the project's and no package.
_NO_NODE_PACKAGE = lazy_regex(r"Error[^:]*: (Cannot find (?:module|package) '(@?\w[\w./-]*)').*")
_NODE_IMPORTER = lazy_regex(r"(?: imported from |\nRequire stack:\n- )(.+)")
# Node ends an uncaught error with its version, and `console.error` ends one with its properties.
_NODE_ENDING = lazy_regex(r"(?m)^Node\.js v\d|^}\Z")


class Frame(NamedTuple):
    """A place in a traceback."""

    file: str
    line: int
    # Whether it is in no function.
    is_top_level: bool


class FailedImport(NamedTuple):
    """The line that says what did not import, and its frames, outermost first."""

    error: str
    frames: list[Frame]
    # False if the program went on to print something else.
    ends_log: bool = True

    @property
    def importer(self) -> str:
        """Return the file of the code that asked for the import, if the traceback shows it."""
        return self.frames[-1].file if self.frames else ""


class MissingNodePackage(NamedTuple):
    """The line that says what Node did not find, the name in it, and what asked for that."""

    error: str
    name: str
    importer: str
    ends_log: bool


def read_python_import(log: str) -> FailedImport | None:
    """Return the failed import that a log ends with, or that led to its last traceback."""
    log = _COLOUR.sub("", log).strip()
    return _in_last_line(log) or _in_last_tracebacks(log)


def read_node_import(log: str) -> MissingNodePackage | None:
    """Return the last error in a log, if it says that Node found no such package."""
    log = _COLOUR.sub("", log).strip()
    errors = list(_NODE_ERROR.finditer(log))
    no_package = _NO_NODE_PACKAGE.fullmatch(errors[-1][0]) if errors else None
    importer = _NODE_IMPORTER.search(log, errors[-1].start()) if no_package else None
    if no_package is None or importer is None:
        return None
    ends_log = bool(_NODE_ENDING.search(log, errors[-1].end()))
    return MissingNodePackage(no_package[1], no_package[2], importer[1].strip(), ends_log)


def _in_last_line(log: str) -> FailedImport | None:
    last_line = log.rpartition("\n")[2].strip()
    no_main = _NO_MAIN_MODULE.fullmatch(last_line)
    if no_main and no_main[1]:
        return FailedImport(f"ModuleNotFoundError: No module named '{no_main[1]}'", [])
    error = _IMPORT_ERROR.search(last_line) if no_main else _IMPORT_ERROR.match(last_line)
    if error is None:
        return None
    frames = _frames_in(log.rpartition(_TRACEBACK_START)[2])
    return FailedImport(error[0].removesuffix(")") if no_main else error[0], frames)


def _in_last_tracebacks(log: str) -> FailedImport | None:
    """Look in the last traceback, whatever follows it, and then in those of its causes."""
    parts = log.split(_TRACEBACK_START)
    ends_log = log.endswith(_error_in(parts[-1]))
    for index in range(len(parts) - 1, 0, -1):
        error = _error_in(parts[index])
        if _IMPORT_ERROR.match(error):
            return FailedImport(error, _frames_in(parts[index]), ends_log)
        link = parts[index - 1].rstrip()
        is_explanation = link.endswith(_DURING_HANDLING) and _asks_to_install(parts[index])
        if not (link.endswith(_DIRECT_CAUSE) or is_explanation):
            break
    return None


def _error_in(traceback: str) -> str:
    line = _UNINDENTED_LINE.search(traceback)
    return line[0].strip() if line else ""


def _asks_to_install(traceback: str) -> bool:
    frames = _frames_in(traceback)
    return bool(frames) and asks_to_install(_error_in(traceback), frames[-1].file)


def _frames_in(traceback: str) -> list[Frame]:
    return [
        Frame(file, int(line), bool(in_module))
        for file, line, in_module in _FRAME.findall(traceback)
        if not (file.startswith(_GATEWRIGHT) or _MACHINERY.search(file))
    ]
