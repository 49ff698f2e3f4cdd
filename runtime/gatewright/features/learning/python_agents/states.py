"""Work out under which keys of its state a LangGraph graph takes its input and gives its answer."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from gatewright.features.learning.graphs import reachable
from gatewright.features.learning.python_code.namespaces import TopLevelName
from gatewright.features.learning.python_code.program import Program
from gatewright.features.learning.python_code.syntax import (
    keyword_argument,
    keyword_or_first_argument,
    last_name,
    string_value,
)
from gatewright.features.learning.python_code.values import UncompiledGraph
from gatewright.runtime.worker.child.frameworks.langchain_keys import (
    HISTORY_KEYS,
    INPUT_KEYS,
    OUTPUT_KEYS,
)

_MESSAGES = "messages"
# The library's own states, which hold a conversation.
_WITH_MESSAGES = {"MessagesState", "AgentState"}
_LIKE_AN_INPUT = re.compile(r"(\w+_)?(input|query|question|request|message|topic|task)")
# The likeliest first.
_LIKE_AN_ANSWER = (
    re.compile(r"final_(answer|response|reply|output|result|report|summary|text)"),
    re.compile(r"(\w+_)?(answer|response|reply|output)|report"),
)
# The adapter finds an answer under any of these by itself.
_KNOWN_OUTPUT_KEYS = {"structured_response", *OUTPUT_KEYS}

# An expression that names a class, and the code that the expression is in.
_ClassReference = tuple[ast.expr, TopLevelName]


@dataclass
class StateKeys:
    """The `framework` settings that a graph needs, and a note for each that is not plain."""

    settings: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def state_keys(graph: UncompiledGraph, definition: TopLevelName, program: Program) -> StateKeys:
    """Name the keys that the adapter would not find by itself. `definition` holds the graph."""
    keys = StateKeys()
    inputs = _schema_keys(graph, program, "input_schema", "input")
    inputs = [key for key in inputs if key not in HISTORY_KEYS]
    written = _written_keys(definition, program)
    unwritten = [key for key in inputs if key not in written]
    input_key = _settle_input_key(keys, inputs, unwritten)

    outputs = _schema_keys(graph, program, "output_schema", "output")
    replies_in_messages = input_key == _MESSAGES and _MESSAGES in outputs
    if not replies_in_messages:
        not_answers = (input_key, _MESSAGES, *HISTORY_KEYS)
        _settle_output_key(keys, [key for key in outputs if key not in not_answers])
    return keys


def _settle_input_key(keys: StateKeys, inputs: list[str], unwritten: list[str]) -> str | None:
    """Return the key that will get the input, and add any setting or note that this needs.

    `unwritten` are the inputs that no node of the graph sets.
    """
    unwritten_inputs = _matching(_LIKE_AN_INPUT, unwritten)
    known_key = next((key for key in INPUT_KEYS if key in inputs), None)
    if known_key == _MESSAGES and unwritten_inputs:
        keys.notes.append(
            f"It gets the input in `messages`. If it needs that in {_listed(unwritten_inputs)}, "
            "set `framework.input_key`."
        )
    if known_key or not inputs:
        return known_key

    choices = [key for key in inputs if key not in OUTPUT_KEYS] or inputs
    if len(choices) == 1:
        return choices[0]
    guess = _first_sole_key([unwritten_inputs, unwritten, _matching(_LIKE_AN_INPUT, choices)])
    if guess:
        keys.settings["input_key"] = guess
    else:
        keys.notes.append(
            f"Its state has {_listed(choices)}: name the one for the input "
            "in `framework.input_key`, or it will not run."
        )
    return guess


def _settle_output_key(keys: StateKeys, outputs: list[str]) -> None:
    """Add a setting or a note if the adapter could not tell which of the outputs is the answer."""
    if len(outputs) <= 1 or not _KNOWN_OUTPUT_KEYS.isdisjoint(outputs):
        return
    guess = _first_sole_key(_matching(pattern, outputs) for pattern in _LIKE_AN_ANSWER)
    if guess:
        keys.settings["output_key"] = guess
    else:
        keys.notes.append(
            f"Its answer is all of {_listed(outputs)}, unless `framework.output_key` names one."
        )


def _matching(pattern: re.Pattern[str], keys: list[str]) -> list[str]:
    return [key for key in keys if pattern.fullmatch(key)]


def _first_sole_key(groups: Iterable[list[str]]) -> str | None:
    """Return the key of the first group that has just one."""
    return next((group[0] for group in groups if len(group) == 1), None)


def _listed(keys: list[str]) -> str:
    return ", ".join(f"`{key}`" for key in keys)


def _schema_keys(graph: UncompiledGraph, program: Program, *keywords: str) -> list[str]:
    """Return the keys of the schema that one of these arguments gives, or else of the state."""
    if graph.call is None or graph.owner is None:
        return []
    state = keyword_or_first_argument(graph.call, "state_schema")
    schema = keyword_argument(graph.call, *keywords) or state
    if schema is None:
        return []

    classes = reachable([(schema, graph.owner)], lambda subclass: _bases(subclass, program))
    keys = []
    for name, owner in reversed(classes):
        definition = program.resolve_in(name, owner).definition
        if definition:
            for value in definition.values:
                keys += _fields(value)
        elif last_name(name) in _WITH_MESSAGES:
            keys.append(_MESSAGES)
    return list(dict.fromkeys(keys))


def _bases(subclass: _ClassReference, program: Program) -> list[_ClassReference]:
    name, owner = subclass
    definition = program.resolve_in(name, owner).definition
    if definition is None:
        return []
    bases = []
    for value in definition.values:
        if isinstance(value, ast.ClassDef):
            bases += [(base, definition) for base in value.bases]
    return bases


def _fields(schema: ast.AST) -> list[str]:
    """Return the fields of a class, or of `TypedDict("State", {...})`."""
    match schema:
        case ast.ClassDef(body=body):
            return [last_name(node.target) for node in body if isinstance(node, ast.AnnAssign)]
        case ast.Call(args=[_, ast.Dict(keys=keys)]):
            return [name for name in map(string_value, keys) if name]
    return []


def _written_keys(graph: TopLevelName, program: Program) -> set[str | None]:
    """Return the keys that the graph's nodes may set."""
    keys: set[str | None] = set()
    for definition in reachable([graph], program.uses):
        for node in definition.nodes:
            keys.update(_keys_set_by(node))
    return keys


def _keys_set_by(node: ast.AST) -> list[str | None]:
    match node:
        case (
            ast.Return(value=ast.Dict(keys=keys))
            | ast.Lambda(body=ast.Dict(keys=keys))
            | ast.keyword(arg="update", value=ast.Dict(keys=keys))
        ):
            return [string_value(key) for key in keys]
        case ast.Subscript(slice=key, ctx=ast.Store()):
            return [string_value(key)]
        case ast.Attribute(attr=name, ctx=ast.Store()):
            return [name]
    return []
