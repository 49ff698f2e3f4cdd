"""The top-level names of one module, each with the code that shapes its value."""

import ast
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from gatewright.compiler.repository.modules import parse_module
from gatewright.features.learning.findings import FoundItem
from gatewright.features.learning.python_code.imports import ImportedName
from gatewright.features.learning.python_code.syntax import (
    Function,
    all_nodes,
    assignments,
    first_name,
    is_main_block,
    last_name,
    name_assignments,
    statements_in,
)

# The name given to the statements that belong to no other name, the main block among them.
_SCRIPT = "__main__"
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
    # Its values, and what changes it later, as `agent.handoffs.append(other)` and `@agent.tool` do.
    code: list[ast.AST] = field(default_factory=list)

    @property
    def item(self) -> FoundItem:
        """Return its name and place."""
        return FoundItem(self.name, self.file, self.line)

    @property
    def runs_on_import(self) -> bool:
        """Tell whether importing its module runs its code, as it does that of an assignment."""
        return bool(self.values) and not isinstance(self.values[-1], Function | ast.ClassDef)

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """Return all the nodes of its code. A node comes before the nodes inside it."""
        return all_nodes(self.code)

    @cached_property
    def calls(self) -> list[ast.Call]:
        """Return all the calls in its code."""
        return [node for node in self.nodes if isinstance(node, ast.Call)]

    @cached_property
    def locals(self) -> dict[str, list[ast.AST]]:
        """Return the names bound inside its functions, with the values that are written out."""
        values_by_name: dict[str, list[ast.AST]] = defaultdict(list)
        for node in self.nodes:
            if isinstance(node, ast.arg):
                values_by_name.setdefault(node.arg, [])
            elif isinstance(node, Function) and node.name != self.name:
                values_by_name[node.name].append(node)
            elif isinstance(node, ast.stmt):
                for name, value in name_assignments(node):
                    values_by_name[name].append(value)
        return dict(values_by_name)

    @cached_property
    def local_additions(self) -> dict[str, list[ast.AST]]:
        """Return what is put into each of its local names that is a list."""
        additions_by_name: dict[str, list[ast.AST]] = defaultdict(list)
        for call in self.calls:
            addition = _added_to_list(call)
            if addition:
                additions_by_name[first_name(call)].append(addition)
        return dict(additions_by_name)


class Namespace:
    """The top-level names of one module: those that it defines, and those that it imports."""

    def __init__(self, file: Path, imports: Iterable[ImportedName]) -> None:
        self._file = file
        # The statements that belong to no name, which are what the module does as a script.
        self.script = TopLevelName(_SCRIPT, file, 1)
        self.definitions = {_SCRIPT: self.script}
        self.imports: dict[str, ImportedName] = {}
        self.star_imports: list[ImportedName] = []
        for imported in imports:
            self._add_import(imported)
        tree = parse_module(file)
        if tree:
            for statement in statements_in(tree.body):
                self._add_statement(statement)

    def binds(self, name: str) -> bool:
        """Tell whether the module defines the name, or imports it by name."""
        return name in self.definitions or name in self.imports

    def _add_import(self, imported: ImportedName) -> None:
        if imported.alias == "*":
            self.star_imports.append(imported)
        elif imported.alias:
            self.imports.setdefault(imported.alias, imported)
        else:
            package = imported.parts[0]
            self.imports.setdefault(package, ImportedName((package,)))

    def _add_statement(self, statement: ast.stmt) -> None:
        """Add a top-level statement to the definitions that it shapes."""
        if isinstance(statement, Function | ast.ClassDef):
            self._define(statement.name, statement, statement.lineno)
            self._add_to_decorating_objects(statement)
        elif isinstance(statement, ast.Expr):
            changed = self._definition_changed_by(statement.value)
            changed.code.append(statement.value)
            addition = _added_to_list(statement.value)
            if addition:
                changed.additions.append(addition)
        elif is_main_block(statement):
            self.script.code.append(statement)
        for target, value in assignments(statement):
            if isinstance(target, ast.Name):
                self._define(target.id, value, statement.lineno)
            else:
                self._definition_changed_by(target).code.append(statement)

    def _define(self, name: str, value: ast.AST, line: int) -> None:
        # The `except ImportError: Agent = None` of an optional library hides nothing.
        if name in self.imports and isinstance(value, ast.Constant):
            return
        definition = self.definitions.setdefault(name, TopLevelName(name, self._file, line))
        definition.values.append(value)
        definition.code.append(value)

    def _add_to_decorating_objects(self, decorated: Function | ast.ClassDef) -> None:
        """Record that `agent` uses a function that is decorated with `@agent.tool`."""
        for decorator in decorated.decorator_list:
            owner = self.definitions.get(first_name(decorator))
            if owner and not any(isinstance(value, Function) for value in owner.values):
                owner.code.append(ast.Name(decorated.name, ast.Load()))

    def _definition_changed_by(self, node: ast.expr) -> TopLevelName:
        return self.definitions.get(first_name(node), self.script)


def _added_to_list(node: ast.AST) -> ast.expr | None:
    """Return `x` for a call such as `items.append(x)`."""
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Name()), args=[*_, added]):
            if last_name(node) in _ADDS_TO_LIST:
                return added
    return None
