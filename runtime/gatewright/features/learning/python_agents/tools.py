"""List the tools that an agent's code hands to its framework."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gatewright.features.learning.findings import FoundItem, FoundTool
from gatewright.features.learning.graphs import reachable
from gatewright.features.learning.python_code.namespaces import TopLevelName
from gatewright.features.learning.python_code.program import Program
from gatewright.features.learning.python_code.scanning import decorated_tool
from gatewright.features.learning.python_code.syntax import (
    Function,
    assignments,
    docstring_summary,
    keyword_argument,
    keyword_or_first_argument,
    last_name,
    positional_parameters,
    returned_values,
    string_value,
)

# The calls that take tools without a keyword, and the position of that argument.
_TOOLS_POSITION = {
    "ToolNode": 0,
    "bind_tools": 0,
    "FunctionToolset": 0,
    "create_agent": 1,
    "create_react_agent": 1,
    "create_tool_calling_agent": 1,
}
# The calls that make a tool of a function, or a list of a list.
_WRAPPERS = {
    "FunctionTool",
    "LongRunningFunctionTool",
    "StructuredTool",
    "Tool",
    "from_function",
    "function_tool",
    "list",
    "tool",
}


class _ToolExpression(NamedTuple):
    """Something that stands where a tool, or a list of tools, is expected."""

    node: ast.AST
    # The code that it is in.
    owner: TopLevelName


def offered_tools(code: Sequence[TopLevelName], program: Program) -> list[FoundTool]:
    """Return the tools that these definitions offer to a model, or that are among them."""
    offers = []
    for owner in code:
        for node in owner.nodes:
            offers += _expressions(_offered_by(node, owner, program), owner)
    expressions = reachable(offers, lambda expression: _sources_of(expression, program))
    tools = (_as_tool(expression, program) for expression in expressions)
    return [tool for tool in tools if tool]


def _expressions(nodes: Iterable[ast.AST], owner: TopLevelName) -> list[_ToolExpression]:
    return [_ToolExpression(node, owner) for node in nodes]


def _offered_by(node: ast.AST, owner: TopLevelName, program: Program) -> Iterator[ast.AST]:
    """Yield what this node hands over as tools."""
    if isinstance(node, Function) and decorated_tool(node, owner.file):
        yield node
    elif isinstance(node, ast.Call):
        yield from _tool_arguments(node, owner, program)
    else:
        yield from (value for target, value in assignments(node) if _is_tools_attribute(target))


def _tool_arguments(call: ast.Call, owner: TopLevelName, program: Program) -> Iterator[ast.expr]:
    by_keyword = keyword_argument(call, "tools")
    if by_keyword:
        yield by_keyword
    # As in `agent.tools.append(search)`.
    if isinstance(call.func, ast.Attribute) and _is_tools_attribute(call.func.value):
        yield from call.args
    position = _position_of_tools(call, owner, program)
    if position is not None and position < len(call.args):
        yield call.args[position]


def _position_of_tools(call: ast.Call, owner: TopLevelName, program: Program) -> int | None:
    function = _function_in(program.resolve_in(call.func, owner).definition)
    if function is None:
        return _TOOLS_POSITION.get(last_name(call.func))
    names = [parameter.arg for parameter in positional_parameters(function)]
    return names.index("tools") if "tools" in names else None


def _is_tools_attribute(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == "tools"


def _function_in(definition: TopLevelName | None) -> Function | None:
    if definition is None:
        return None
    return next((value for value in definition.values if isinstance(value, Function)), None)


def _sources_of(expression: _ToolExpression, program: Program) -> list[_ToolExpression]:
    """Return the expressions that this one takes its tools from."""
    node, owner = expression
    match node:
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return _expressions(items, owner)
        case ast.Starred(value=inner) | ast.Await(value=inner):
            return _expressions([inner], owner)
        case ast.BinOp(left=first, right=second) | ast.IfExp(body=first, orelse=second):
            return _expressions([first, second], owner)
        case ast.Name() | ast.Attribute():
            return _sources_of_name(node, owner, program)
        case ast.Call():
            return _sources_of_call(node, owner, program)
    return []


def _sources_of_name(
    node: ast.Name | ast.Attribute, owner: TopLevelName, program: Program
) -> list[_ToolExpression]:
    if isinstance(node, ast.Name) and node.id in owner.locals:
        additions = owner.local_additions.get(node.id, [])
        return _expressions(owner.locals[node.id] + additions, owner)
    reference = program.resolve_in(node, owner)
    definition = reference.definition
    if definition is None or reference.attributes:
        return []
    return _expressions(definition.values + definition.additions, definition)


def _sources_of_call(
    call: ast.Call, owner: TopLevelName, program: Program
) -> list[_ToolExpression]:
    if last_name(call) in _WRAPPERS and not _name_given_by(call):
        wrapped = keyword_or_first_argument(call, "func", "function", "coroutine")
        return _expressions([wrapped], owner) if wrapped else []
    definition = program.resolve_in(call.func, owner).definition
    function = _function_in(definition)
    if definition is None or function is None:
        return []
    return _expressions(returned_values(function), definition)


def _as_tool(expression: _ToolExpression, program: Program) -> FoundTool | None:
    """Return the tool that the expression is, if it is one by itself."""
    node, owner = expression
    if isinstance(node, Function):
        return _function_as_tool(node, owner)
    if not isinstance(node, ast.Call):
        return None
    if last_name(node) == "AgentTool":
        name = _name_of_wrapped_agent(node, owner, program)
    else:
        name = _name_given_by(node)
    return FoundTool(FoundItem(name, owner.file, node.lineno)) if name else None


def _function_as_tool(function: Function, owner: TopLevelName) -> FoundTool:
    item = decorated_tool(function, owner.file)
    if item is None:
        item = FoundItem(function.name, owner.file, function.lineno, docstring_summary(function))
    is_top_level = function in owner.values
    return FoundTool(item, function.name if is_top_level else None)


def _name_given_by(call: ast.Call) -> str | None:
    """Return the name that a call gives to the tool that it makes."""
    if last_name(call) != "as_tool" and last_name(call) not in _WRAPPERS:
        return None
    return string_value(keyword_or_first_argument(call, "name", "name_override", "tool_name"))


def _name_of_wrapped_agent(call: ast.Call, owner: TopLevelName, program: Program) -> str | None:
    """Return the name of the agent in ADK's `AgentTool(agent)`, which is the tool's name too."""
    argument = keyword_or_first_argument(call, "agent")
    agent = program.resolve_in(argument, owner).definition if argument else None
    if agent is None:
        return None
    calls = [value for value in agent.values if isinstance(value, ast.Call)]
    return string_value(keyword_argument(calls[-1], "name")) if calls else None
