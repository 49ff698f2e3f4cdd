"""Small questions about Python syntax trees."""

import ast
from collections.abc import Iterable, Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
# A dotted name, or a path from the root, split into its parts.
Parts = tuple[str, ...]

_BLOCKS = (ast.stmt, ast.ExceptHandler, ast.match_case)


def dotted_name(node: ast.AST | None) -> Parts:
    """Return the parts of a name such as `a.b.c`, or nothing for any other expression."""
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    if not isinstance(node, ast.Name):
        return ()
    return (node.id, *reversed(attributes))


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


def string_value(node: ast.AST | None) -> str | None:
    """Return the value of a string literal, or None for any other node."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return None


def keyword_argument(call: ast.Call, *names: str) -> ast.expr | None:
    """Return the value of the first keyword argument that has one of these names."""
    for keyword in call.keywords:
        if keyword.arg in names:
            return keyword.value
    return None


def keyword_or_first_argument(call: ast.Call, *names: str) -> ast.expr | None:
    """Return the keyword argument of one of these names, or else the first positional one."""
    return keyword_argument(call, *names) or next(iter(call.args), None)


def docstring_summary(function: Function) -> str | None:
    """Return the first line of the function's docstring."""
    docstring = ast.get_docstring(function) or ""
    return docstring.partition("\n")[0] or None


def positional_parameters(function: Function) -> list[ast.arg]:
    """Return the parameters that can be given by position."""
    return [*function.args.posonlyargs, *function.args.args]


def decorator_names(definition: Function | ast.ClassDef) -> list[str]:
    """Return the last name of each decorator, such as `get` for `@app.get("/")`."""
    return [last_name(decorator) for decorator in definition.decorator_list]


def methods_of(class_node: ast.ClassDef) -> list[Function]:
    """Return the functions in the body of a class."""
    return [node for node in class_node.body if isinstance(node, Function)]


def returned_values(function: Function) -> list[ast.expr]:
    """Return what the function itself may return, leaving out the functions inside it."""
    return [
        statement.value
        for statement in statements_in(function.body)
        if isinstance(statement, ast.Return) and statement.value
    ]


def is_main_block(node: ast.AST) -> bool:
    """Tell whether this is `if __name__ == "__main__":`, which an import does not run."""
    match node:
        case ast.If(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right])):
            return "__name__" in (last_name(left), last_name(right))
    return False


def is_skipped_on_import(node: ast.AST) -> bool:
    """Tell whether this is a function, a class or the main block, whose code waits to be used."""
    return isinstance(node, Function | ast.ClassDef) or is_main_block(node)


def all_nodes(trees: Iterable[ast.AST]) -> list[ast.AST]:
    """Return the nodes of all the trees. A node comes before the nodes inside it."""
    nodes: list[ast.AST] = []
    for tree in trees:
        nodes += ast.walk(tree)
    return nodes


def statements_in(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield a block's statements in order, and those of its branches and loops.

    Functions, classes and the main block are yielded whole, and not entered.
    """
    stack: list[ast.AST] = list(body)
    stack.reverse()
    while stack:
        node = stack.pop()
        if isinstance(node, ast.stmt):
            yield node
        if not is_skipped_on_import(node):
            children = [child for child in ast.iter_child_nodes(node) if isinstance(child, _BLOCKS)]
            stack += reversed(children)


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


def name_assignments(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Yield each plain name that a statement assigns to, with its value."""
    for target, value in assignments(node):
        if isinstance(target, ast.Name):
            yield target.id, value
