"""Work out which names hold a framework's agent, by following assignments and calls."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass

from gatewright.features.learning.libraries import (
    CHAIN,
    LANGGRAPH,
    KnownFramework,
    framework_of,
    makes_builder,
    makes_chat_model,
)
from gatewright.features.learning.program import Program, TopLevelName
from gatewright.features.learning.syntax import Function, dotted, last_name, returned

# Methods of an agent that return an agent.
_COPIES = {"clone", "with_config", "with_retry", "with_types", "model_copy"}


@dataclass(frozen=True)
class Builder:
    """A graph that is not compiled yet."""

    # The call of `StateGraph` that made it, and the code that this call is in.
    call: ast.Call | None = None
    owner: TopLevelName | None = None


@dataclass(frozen=True)
class AgentObject:
    """An agent of a framework."""

    framework: KnownFramework
    # The call of the framework that made it, if that was seen.
    call: ast.Call | None = None
    # What it was compiled from, if it is a graph.
    builder: Builder | None = None


@dataclass(frozen=True)
class ChatModel:
    """A model of LangChain, which makes an agent of the chain that it is in."""


@dataclass(frozen=True)
class Instance:
    """An object of one of the repository's classes, whose methods may make agents."""

    of: ast.ClassDef
    owner: TopLevelName


@dataclass(frozen=True)
class Maker:
    """A class or function, with what a call of it returns."""

    result: "Value"
    is_of_library: bool = False


# None stands for every value that has nothing to do with agents, or that reading cannot tell.
Value = AgentObject | Builder | ChatModel | Instance | Maker | None


class Evaluator:
    """Gives the value of an expression as far as agents go. It looks at each expression once."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._values: dict[ast.AST | TopLevelName, Value] = {}

    def value_of(self, definition: TopLevelName) -> Value:
        return self.value_in(definition, definition)

    def value_in(self, node: ast.AST | TopLevelName, owner: TopLevelName) -> Value:
        """Return the value of an expression in the code of `owner`."""
        try:
            return self._value(node, owner)
        except RecursionError:
            return None

    def _value(self, node: ast.AST | TopLevelName, owner: TopLevelName) -> Value:
        if node not in self._values:
            # This is what a name finds that is defined through itself.
            self._values[node] = None
            self._values[node] = self._evaluate(node, owner)
        return self._values[node]

    def _last_known(self, nodes: Iterable[ast.AST], owner: TopLevelName) -> Value:
        values = [self._value(node, owner) for node in nodes]
        return next((value for value in reversed(values) if value), None)

    def _evaluate(self, node: ast.AST | TopLevelName, owner: TopLevelName) -> Value:
        match node:
            case TopLevelName():
                return self._assigned(node)
            case ast.Name(id=name) if name in owner.locals:
                return self._last_known(owner.locals[name], owner)
            case ast.Name() | ast.Attribute():
                return self._named(node, owner)
            case ast.Call():
                return self._called(node, owner)
            case ast.Subscript(value=generic):
                value = self._value(generic, owner)
                return value if isinstance(value, Maker) else None
            case ast.Await(value=inner):
                return self._value(inner, owner)
            case ast.IfExp(body=first, orelse=second):
                return self._last_known([second, first], owner)
            case ast.BinOp(left=first, op=ast.BitOr(), right=second):
                links = (self._value(first, owner), self._value(second, owner))
                has_model = any(isinstance(each, ChatModel | AgentObject) for each in links)
                return AgentObject(CHAIN) if has_model else None
            case ast.BoolOp(values=choices):
                return self._last_known(choices, owner)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                return self._function(node, owner)
            case ast.ClassDef(bases=bases):
                inherited = self._last_known(bases, owner)
                if isinstance(inherited, Maker) and isinstance(inherited.result, AgentObject):
                    return Maker(inherited.result)
                return Maker(Instance(node, owner))
        return None

    def _assigned(self, definition: TopLevelName) -> Value:
        # Each assignment sees the one before it, as in `graph = graph.compile()`.
        for node in definition.values:
            self._values[definition] = self._value(node, definition) or self._values[definition]
        return self._values[definition]

    def _named(self, node: ast.Name | ast.Attribute, owner: TopLevelName) -> Value:
        reference = self._program.resolve_in(node, owner)
        if framework := framework_of(reference.library_name):
            return Maker(AgentObject(framework), is_of_library=True)
        if makes_builder(reference.library_name):
            return Maker(Builder(), is_of_library=True)
        if makes_chat_model(reference.library_name):
            return Maker(ChatModel())
        if reference.definition and not reference.attributes:
            return self._value(reference.definition, reference.definition)
        if isinstance(node, ast.Attribute):
            return self._attribute(self._value(node.value, owner), node.attr)
        return None

    def _attribute(self, value: Value, name: str) -> Value:
        match value:
            case Builder() if name == "compile":
                return Maker(AgentObject(LANGGRAPH, builder=value))
            case Builder() if name.startswith(("add_", "set_")):
                return Maker(value)
            case ChatModel() if name.startswith(("bind", "with_")):
                return Maker(value)
            case AgentObject() if name in _COPIES:
                return Maker(value)
            case Maker(result=AgentObject()) if name.startswith("from_"):
                return value
            case Instance(of=kind, owner=owner) | Maker(result=Instance(of=kind, owner=owner)):
                methods = (e for e in kind.body if isinstance(e, Function) and e.name == name)
                return self._last_known(methods, owner)
        return None

    def _called(self, call: ast.Call, owner: TopLevelName) -> Value:
        if dotted(call.func)[-1:] == ("cast",):
            return self._last_known(call.args[1:], owner)
        if self._program.resolve_in(call.func, owner).library_name == "asyncio.run":
            return self._last_known(call.args[:1], owner)
        if dotted(call.func)[-1:] == ("partial",):
            maker = self._last_known(call.args[:1], owner)
            return Maker(maker.result) if isinstance(maker, Maker) else None
        maker = self._value(call.func, owner)
        if not isinstance(maker, Maker):
            return None
        if maker.is_of_library and isinstance(maker.result, AgentObject):
            return AgentObject(maker.result.framework, call)
        if maker.is_of_library and last_name(call) == "StateGraph":
            return Builder(call, owner)
        return maker.result

    def _function(self, function: Function, owner: TopLevelName) -> Value:
        for decorator in function.decorator_list:
            name = self._program.resolve_in(getattr(decorator, "func", decorator), owner)
            if name.library_name.startswith("langgraph.") and last_name(decorator) == "entrypoint":
                return AgentObject(LANGGRAPH)
        result = self._last_known(returned(function), owner)
        return Maker(result) if result else None
