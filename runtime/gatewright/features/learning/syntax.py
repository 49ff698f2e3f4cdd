"""Small questions about Python syntax trees."""

import ast
from collections.abc import Iterable, Iterator

from gatewright.features.learning.imports import Parts

Function = ast.FunctionDef | ast.AsyncFunctionDef


def dotted(node: ast.AST | None) -> Parts:
    """Return the parts of a name such as `a.b.c`, or nothing for any other expression."""
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    return (node.id, *reversed(attributes)) if isinstance(node, ast.Name) else ()


def last_name(node: ast.AST | None) -> str:
    """Return `c` for each of `c`, `a.b.c`, `c(...)` and `a.c[...](...)`."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def first_name(node: ast.AST) -> str:
    """Return `a` for each of `a`, `a.b[0]` and `a.b(...).c(...)`."""
    while isinstance(node, ast.Call | ast.Subscript | ast.Attribute):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def text_of(node: ast.AST | None) -> str | None:
    """Return the value of a string literal."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def keyword(call: ast.Call, *names: str) -> ast.expr | None:
    """Return the value of the first keyword argument that has one of these names."""
    return next((each.value for each in call.keywords if each.arg in names), None)


def summary(function: Function) -> str | None:
    """Return the first line of the function's docstring."""
    return (ast.get_docstring(function) or "").partition("\n")[0] or None


def parameters(function: Function) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args]


def returned(function: Function) -> list[ast.expr]:
    """Return what the function itself may return, leaving out the functions inside it."""
    statements = statements_in(function.body)
    return [each.value for each in statements if isinstance(each, ast.Return) and each.value]


def is_main_block(node: ast.AST) -> bool:
    """Tell whether this is `if __name__ == "__main__":`, which an import does not run."""
    match node:
        case ast.If(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right])):
            return "__name__" in (last_name(left), last_name(right))
    return False


def statements_in(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield a block's statements in order, and those of its branches and loops.

    Functions, classes and the main block are yielded whole, and not entered.
    """
    pending: list[ast.AST] = [*reversed([*body])]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.stmt):
            yield node
        if not (isinstance(node, Function | ast.ClassDef) or is_main_block(node)):
            blocks = (ast.stmt, ast.ExceptHandler, ast.match_case)
            pending += [each for each in ast.iter_child_nodes(node) if isinstance(each, blocks)][
                ::-1
            ]


def assignments(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Yield each target of an assignment with its value, taking `a, b = x, y` apart."""
    match node:
        case ast.Assign(targets=targets, value=value):
            for target in targets:
                if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
                    yield from zip(target.elts, value.elts, strict=False)
                else:
                    yield target, value
        case ast.AnnAssign(target=target, value=ast.expr() as value):
            yield target, value
        case ast.AugAssign(target=target, value=value):
            yield target, value
