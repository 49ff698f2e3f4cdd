"""List the tools that an agent's code hands to its framework."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gatewright.features.learning.findings import Found, FoundTool
from gatewright.features.learning.graphs import reachable
from gatewright.features.learning.program import Program, TopLevelName
from gatewright.features.learning.scanning import decorated_tool
from gatewright.features.learning.syntax import (
    Function,
    assignments,
    keyword,
    last_name,
    parameters,
    returned,
    summary,
    text_of,
)

# The calls that take tools without a keyword, and the place of that argument.
_TAKES_TOOLS = {
    "ToolNode": 0,
    "bind_tools": 0,
    "FunctionToolset": 0,
    "create_agent": 1,
    "create_react_agent": 1,
    "create_tool_calling_agent": 1,
}
# The calls that make a tool of a function, or a list of a list.
_WRAPS = {
    *("function_tool", "tool", "Tool", "FunctionTool", "LongRunningFunctionTool"),
    *("StructuredTool", "from_function", "list"),
}


class _Expression(NamedTuple):
    """Something that stands where a tool, or a list of tools, is expected."""

    node: ast.AST
    owner: TopLevelName


def tools_of(code: Sequence[TopLevelName], program: Program) -> list[FoundTool]:
    """Return the tools that these definitions offer to a model, or that are among them."""
    offered = [
        _Expression(node, owner)
        for owner in code
        for each in owner.nodes
        for node in _offered(each, owner, program)
    ]
    expressions = reachable(offered, lambda each: _parts(each, program))
    return [tool for each in expressions if (tool := _as_tool(each, program))]


def _offered(node: ast.AST, owner: TopLevelName, program: Program) -> Iterator[ast.AST]:
    """Yield what this node hands over as tools."""
    if isinstance(node, Function) and decorated_tool(node, owner.file):
        yield node
    yield from (value for target, value in assignments(node) if _is_tools_attribute(target))
    if not isinstance(node, ast.Call):
        return
    if given := keyword(node, "tools"):
        yield given
    if isinstance(node.func, ast.Attribute) and _is_tools_attribute(node.func.value):
        yield from node.args
    place = _TAKES_TOOLS.get(last_name(node.func))
    if factory := _function_called(node, owner, program):
        names = [each.arg for each in parameters(factory)]
        place = names.index("tools") if "tools" in names else None
    if place is not None:
        yield from node.args[place : place + 1]


def _is_tools_attribute(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == "tools"


def _function_called(call: ast.Call, owner: TopLevelName, program: Program) -> Function | None:
    called = program.resolve_in(call.func, owner).definition
    return next((e for e in called.values if isinstance(e, Function)), None) if called else None


def _parts(expression: _Expression, program: Program) -> list[_Expression]:
    """Return the expressions that this one takes its tools from."""
    node, owner = expression
    parts: Sequence[ast.AST] = []
    match node:
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            parts = items
        case ast.Starred(value=inner) | ast.Await(value=inner):
            parts = [inner]
        case ast.BinOp(left=first, right=second) | ast.IfExp(body=first, orelse=second):
            parts = [first, second]
        case ast.Name(id=name) if name in owner.locals:
            parts = [*owner.locals[name], *owner.local_additions.get(name, [])]
        case ast.Name() | ast.Attribute():
            named = program.resolve_in(node, owner)
            if named.definition and not named.attributes:
                owner = named.definition
                parts = [*owner.values, *owner.additions]
        case ast.Call() if last_name(node) in _WRAPS and not _given_name(node):
            parts = _wrapped(node)
        case ast.Call() if function := _function_called(node, owner, program):
            owner = program.resolve_in(node.func, owner).definition or owner
            parts = returned(function)
    return [_Expression(part, owner) for part in parts]


def _wrapped(call: ast.Call) -> list[ast.expr]:
    given = keyword(call, "func", "function", "coroutine")
    return [given] if given else call.args[:1]


def _given_name(call: ast.Call) -> str | None:
    """Return the name that a call gives to the tool that it makes."""
    if last_name(call) == "as_tool" or last_name(call) in _WRAPS:
        given = keyword(call, "name", "name_override", "tool_name")
        return text_of(given or next(iter(call.args), None))
    return None


def _as_tool(expression: _Expression, program: Program) -> FoundTool | None:
    node, owner = expression
    if isinstance(node, Function):
        plain = Found(node.name, owner.file, node.lineno, summary(node))
        is_top_level = node in owner.values
        return FoundTool(
            decorated_tool(node, owner.file) or plain, node.name if is_top_level else None
        )
    if not isinstance(node, ast.Call):
        return None
    name = (
        _agent_name(node, owner, program) if last_name(node) == "AgentTool" else _given_name(node)
    )
    return FoundTool(Found(name, owner.file, node.lineno)) if name else None


def _agent_name(call: ast.Call, owner: TopLevelName, program: Program) -> str | None:
    """Return the name of the agent in ADK's `AgentTool(agent)`, which is the tool's name too."""
    given = keyword(call, "agent") or next(iter(call.args), None)
    agent = program.resolve_in(given, owner).definition if given else None
    calls = [each for each in agent.values if isinstance(each, ast.Call)] if agent else []
    return text_of(keyword(calls[-1], "name")) if calls else None
