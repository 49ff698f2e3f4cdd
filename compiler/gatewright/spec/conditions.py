"""Conditions in manifests: names, `name.key`, literals, comparisons, `in`, `and`, `or`, `not`."""

import ast
import warnings
from collections.abc import Iterator, Mapping
from functools import lru_cache

# These are spelt as in YAML.
LITERALS = {"true": True, "false": False, "null": None}
_MAX_LENGTH = 1000
_VALUE_NODES = (ast.Name, ast.Attribute, ast.Load, ast.Constant, ast.List, ast.Tuple)
_OPERATOR_NODES = (ast.BoolOp, ast.boolop, ast.UnaryOp, ast.Not, ast.USub, ast.Compare, ast.cmpop)
_ALLOWED_NODES = (ast.Expression, *_VALUE_NODES, *_OPERATOR_NODES)


def condition_holds(condition: str | None, values: Mapping[str, object]) -> bool:
    """Return whether a condition holds, as an absent one does. Raise if it cannot be evaluated."""
    if condition is None:
        return True
    from simpleeval import EvalWithCompoundTypes

    # This refuses much that the evaluator would allow.
    _parse(condition)
    evaluator = EvalWithCompoundTypes(names={**values, **LITERALS}, functions={})
    evaluator.nodes[ast.Attribute] = lambda node: look_up(ast.unparse(node), values)
    return bool(evaluator.eval(condition))


def names_in(condition: str) -> set[str]:
    """Return the names in a condition, as `name` or `name.key`. Raise ValueError if it is none."""
    nodes = _parse(condition)
    # The `a` of `a.b` is a node too, but only the whole is wanted.
    before_a_dot = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    names = set()
    for node in nodes:
        if isinstance(node, ast.Name | ast.Attribute) and node not in before_a_dot:
            names.add(ast.unparse(node))
    return names - LITERALS.keys()


def compared_with(name: str, condition: str) -> Iterator[object]:
    """Yield the literals that `name` is compared with, or is said to be among."""
    for node in _parse(condition):
        if isinstance(node, ast.Compare) and _compares(node, name):
            yield from (part.value for part in ast.walk(node) if isinstance(part, ast.Constant))


def look_up(name: str, values: Mapping[str, object]) -> object:
    """Return the value of `name.key`. An absent key raises ValueError, and never reads as false."""
    first, *keys = name.split(".")
    value = values[first]
    for key in keys:
        if not isinstance(value, Mapping) or key not in value:
            raise ValueError(f"`{first}` has no `{key}`")
        value = value[key]
    return value


@lru_cache(maxsize=1024)
def _parse(condition: str) -> list[ast.AST]:
    """Return every node of a condition's syntax tree, or raise ValueError with what is wrong."""
    if len(condition) > _MAX_LENGTH:
        raise ValueError(f"it is longer than {_MAX_LENGTH} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(condition.strip(), mode="eval")
    except SyntaxError as error:
        raise ValueError(error.msg) from None
    except (RecursionError, MemoryError):
        raise ValueError("it is nested too deeply") from None
    nodes = list(ast.walk(tree))
    for node in nodes:
        if not isinstance(node, _ALLOWED_NODES):
            raise ValueError(f"`{ast.unparse(node)}` is more than a comparison")
    return nodes


def _compares(comparison: ast.Compare, name: str) -> bool:
    if ast.unparse(comparison.left) == name:
        return True
    # `'x' in name` searches the value, and so says nothing of what the whole of it is.
    if isinstance(comparison.ops[0], ast.In | ast.NotIn):
        return False
    return any(ast.unparse(operand) == name for operand in comparison.comparators)
