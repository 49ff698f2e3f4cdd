"""Follow an expression through names and calls, to what it is made of."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gatewright.features.learning.graphs import reachable
from gatewright.features.learning.python_code.namespaces import TopLevelName
from gatewright.features.learning.python_code.program import Program, Reference
from gatewright.features.learning.python_code.syntax import (
    Function,
    dotted_name,
    keyword_argument,
    last_name,
    name_assignments,
    returned_values,
    string_value,
)

# A text is put together from parts this many levels deep, which also ends a circle of them.
_MOST_DEPTH = 8


@dataclass(frozen=True)
class Expression:
    """A node of the repository's code, with the scopes in which its names are looked up."""

    node: ast.AST
    # The innermost comes first.
    scopes: tuple[TopLevelName, ...]
    program: Program

    def at(self, node: ast.AST) -> "Expression":
        """Return another node of the same code."""
        return replace(self, node=node)

    def entered(self) -> "Expression":
        """Return this function with a scope of its own, apart from the functions beside it."""
        function = self.node
        assert isinstance(function, Function)
        file = self.scopes[0].file
        scope = TopLevelName(function.name, file, function.lineno, [function], code=[function])
        return replace(self, scopes=(scope, *self.scopes))

    @property
    def reference(self) -> Reference:
        """Return what it names at the top level of a module, unless it is a local name."""
        name = dotted_name(self.node)
        if not name or any(name[0] in scope.locals for scope in self.scopes):
            return Reference()
        return self.program.resolve(name, self.scopes[0].file)

    def argument(self, place: int | None, *names: str) -> "Expression | None":
        """Return the argument of this call that has one of these names, or else this place."""
        if not isinstance(self.node, ast.Call):
            return None
        given = keyword_argument(self.node, *names)
        if given is None and place is not None and place < len(self.node.args):
            given = self.node.args[place]
        return self.at(given) if given else None

    def assigned(self) -> list["Expression"]:
        """Return all that it may stand for through names alone, itself first."""
        return self._following(is_through_calls=False)

    def origins(self) -> list["Expression"]:
        """Return the same, and what the repository's functions that it calls may return."""
        return self._following(is_through_calls=True)

    def function(self) -> "Expression | None":
        """Return the repository's function that it names."""
        named = (each for each in self.assigned() if isinstance(each.node, Function))
        found = next(named, None)
        return found.entered() if found else None

    def class_(self) -> "Expression | None":
        """Return the repository's class that it names."""
        return next((each for each in self.assigned() if isinstance(each.node, ast.ClassDef)), None)

    def text(self, depth: int = _MOST_DEPTH) -> str | None:
        """Return the string that it stands for, if the code spells that out."""
        for origin in self.origins() if depth else ():
            parts = [origin.at(part).text(depth - 1) for part in _parts_of_text(origin.node)]
            if parts and None not in parts:
                return "".join(filter(None, parts))
            if string_value(origin.node) is not None:
                return string_value(origin.node)
        return None

    def _following(self, *, is_through_calls: bool) -> list["Expression"]:
        by_node = {self.node: self}

        def next_nodes(node: ast.AST) -> Iterator[ast.AST]:
            current = by_node[node]
            steps = [*current._values(), *(current._results() if is_through_calls else ())]
            for step in steps:
                by_node.setdefault(step.node, step)
                yield step.node

        return [by_node[node] for node in reachable([self.node], next_nodes)]

    def _values(self) -> Iterator["Expression"]:
        """Yield what it stands for at one remove."""
        match self.node:
            case ast.Await(value=value) | ast.FormattedValue(value=value):
                yield self.at(value)
            case ast.BoolOp(values=values):
                yield from map(self.at, values)
            case ast.IfExp(body=body, orelse=otherwise):
                yield from map(self.at, [body, otherwise])
            case ast.Name(id=name) if any(name in scope.locals for scope in self.scopes):
                scope = next(scope for scope in self.scopes if name in scope.locals)
                yield from map(self.at, scope.locals[name])
            case ast.Name() | ast.Attribute():
                yield from self._top_level_values()

    def _top_level_values(self) -> Iterator["Expression"]:
        reference = self.reference
        if reference.definition is None:
            return
        for value in reference.definition.values:
            found = Expression(value, (reference.definition,), self.program)
            if not reference.attributes:
                yield found
            elif len(reference.attributes) == 1:
                yield from found._members(reference.attributes[0])

    def _members(self, name: str) -> Iterator["Expression"]:
        """Yield the method or the default of this name, if it is a class or makes an object."""
        named = self.node.func if isinstance(self.node, ast.Call) else self.node
        owner = self.at(named).reference.definition
        scopes = (owner,) if owner else self.scopes
        for value in owner.values if owner else [self.node]:
            for statement in value.body if isinstance(value, ast.ClassDef) else ():
                members = dict(name_assignments(statement))
                if isinstance(statement, Function) and statement.name == name:
                    yield Expression(statement, scopes, self.program)
                elif name in members:
                    yield Expression(members[name], scopes, self.program)

    def _results(self) -> Iterator["Expression"]:
        if not isinstance(self.node, ast.Call):
            return
        function = self.at(self.node.func).function()
        if function and isinstance(function.node, Function):
            yield from map(function.at, returned_values(function.node))
        elif last_name(self.node) == "getenv" or dotted_name(self.node.func)[-2:-1] == ("environ",):
            yield from map(self.at, self.node.args[1:2])


def _parts_of_text(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.JoinedStr(values=values):
            return values
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return [left, right]
    return []
