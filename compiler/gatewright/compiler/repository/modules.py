"""Find a project's Python modules and what they import, by reading them and never running them."""

import ast
import sys
import warnings
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.repository.paths import real_path

_PACKAGE_FILE = "__init__.py"
_IMPORTING_FUNCTIONS = ("import_module", "__import__")
_LONGEST_SHEBANG = 200


class ProjectModule(NamedTuple):
    """A file of the project that some code imports."""

    name: str
    # The file that first led to it. It is None for one where the code starts.
    importer: Path | None
    # The full name of each module that it may import, with the line.
    imports: list[tuple[str, int]]


class _ImportedName(NamedTuple):
    """A module that a file may import, as the file spells it."""

    name: str
    # The number of leading dots.
    level: int
    line: int


def import_roots(root: Path) -> list[Path]:
    """Return the folders from which a project's modules are imported."""
    return [root, root / "src"]


def is_python(file: Path) -> bool:
    """Tell whether a file is Python, by its suffix or, if it has none, by its `#!` line."""
    if file.suffix or not file.is_file():
        return file.suffix == ".py"
    with file.open("rb") as script:
        first_line = script.readline(_LONGEST_SHEBANG)
    return first_line.startswith(b"#!") and b"python" in first_line


def parse_module(file: Path) -> ast.Module | None:
    """Return a file's syntax tree, or None if Python would refuse it, which a run will report."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, RecursionError, MemoryError, OSError):
        return None


def module_files(name: str, roots: Iterable[Path]) -> tuple[list[Path], Path | None]:
    """Return the package files that importing `name` runs on the way, and the module's own file."""
    for root in roots:
        packages = []
        path = root
        for part in name.split("."):
            path /= part
            if (path / _PACKAGE_FILE).is_file():
                packages.append(path / _PACKAGE_FILE)
        if packages and packages[-1] == path / _PACKAGE_FILE:
            return packages[:-1], packages[-1]
        module = path.with_name(f"{path.name}.py")
        if module.is_file():
            return packages, module
    return [], None


def local_modules(entry_files: Iterable[Path], root: Path, repository: Path) -> list[Path]:
    """Return, sorted, the entry files and every file in the repository that they import."""
    return sorted(imports_of(entry_files, root, repository))


def imports_of(
    entry_files: Iterable[Path], root: Path, repository: Path, more_roots: Iterable[Path] = ()
) -> dict[Path, ProjectModule]:
    """Describe the entry files and all files of the repository that they import, at any remove."""
    entries = list(entry_files)
    # A script can import what lies beside it.
    script_folders = [file.parent for file in entries if not _is_in_package(file)]
    roots = [*import_roots(root), *script_folders, *more_roots]

    modules: dict[Path, ProjectModule] = {}
    # Each file comes with the file that imports it.
    pending = deque[tuple[Path, Path | None]]((file, None) for file in entries)
    while pending:
        file, importer = pending.popleft()
        if file in modules or not real_path(file).is_relative_to(repository):
            continue
        name_parts = _name_parts(file, roots)
        imports = []
        for imported in _read_imports(file):
            imports.append((_absolute_name(imported, name_parts), imported.line))
            pending += [(path, file) for path in _files_run_by(imported, file, roots)]
        modules[file] = ProjectModule(_dotted_name(name_parts), importer, imports)
    return modules


def unresolved_names(modules: Collection[ProjectModule]) -> set[str]:
    """Return the top-level names that the modules import, and that none of them has."""
    imported: set[str] = set()
    for module in modules:
        imported.update(name.partition(".")[0] for name, _ in module.imports)
    resolved = {module.name.partition(".")[0] for module in modules}
    return imported - resolved - sys.stdlib_module_names


def defined_names(tree: ast.Module) -> set[str] | None:
    """Return every name that a module could define, or None if reading it cannot tell."""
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
    if "*" in names or "__getattr__" in names:
        return None
    return names


def _is_in_package(file: Path) -> bool:
    return file.with_name(_PACKAGE_FILE).exists()


def _name_parts(file: Path, roots: Iterable[Path]) -> tuple[str, ...]:
    """Return the parts of the shortest name by which the file can be imported."""
    stem = file.with_suffix("")
    names = [stem.relative_to(root).parts for root in roots if file.is_relative_to(root)]
    return min(names, key=len, default=(file.stem,))


def _dotted_name(parts: Sequence[str]) -> str:
    return ".".join(parts).removesuffix(".__init__")


def _absolute_name(imported: _ImportedName, importer_parts: Sequence[str]) -> str:
    package = importer_parts[: -imported.level] if imported.level else ()
    return _dotted_name([*package, imported.name])


def _files_run_by(imported: _ImportedName, importer: Path, roots: list[Path]) -> list[Path]:
    if imported.level:
        # The slice is empty if the dots lead above the top of the file system.
        roots = list(importer.parents)[imported.level - 1 : imported.level]
    packages, module = module_files(imported.name, roots)
    return [*packages, module] if module else packages


def _read_imports(file: Path) -> Iterator[_ImportedName]:
    tree = parse_module(file) if is_python(file) else None
    if tree is None:
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield _ImportedName(alias.name, 0, node.lineno)
        elif isinstance(node, ast.ImportFrom):
            yield from _names_in_import_from(node)
        elif isinstance(node, ast.Call) and _is_importing_call(node):
            yield from _names_in_importing_call(node)


def _names_in_import_from(node: ast.ImportFrom) -> Iterator[_ImportedName]:
    yield _ImportedName(node.module or "__init__", node.level, node.lineno)
    # Each name that is imported may be a module too.
    prefix = f"{node.module}." if node.module else ""
    for alias in node.names:
        yield _ImportedName(prefix + alias.name, node.level, node.lineno)


def _is_importing_call(call: ast.Call) -> bool:
    match call.func:
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name in _IMPORTING_FUNCTIONS
        case _:
            return False


def _names_in_importing_call(call: ast.Call) -> Iterator[_ImportedName]:
    by_keyword = [keyword.value for keyword in call.keywords if keyword.arg == "name"]
    for argument in call.args[:1] + by_keyword:
        if not isinstance(argument, ast.Constant):
            continue
        text = str(argument.value)
        name = text.lstrip(".")
        if all(part.isidentifier() for part in name.split(".")):
            yield _ImportedName(name, len(text) - len(name), call.lineno)
