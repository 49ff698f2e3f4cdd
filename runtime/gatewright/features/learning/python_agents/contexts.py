"""Tell whether a framework's agent needs a context object that only its owner can make."""

import ast

from gatewright.features.learning.libraries import AGENTS_SDK
from gatewright.features.learning.python_agents.candidates import Candidate
from gatewright.features.learning.python_code.program import Program
from gatewright.features.learning.python_code.syntax import (
    decorator_names,
    keyword_argument,
    last_name,
)
from gatewright.features.learning.python_code.values import AgentObject

# As a context's type, these ask for nothing.
_NO_TYPE = ("", "Any", "object", "NoneType")


def context_to_supply(candidate: Candidate, program: Program) -> str | None:
    """Return the type of the agent's context, unless a call without arguments makes one."""
    context_type = _context_type(candidate.agent) if candidate.agent else None
    if context_type is None or last_name(context_type) in _NO_TYPE:
        return None
    definition = program.resolve_in(context_type, candidate.definition).definition
    if definition and any(map(_has_only_defaults, definition.values)):
        return None
    return last_name(context_type)


def _context_type(agent: AgentObject) -> ast.expr | None:
    """Return `Shop` for each of `Agent[Shop](...)` and `Agent(deps_type=Shop)`."""
    if agent.call is None:
        return None
    if agent.framework is AGENTS_SDK and isinstance(agent.call.func, ast.Subscript):
        return agent.call.func.slice
    return keyword_argument(agent.call, "deps_type", "context_schema")


def _has_only_defaults(node: ast.AST) -> bool:
    """Tell whether this is a dataclass or a pydantic model in which every field has a value."""
    if not isinstance(node, ast.ClassDef):
        return False
    bases = {last_name(base) for base in node.bases}
    if bases.union(decorator_names(node)) not in ({"dataclass"}, {"BaseModel"}):
        return False
    return all(field.value for field in node.body if isinstance(field, ast.AnnAssign))
