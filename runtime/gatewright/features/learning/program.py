"""The repository's Python code, as a graph of top-level names and the names that each uses."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from gatewright.compiler.repository.modules import parse_module
from gatewright.features.learning.findings import Found
from gatewright.features.learning.graphs import origins, reachable
from gatewright.features.learning.imports import Imported, ImportLayout, Parts
from gatewright.features.learning.libraries import package_of
from gatewright.features.learning.scanning import Scan
from gatewright.features.learning.syntax import (
    Function,
    assignments,
    dotted,
    first_name,
    is_main_block,
    last_name,
    statements_in,
)

# The name given to the statements that belong to no other name, the main block among them.
SCRIPT = "__main__"
# Re-exports are followed this far, which also ends a circle of them.
_MOST_HOPS = 30
_FEW_STARS = 8
_ADDS_TO_LIST = {"append", "extend", "insert"}


@dataclass(eq=False)
class TopLevelName:
    """A top-level name of a module, with all the code that shapes its value."""

    name: str
    file: Path
    line: int
    # What is assigned to it: expressions, functions or classes.
    values: list[ast.AST] = field(default_factory=list)
    # What is put into it afterwards, if it is a list.
    additions: list[ast.AST] = field(default_factory=list)
    # Also what changes it later, as `agent.handoffs.append(other)` and `@agent.tool` do.
    code: list[ast.AST] = field(default_factory=list)

    @property
    def found(self) -> Found:
        return Found(self.name, self.file, self.line)

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return [node for each in self.code for node in ast.walk(each)]

    @cached_property
    def locals(self) -> dict[str, list[ast.AST]]:
        """The names bound inside its functions, with their values where those are written."""
        found: dict[str, list[ast.AST]] = defaultdict(list)
        for node in self.nodes:
            if isinstance(node, ast.arg):
                found.setdefault(node.arg, [])
            elif isinstance(node, Function) and node.name != self.name:
                found[node.name].append(node)
            elif isinstance(node, ast.stmt):
                for target, value in assignments(node):
                    if isinstance(target, ast.Name):
                        found[target.id].append(value)
        return dict(found)

    @cached_property
    def local_additions(self) -> dict[str, list[ast.AST]]:
        """What is put into each of those names that is a list."""
        found: dict[str, list[ast.AST]] = defaultdict(list)
        for node in self.nodes:
            if addition := _addition(node):
                found[first_name(node)].append(addition)
        return dict(found)


@dataclass(frozen=True)
class Reference:
    """What a dotted name stands for: a definition of the repository, or a library's name."""

    definition: TopLevelName | None = None
    # The attributes that are taken of the definition.
    attributes: Parts = ()
    library_name: str = ""


@dataclass
class Namespace:
    """The top-level names of one module."""

    definitions: dict[str, TopLevelName] = field(default_factory=dict)
    imports: dict[str, Imported] = field(default_factory=dict)
    star_imports: list[Imported] = field(default_factory=list)


class Program:
    """Follows names from module to module. It reads a module's names when they are first needed."""

    def __init__(self, root: Path, scans: Mapping[Path, Scan]) -> None:
        self.scans = scans
        self.layout = ImportLayout(root, scans)
        self._imports: dict[Path, list[Path]] = {}
        self._importers: dict[Path, list[Path]] = defaultdict(list)
        self._libraries: dict[Path, set[str]] = defaultdict(set)
        self._bases: dict[Path, Parts] = {}
        self._namespaces: dict[Path, Namespace] = {}
        self._exporters: dict[Path, dict[str, Path]] = {}
        self._references: dict[TopLevelName, list[Reference]] = {}
        for file in scans:
            self._link(file, is_in_src=file.parent == root / "src")
        self._needs_base_of = origins(self._bases, self._importers.__getitem__)

    def _link(self, file: Path, is_in_src: bool) -> None:
        imported = self.layout.packages_around(file)
        for name in self.scans[file].imports:
            located = self.layout.locate(name, file)
            if located is None:
                if not name.level:
                    self._libraries[file].add(package_of(".".join(name.parts)))
                continue
            imported.append(located.file)
            if located.base:
                self._bases[file] = located.base
            if is_in_src if name.level else name.parts[0] == "src":
                self.layout.src_is_package = True
        self._imports[file] = [*dict.fromkeys(imported)]
        for each in self._imports[file]:
            self._importers[each].append(file)

    def libraries(self, file: Path) -> set[str]:
        """Return the packages from outside the repository that the file imports itself."""
        return self._libraries[file]

    def imported_by(self, files: Iterable[Path]) -> list[Path]:
        """Return the files and all that they import, however indirectly."""
        return reachable(files, self._imports.__getitem__)

    def importing(self, files: Iterable[Path]) -> list[Path]:
        """Return the files and all that import them, however indirectly."""
        return reachable(files, self._importers.__getitem__)

    def home(self, file: Path) -> Path:
        """Return the folder from which the file, and all that it imports, can be imported."""
        in_need = self._needs_base_of.get(file)
        return self.layout.home(file, self._bases[in_need] if in_need else None)

    def namespace(self, file: Path) -> Namespace:
        if file not in self._namespaces:
            self._namespaces[file] = _read_namespace(file, self.scans[file].imports)
        return self._namespaces[file]

    def resolve(self, name: Parts, file: Path) -> Reference:
        """Return what a dotted name stands for at the top level of the file."""
        for _ in range(_MOST_HOPS):
            file = self._holder(name[0], file)
            names = self.namespace(file)
            if name[0] in names.definitions:
                return Reference(names.definitions[name[0]], name[1:])
            if name[0] not in names.imports:
                break
            source = names.imports[name[0]]
            located = self.layout.locate(source, file, name[1:])
            if located is None:
                full_name = ".".join(source.parts + name[1:])
                return Reference(library_name="" if source.level else full_name)
            file = located.file
            name = located.rest
            # A package often hides its module `graph` behind that module's own `graph`.
            if not (name and self._binds(self._holder(name[0], file), name[0])):
                name = (file.stem, *name)
        return Reference()

    def resolve_in(self, node: ast.AST, owner: TopLevelName) -> Reference:
        """Return what an expression in a definition's code names, unless that is local to it."""
        name = dotted(node)
        if not name or name[0] in owner.locals:
            return Reference()
        return self.resolve(name, owner.file)

    def references(self, definition: TopLevelName) -> list[Reference]:
        """Return all that the definition's code names."""
        if definition not in self._references:
            inner = {node.value for node in definition.nodes if isinstance(node, ast.Attribute)}
            named = (e for e in definition.nodes if isinstance(e, ast.Name | ast.Attribute))
            names = (dotted(node) for node in named if node not in inner)
            self._references[definition] = [
                self.resolve(name, definition.file)
                for name in dict.fromkeys(names)
                if name and name[0] not in definition.locals
            ]
        return self._references[definition]

    def uses(self, definition: TopLevelName) -> Iterator[TopLevelName]:
        return (each.definition for each in self.references(definition) if each.definition)

    def _binds(self, file: Path, name: str) -> bool:
        names = self.namespace(file)
        return name in names.definitions or name in names.imports

    def _holder(self, name: str, file: Path) -> Path:
        """Return the module that binds the name: the file itself, or one that it imports whole."""
        if self._binds(file, name):
            return file
        # Modules share the table of a package's names, and a package searches one of its own.
        is_hub = len(self.namespace(file).star_imports) > _FEW_STARS
        for source in [file] if is_hub else self._starred(file):
            if source not in self._exporters:
                modules = reachable([source], self._starred)
                self._exporters[source] = {
                    each: module
                    for module in reversed(modules)
                    for each in (
                        *self.namespace(module).definitions,
                        *self.namespace(module).imports,
                    )
                }
            if name in self._exporters[source]:
                return self._exporters[source][name]
        return file

    def _starred(self, file: Path) -> list[Path]:
        located = (self.layout.locate(each, file) for each in self.namespace(file).star_imports)
        return [each.file for each in located if each]


def _read_namespace(file: Path, imports: Iterable[Imported]) -> Namespace:
    names = Namespace()
    for source in imports:
        if source.alias == "*":
            names.star_imports.append(source)
        elif source.alias:
            names.imports.setdefault(source.alias, source)
        else:
            names.imports.setdefault(source.parts[0], Imported(source.parts[:1]))
    tree = parse_module(file) or ast.Module([], [])
    names.definitions[SCRIPT] = TopLevelName(SCRIPT, file, 1)
    for statement in statements_in(tree.body):
        _file_statement(statement, names, file)
    return names


def _file_statement(statement: ast.stmt, names: Namespace, file: Path) -> None:
    """Add a top-level statement to the definitions that it shapes."""
    definitions = names.definitions

    def define(name: str, value: ast.AST) -> None:
        # The `except ImportError: Agent = None` of an optional library hides nothing.
        if name not in names.imports or not isinstance(value, ast.Constant):
            definition = definitions.setdefault(name, TopLevelName(name, file, statement.lineno))
            definition.values.append(value)
            definition.code.append(value)

    if isinstance(statement, Function | ast.ClassDef):
        define(statement.name, statement)
        for decorator in statement.decorator_list:
            owner = definitions.get(first_name(decorator))
            if owner and not any(isinstance(each, Function) for each in owner.values):
                owner.code.append(ast.Name(statement.name, ast.Load()))
    elif isinstance(statement, ast.Expr):
        changed = definitions.get(first_name(statement.value), definitions[SCRIPT])
        changed.code.append(statement.value)
        if addition := _addition(statement.value):
            changed.additions.append(addition)
    elif is_main_block(statement):
        definitions[SCRIPT].code.append(statement)
    for target, value in assignments(statement):
        if isinstance(target, ast.Name):
            define(target.id, value)
        else:
            definitions.get(first_name(target), definitions[SCRIPT]).code.append(statement)


def _addition(node: ast.AST) -> ast.expr | None:
    """Return `x` for a call such as `items.append(x)`."""
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Name()), args=[*_, added]):
            return added if last_name(node) in _ADDS_TO_LIST else None
    return None
