"""Tell whether the agent's process imports a module, now or once some function of it runs."""

import ast
import sys
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

from gatewright.runtime.worker.child.fakes.project_files import ProjectFiles

_IMPORTING_FUNCTIONS = ("import_module", "__import__")


def is_imported(module: str, project: ProjectFiles) -> bool:
    """Return whether a module is imported, or the imports in the project's files lead to it.

    The files are only read, and none of them is run.
    """
    if module in sys.modules:
        return True
    unread = [(name, Path(namespace["__file__"])) for name, namespace in project.imported_modules()]
    seen = set(sys.modules)
    while unread:
        importer, importer_file = unread.pop()
        for name in _future_imports(importer, importer_file) - seen:
            if name == module:
                return True
            seen.add(name)
            unread += [(name, file) for file in _files_of(name) if str(file) in project]
    return False


def _files_of(module: str) -> Iterator[Path]:
    """Yield each file on the import path that could be this module."""
    for folder in sys.path:
        stem = Path(folder, *module.split("."))
        for file in (stem / "__init__.py", Path(f"{stem}.py")):
            if file.is_file():
                yield file


def _future_imports(module: str, file: Path) -> set[str]:
    """Return the modules that a file may yet import, with the packages that hold them."""
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return set()
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    modules: set[str] = set()
    for node in _nodes_yet_to_run(tree, is_loaded=module in sys.modules):
        for name in _names_imported_by(node):
            modules.update(_with_parents(name, package))
    return modules


def _nodes_yet_to_run(tree: ast.Module, *, is_loaded: bool) -> Iterator[ast.AST]:
    if not is_loaded:
        yield from ast.walk(tree)
        return
    # Its top level has run, so what that did not import is behind a condition.
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield from ast.walk(node)


def _names_imported_by(node: ast.AST) -> list[str]:
    """Return the dotted names that a statement or a call imports. They may be relative."""
    match node:
        case ast.Import(names=aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(module=module, names=aliases, level=level):
            prefix = "." * level
            if module:
                prefix += f"{module}."
            return [prefix + alias.name for alias in aliases]
        case ast.Call(
            func=ast.Name(id=function) | ast.Attribute(attr=function),
            args=[ast.Constant(value=str(name)), *_],
        ) if function in _IMPORTING_FUNCTIONS:
            return [name]
    return []


def _with_parents(name: str, package: str) -> Iterator[str]:
    """Yield the absolute form of a name that is imported in `package`, and each of its parents."""
    try:
        absolute = resolve_name(name, package)
    except ImportError:
        return
    while absolute:
        yield absolute
        absolute = absolute.rpartition(".")[0]
