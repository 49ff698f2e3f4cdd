"""Tell whether the agent's process imports a module, now or once some function of it runs."""

import ast
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path

_IMPORTING_FUNCTIONS = ("import_module", "__import__")


def is_imported(module: str, is_own: Callable[[str], bool]) -> bool:
    """Follow the imports in the project's files, which `is_own` tells, without running any."""
    if module in sys.modules:
        return True
    spaces = {name: getattr(each, "__dict__", {}) for name, each in list(sys.modules.items())}
    files = {name: space.get("__file__") or "" for name, space in spaces.items()}
    unread = [(name, Path(file)) for name, file in files.items() if is_own(file)]
    seen = set(files)
    while unread:
        for name in set(_imports_in(*unread.pop())) - seen:
            if name == module:
                return True
            seen.add(name)
            unread += [(name, file) for file in _files_of(name) if is_own(str(file))]
    return False


def _files_of(module: str) -> Iterator[Path]:
    for folder in sys.path:
        stem = Path(folder, *module.split("."))
        yield from filter(Path.is_file, [stem / "__init__.py", Path(f"{stem}.py")])


def _imports_in(module: str, file: Path) -> Iterator[str]:
    """Give the modules that a file may yet import, with the packages that hold them."""
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return
    parts: list[ast.AST] = [tree]
    if module in sys.modules:
        # Its top level has run, so what that did not import is behind a condition.
        parts = [n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)]
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    for node in (node for part in parts for node in ast.walk(part)):
        for written in _named_by(node):
            with suppress(ImportError):
                name = resolve_name(written, package)
                while name:
                    yield name
                    name = name.rpartition(".")[0]


def _named_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Import(names=names):
            return [each.name for each in names]
        case ast.ImportFrom(module=module, names=names, level=level):
            prefix = "." * level + (f"{module}." if module else "")
            return [prefix + each.name for each in names]
        case ast.Call(
            func=ast.Name(id=called) | ast.Attribute(attr=called),
            args=[ast.Constant(value=str(name)), *_],
        ) if called in _IMPORTING_FUNCTIONS:
            return [name]
    return []
