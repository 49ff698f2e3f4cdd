"""Check what a log says of a failed import against the files that it names.

An agent may run a model's code, or quote a traceback from a case. Neither says anything about
the environment, so an import counts only if code that was there before the trial asks for it.
"""

import ast
import re
import time
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from gatewright.compiler.repository.modules import imports_of, parse_module
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.setup.timing import FILE_CLOCK_TICK_SECONDS
from gatewright.runtime.worker.parent.import_errors import Frame

_INSTALLED_FOLDERS = frozenset(["site-packages", "dist-packages"])
_IMPORT_ERRORS = re.compile(r"\b(ImportError|ModuleNotFoundError)\b")
_GIVES_UP = re.compile(r"(?m)^\s*(raise|return)\b|exit\(")


def is_installed(file: str) -> bool:
    """Return whether a file belongs to an installed package."""
    return not _INSTALLED_FOLDERS.isdisjoint(Path(file).parts)


def has_made_up_code(frames: Sequence[Frame], root: Path, attempt: Attempt | None) -> bool:
    """Return whether a traceback leads through a text that was run, or a file of the trial's."""
    # Other frames with no file are harmless, as that of a dataclass's `__init__` is.
    programs = [frame for frame in frames if frame.is_top_level]
    return any(_is_made_up(root / frame.file, attempt) for frame in [*programs, *frames[-1:]])


def _is_made_up(file: Path, attempt: Attempt | None) -> bool:
    try:
        written = file.stat().st_mtime
    except (OSError, ValueError):
        return True
    if attempt is None or is_installed(str(file)):
        return False
    workspace = attempt.request.folder
    if workspace and file.is_relative_to(workspace):
        return True
    return attempt.began - FILE_CLOCK_TICK_SECONDS <= written <= time.time()


def mentions(text: str, name: str) -> bool:
    """Return whether a text has a module's name as a word."""
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) is not None


def file_mentions(file: Path, name: str) -> bool:
    """Return whether a file can be read, and has a module's name as a word."""
    try:
        return mentions(file.read_text("utf-8", "replace"), name)
    except (OSError, ValueError):
        return False


def is_optional(frame: Frame, root: Path) -> bool:
    """Return whether the code at a frame expects an import to fail, and goes on without it."""
    return frame.line in _optional_lines(root / frame.file)


@cache
def required_packages(entry_files: tuple[Path, ...], root: Path, repository: Path) -> set[str]:
    """Return the top-level names that the project's code imports, and cannot do without."""
    modules = imports_of(entry_files, root, repository)
    required = set()
    for file, module in modules.items():
        optional = _optional_lines(file)
        required |= {_top_of(name) for name, line in module.imports if line not in optional}
    return required - {_top_of(module.name) for module in modules.values()}


def _top_of(module: str) -> str:
    return module.partition(".")[0]


def _optional_lines(file: Path) -> set[int]:
    tree = parse_module(file)
    lines: set[int] = set()
    for statement in _optional_statements(tree) if tree else ():
        lines.update(range(statement.lineno, (statement.end_lineno or statement.lineno) + 1))
    return lines


def _optional_statements(tree: ast.Module) -> Iterator[ast.stmt]:
    for node in ast.walk(tree):
        is_for_types = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
        has_fallback = isinstance(node, ast.Try) and any(map(_is_fallback, node.handlers))
        if isinstance(node, ast.If | ast.Try) and (is_for_types or has_fallback):
            yield from node.body


def _is_fallback(handler: ast.ExceptHandler) -> bool:
    if handler.type is None or not _IMPORT_ERRORS.search(ast.unparse(handler.type)):
        return False
    return not _GIVES_UP.search(ast.unparse(handler))
