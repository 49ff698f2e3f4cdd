"""Conditions in manifests: names, `name.key`, literals, comparisons, `in`, `and`, `or`, `not`."""

import ast
import warnings
from collections.abc import Iterator, Mapping
from functools import lru_cache

# As YAML spells them.
LITERALS = {"true": True, "false": False, "null": None}
_LONGEST = 1000
_ALLOWED = (
    *(ast.Expression, ast.Name, ast.Attribute, ast.Load, ast.Constant, ast.List, ast.Tuple),
    *(ast.BoolOp, ast.boolop, ast.UnaryOp, ast.Not, ast.USub, ast.Compare, ast.cmpop),
)


@lru_cache(maxsize=1024)
def _parts(condition: str) -> list[ast.AST]:
    if len(condition) > _LONGEST:
        raise ValueError(f"it is longer than {_LONGEST} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(condition.strip(), mode="eval")))
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(getattr(error, "msg", "it is nested too deeply")) from None
    if other := next((node for node in nodes if not isinstance(node, _ALLOWED)), None):
        raise ValueError(f"`{ast.unparse(other)}` is more than a comparison")
    return nodes


def names_in(condition: str) -> set[str]:
    """Each with its keys, as `name.key`. Raises ValueError if it is no condition."""
    parts = _parts(condition)
    inner = {id(part.value) for part in parts if isinstance(part, ast.Attribute)}
    named = (p for p in parts if isinstance(p, ast.Name | ast.Attribute) and id(p) not in inner)
    return {ast.unparse(part) for part in named} - LITERALS.keys()


def compared_with(name: str, condition: str) -> Iterator[object]:
    """The literals that `name` is said to equal or not, or to be among."""
    for part in _parts(condition):
        if isinstance(part, ast.Compare) and name in map(
            ast.unparse, [part.left, *part.comparators]
        ):
            is_search = (
                isinstance(part.ops[0], ast.In | ast.NotIn) and ast.unparse(part.left) != name
            )
            if not is_search:
                yield from (each.value for each in ast.walk(part) if isinstance(each, ast.Constant))


def look_up(name: str, values: Mapping[str, object]) -> object:
    """Raises ValueError for a key that is absent, which must never read as false."""
    first, *keys = name.split(".")
    value = values[first]
    for key in keys:
        if not isinstance(value, Mapping) or key not in value:
            raise ValueError(f"`{first}` has no `{key}`")
        value = value[key]
    return value


def holds(condition: str | None, values: Mapping[str, object]) -> bool:
    """An absent condition holds. Raises on values that cannot be compared."""
    if condition is None:
        return True
    from simpleeval import EvalWithCompoundTypes

    _parts(condition)
    evaluator = EvalWithCompoundTypes(names={**values, **LITERALS}, functions={})
    evaluator.nodes[ast.Attribute] = lambda node: look_up(ast.unparse(node), values)
    return bool(evaluator.eval(condition))
