"""Conditions in manifests: names, literals, comparisons, `in`, `and`, `or` and `not`."""

import ast
import warnings
from collections.abc import Mapping

# As YAML spells them.
LITERALS = {"true": True, "false": False, "null": None}
_LONGEST = 1000
_ALLOWED = (
    *(ast.Expression, ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple),
    *(ast.BoolOp, ast.boolop, ast.UnaryOp, ast.Not, ast.USub, ast.Compare, ast.cmpop),
)


def names_in(condition: str) -> set[str]:
    """Raises ValueError if it is no condition."""
    if len(condition) > _LONGEST:
        raise ValueError(f"it is longer than {_LONGEST} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(condition.strip(), mode="eval")))
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(getattr(error, "msg", "it is nested too deeply")) from None
    if other := next((node for node in nodes if not isinstance(node, _ALLOWED)), None):
        raise ValueError(f"`{ast.unparse(other)}` is more than a comparison")
    return {node.id for node in nodes if isinstance(node, ast.Name)} - LITERALS.keys()


def holds(condition: str | None, values: Mapping[str, object]) -> bool:
    """An absent condition holds. Raises on values that cannot be compared."""
    if condition is None:
        return True
    from simpleeval import EvalWithCompoundTypes

    names_in(condition)
    return bool(EvalWithCompoundTypes(names={**values, **LITERALS}).eval(condition))
