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
from gatewright.features.learning.python_code.namespaces import TopLevelName
from gatewright.features.learning.python_code.program import Program
from gatewright.features.learning.python_code.syntax import (
    Function,
    dotted_name,
    last_name,
    methods_of,
    returned_values,
)

# The methods of an agent that return an agent.
_COPYING_METHODS = {"clone", "with_config", "with_retry", "with_types", "model_copy"}


@dataclass(frozen=True)
class UncompiledGraph:
    """A graph of LangGraph that is not compiled yet."""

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
    graph: UncompiledGraph | None = None


@dataclass(frozen=True)
class ChatModel:
    """A model of LangChain, which makes an agent of the chain that it is in."""


@dataclass(frozen=True)
class ClassInstance:
    """An object of one of the repository's classes, whose methods may make agents."""

    class_node: ast.ClassDef
    # The code that the class is defined in.
    owner: TopLevelName


@dataclass(frozen=True)
class ValueFactory:
    """A class or function, with what a call of it returns."""

    result: "InferredValue"
    is_from_library: bool = False


# None stands for every value that has nothing to do with agents, or that reading cannot tell.
InferredValue = AgentObject | UncompiledGraph | ChatModel | ClassInstance | ValueFactory | None


class ValueInferrer:
    """Gives the value of an expression as far as agents go. It looks at each expression once."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._values: dict[ast.AST | TopLevelName, InferredValue] = {}

    def value_of(self, definition: TopLevelName) -> InferredValue:
        """Return the value that a top-level name holds."""
        return self.value_in(definition, definition)

    def value_in(self, node: ast.AST | TopLevelName, owner: TopLevelName) -> InferredValue:
        """Return the value of an expression in the code of `owner`."""
        try:
            return self._value(node, owner)
        except RecursionError:
            return None

    def _value(self, node: ast.AST | TopLevelName, owner: TopLevelName) -> InferredValue:
        if node not in self._values:
            # A name that is defined through itself finds this None.
            self._values[node] = None
            self._values[node] = self._infer(node, owner)
        return self._values[node]

    def _last_known(self, nodes: Iterable[ast.AST], owner: TopLevelName) -> InferredValue:
        """Return the value of the last of the nodes whose value is known."""
        value = None
        for node in nodes:
            value = self._value(node, owner) or value
        return value

    def _infer(self, node: ast.AST | TopLevelName, owner: TopLevelName) -> InferredValue:
        match node:
            case TopLevelName():
                return self._infer_definition(node)
            case ast.Name(id=name) if name in owner.locals:
                return self._last_known(owner.locals[name], owner)
            case ast.Name() | ast.Attribute():
                return self._infer_name(node, owner)
            case ast.Call():
                return self._infer_call(node, owner)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                return self._infer_function(node, owner)
            case ast.ClassDef():
                return self._infer_class(node, owner)
        return self._infer_operation(node, owner)

    def _infer_definition(self, definition: TopLevelName) -> InferredValue:
        # Each assignment sees the one before it, as in `graph = graph.compile()`.
        for node in definition.values:
            self._values[definition] = self._value(node, definition) or self._values[definition]
        return self._values[definition]

    def _infer_name(self, node: ast.Name | ast.Attribute, owner: TopLevelName) -> InferredValue:
        reference = self._program.resolve_in(node, owner)
        factory = _library_factory(reference.library_name)
        if factory:
            return factory
        if reference.definition and not reference.attributes:
            return self._value(reference.definition, reference.definition)
        if isinstance(node, ast.Attribute):
            return self._infer_attribute(self._value(node.value, owner), node.attr)
        return None

    def _infer_attribute(self, value: InferredValue, name: str) -> InferredValue:
        match value:
            case (ClassInstance() as instance) | ValueFactory(result=ClassInstance() as instance):
                methods = methods_of(instance.class_node)
                namesakes = [method for method in methods if method.name == name]
                return self._last_known(namesakes, instance.owner)
        return _library_method(value, name)

    def _infer_call(self, call: ast.Call, owner: TopLevelName) -> InferredValue:
        match dotted_name(call.func):
            case (*_, "cast"):
                return self._last_known(call.args[1:], owner)
            case (*_, "partial"):
                wrapped = self._last_known(call.args[:1], owner)
                return ValueFactory(wrapped.result) if isinstance(wrapped, ValueFactory) else None
        if self._program.resolve_in(call.func, owner).library_name == "asyncio.run":
            return self._last_known(call.args[:1], owner)
        factory = self._value(call.func, owner)
        if not isinstance(factory, ValueFactory):
            return None
        return _result_of_call(factory, call, owner)

    def _infer_function(self, function: Function, owner: TopLevelName) -> InferredValue:
        if any(self._is_graph_entrypoint(node, owner) for node in function.decorator_list):
            return AgentObject(LANGGRAPH)
        result = self._last_known(returned_values(function), owner)
        return ValueFactory(result) if result else None

    def _is_graph_entrypoint(self, decorator: ast.expr, owner: TopLevelName) -> bool:
        """Tell whether this is LangGraph's `@entrypoint`, which makes a graph of a function."""
        name = decorator.func if isinstance(decorator, ast.Call) else decorator
        library_name = self._program.resolve_in(name, owner).library_name
        return library_name.startswith("langgraph.") and last_name(decorator) == "entrypoint"

    def _infer_class(self, class_node: ast.ClassDef, owner: TopLevelName) -> InferredValue:
        base = self._last_known(class_node.bases, owner)
        if isinstance(base, ValueFactory) and isinstance(base.result, AgentObject):
            return ValueFactory(base.result)
        return ValueFactory(ClassInstance(class_node, owner))

    def _infer_operation(self, node: ast.AST, owner: TopLevelName) -> InferredValue:
        match node:
            case ast.Subscript(value=generic):
                # `Agent[Context]` makes what `Agent` makes.
                value = self._value(generic, owner)
                return value if isinstance(value, ValueFactory) else None
            case ast.Await(value=awaited):
                return self._value(awaited, owner)
            case ast.IfExp(body=preferred, orelse=fallback):
                return self._last_known([fallback, preferred], owner)
            case ast.BoolOp(values=operands):
                return self._last_known(operands, owner)
            case ast.BinOp(left=left, op=ast.BitOr(), right=right):
                links = (self._value(left, owner), self._value(right, owner))
                if any(isinstance(link, ChatModel | AgentObject) for link in links):
                    return AgentObject(CHAIN)
        return None


def _library_factory(full_name: str) -> ValueFactory | None:
    """Return the value of a library's name, if calling it makes an agent, a graph or a model."""
    framework = framework_of(full_name)
    if framework:
        return ValueFactory(AgentObject(framework), is_from_library=True)
    if makes_builder(full_name):
        return ValueFactory(UncompiledGraph(), is_from_library=True)
    if makes_chat_model(full_name):
        return ValueFactory(ChatModel())
    return None


def _library_method(value: InferredValue, name: str) -> ValueFactory | None:
    """Return the value of a method of a library's object or class."""
    match value:
        case UncompiledGraph() if name == "compile":
            return ValueFactory(AgentObject(LANGGRAPH, graph=value))
        case UncompiledGraph() if name.startswith(("add_", "set_")):
            return ValueFactory(value)
        case ChatModel() if name.startswith(("bind", "with_")):
            return ValueFactory(value)
        case AgentObject() if name in _COPYING_METHODS:
            return ValueFactory(value)
        case ValueFactory(result=AgentObject()) if name.startswith("from_"):
            return value
    return None


def _result_of_call(factory: ValueFactory, call: ast.Call, owner: TopLevelName) -> InferredValue:
    """Return what the call makes. A library's object remembers the call, for its arguments."""
    if factory.is_from_library and isinstance(factory.result, AgentObject):
        return AgentObject(factory.result.framework, call)
    if factory.is_from_library and last_name(call) == "StateGraph":
        return UncompiledGraph(call, owner)
    return factory.result
