"""Work out under which keys of its state a LangGraph graph takes its input and gives its answer."""

import ast
import re
from dataclasses import dataclass, field

from gatewright.features.learning.graphs import reachable
from gatewright.features.learning.objects import Builder
from gatewright.features.learning.program import Program, TopLevelName
from gatewright.features.learning.syntax import keyword, last_name, text_of
from gatewright.runtime.worker.frameworks.langchain import HISTORY_KEYS, INPUT_KEYS, OUTPUT_KEYS

_MESSAGES = "messages"
# The library's own states, which hold a conversation.
_WITH_MESSAGES = {"MessagesState", "AgentState"}
_LIKE_AN_INPUT = re.compile(r"(\w+_)?(input|query|question|request|message|topic|task)")
# The likeliest first.
_LIKE_AN_ANSWER = (
    re.compile(r"final_(answer|response|reply|output|result|report|summary|text)"),
    re.compile(r"(\w+_)?(answer|response|reply|output)|report"),
)


@dataclass
class StateKeys:
    """The `framework` settings that a graph needs, and a note for each that is not plain."""

    settings: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def state_keys(builder: Builder, graph: TopLevelName, program: Program) -> StateKeys:
    """Name the keys that the adapter would not find by itself."""
    found = StateKeys()
    inputs = _schema_keys(builder, program, "input_schema", "input")
    inputs = [key for key in inputs if key not in HISTORY_KEYS]
    written = _written_keys(graph, program)
    unwritten = [key for key in inputs if key not in written]
    asked = [key for key in unwritten if _LIKE_AN_INPUT.fullmatch(key)]
    choices = [key for key in inputs if key not in OUTPUT_KEYS] or inputs
    input_key = next((key for key in INPUT_KEYS if key in inputs), None)
    if input_key == _MESSAGES and asked:
        found.notes.append(
            f"It gets the input in `messages`. If it needs that in {_listed(asked)}, "
            "set `framework.input_key`."
        )
    elif input_key is None and len(choices) == 1:
        input_key = choices[0]
    elif input_key is None and choices:
        named = [key for key in choices if _LIKE_AN_INPUT.fullmatch(key)]
        if input_key := _first_alone(asked, unwritten, named):
            found.settings["input_key"] = input_key
        else:
            found.notes.append(
                f"Its state has {_listed(choices)}: name the one for the input "
                "in `framework.input_key`, or it will not run."
            )

    outputs = _schema_keys(builder, program, "output_schema", "output")
    has_reply = input_key == _MESSAGES and _MESSAGES in outputs
    outputs = [key for key in outputs if key not in (input_key, _MESSAGES, *HISTORY_KEYS)]
    if has_reply or len(outputs) < 2 or {*outputs} & {"structured_response", *OUTPUT_KEYS}:
        return found
    matches = ([*filter(pattern.fullmatch, outputs)] for pattern in _LIKE_AN_ANSWER)
    if output_key := _first_alone(*matches):
        found.settings["output_key"] = output_key
    else:
        found.notes.append(
            f"Its answer is all of {_listed(outputs)}, unless `framework.output_key` names one."
        )
    return found


def _first_alone(*groups: list[str]) -> str | None:
    """Return the key of the first group that has just one."""
    return next((group[0] for group in groups if len(group) == 1), None)


def _listed(keys: list[str]) -> str:
    return ", ".join(f"`{key}`" for key in keys)


def _schema_keys(builder: Builder, program: Program, *names: str) -> list[str]:
    """Return the keys of the schema that one of these arguments gives, or else of the state."""
    if builder.call is None or builder.owner is None:
        return []
    state = keyword(builder.call, "state_schema") or next(iter(builder.call.args), None)
    schema = keyword(builder.call, *names) or state
    if schema is None:
        return []

    def bases(named: tuple[ast.expr, TopLevelName]) -> list[tuple[ast.expr, TopLevelName]]:
        owner = program.resolve_in(*named).definition
        if owner is None:
            return []
        kinds = (each for each in owner.values if isinstance(each, ast.ClassDef))
        return [(base, owner) for kind in kinds for base in kind.bases]

    keys = []
    for name, owner in reversed(reachable([(schema, builder.owner)], bases)):
        if definition := program.resolve_in(name, owner).definition:
            keys += [key for value in definition.values for key in _fields(value)]
        elif last_name(name) in _WITH_MESSAGES:
            keys.append(_MESSAGES)
    return [*dict.fromkeys(keys)]


def _fields(kind: ast.AST) -> list[str]:
    """Return the fields of a class, or of `TypedDict("State", {...})`."""
    match kind:
        case ast.ClassDef(body=body):
            return [last_name(each.target) for each in body if isinstance(each, ast.AnnAssign)]
        case ast.Call(args=[_, ast.Dict(keys=keys)]):
            return [*filter(None, map(text_of, keys))]
    return []


def _written_keys(graph: TopLevelName, program: Program) -> set[str | None]:
    """Return the keys that the graph's nodes may set."""
    keys: set[str | None] = set()
    code = reachable([graph], program.uses)
    for node in (node for each in code for node in each.nodes):
        match node:
            case ast.Return(value=ast.Dict() as update) | ast.Lambda(body=ast.Dict() as update):
                keys.update(map(text_of, update.keys))
            case ast.keyword(arg="update", value=ast.Dict() as update):
                keys.update(map(text_of, update.keys))
            case ast.Subscript(slice=key, ctx=ast.Store()):
                keys.add(text_of(key))
            case ast.Attribute(attr=name, ctx=ast.Store()):
                keys.add(name)
    return keys
