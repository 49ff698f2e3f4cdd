"""Find a project's Python modules and what they import, by reading them."""

import ast
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from gatewright.compiler.paths import real_path


def import_roots(root: Path) -> list[Path]:
    return [root, root / "src"]


def parse_module(file: Path) -> ast.Module | None:
    """None if Python would refuse it, which the run will report."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, RecursionError, OSError):
        return None


def module_files(name: str, roots: Iterable[Path]) -> tuple[list[Path], Path | None]:
    """The package files that importing `name` runs on the way, and the module's own file."""
    for root in roots:
        packages, folder = [], root
        for part in name.split("."):
            folder /= part
            if (package := folder / "__init__.py").is_file():
                packages.append(package)
        if packages[-1:] == [folder / "__init__.py"]:
            return packages[:-1], packages[-1]
        if (module := folder.with_name(f"{folder.name}.py")).is_file():
            return packages, module
    return [], None


def local_modules(entry_files: Iterable[Path], root: Path, repository: Path) -> list[Path]:
    """The entry files and every file in the repository that they import, however indirectly."""
    pending = list(entry_files)
    # A script can import what lies beside it.
    roots = import_roots(root) + [f.parent for f in pending if not _in_package(f)]
    found: set[Path] = set()
    while pending:
        file = pending.pop()
        if file in found or not real_path(file).is_relative_to(repository):
            continue
        found.add(file)
        if file.suffix == ".py" and (tree := parse_module(file)):
            for name, level in _imports(tree):
                where = list(file.parents)[level - 1 : level] if level else roots
                packages, module = module_files(name, where)
                pending += [*packages, module] if module else packages
    return sorted(found)


def _in_package(file: Path) -> bool:
    return file.with_name("__init__.py").exists()


def _imports(tree: ast.Module) -> Iterator[tuple[str, int]]:
    """Each module that may be imported, with the number of leading dots."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield from ((alias.name, 0) for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                yield module or "__init__", level
                yield from ((".".join(filter(None, [module, a.name])), level) for a in names)
            case ast.Call(
                func=ast.Attribute(attr="import_module") | ast.Name(id="import_module"),
                args=[ast.Constant(value=str(name))],
            ) if all(part.isidentifier() for part in name.split(".")):
                yield name, 0


def defined_names(tree: ast.Module) -> set[str] | None:
    """Every name that the module could define, or None if reading cannot tell."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                names.add(name)
            case ast.ClassDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                names.add(name)
            case ast.alias(name=name, asname=asname):
                names.add(asname or name.partition(".")[0])
            case ast.Name(id="globals" | "exec" | "setattr"):
                return None
    return None if names & {"*", "__getattr__"} else names
