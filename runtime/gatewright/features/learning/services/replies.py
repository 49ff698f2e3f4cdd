"""Work out where a route's reply has the answer: in its JSON, or in each event of its stream."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from gatewright.features.learning.python_code.syntax import (
    Function,
    last_name,
    returned_values,
    string_value,
)
from gatewright.features.learning.services.expressions import Expression
from gatewright.features.learning.services.fields import Field, model_fields, typed_field
from gatewright.features.learning.services.requests import plain_name
from gatewright.features.learning.services.routes import Route

# The likeliest first. Those at the start are the names of a stream's pieces.
_PIECE_NAMES = ("delta", "token", "chunk")
_ANSWER_NAMES = (
    *_PIECE_NAMES,
    *("answer", "reply", "response", "output", "finaloutput", "completion", "content", "text"),
    *("result", "message", "msg", "choices", "messages", "data"),
)
_NO_ANSWER = re.compile(
    r".*id|status|ok|success|done|error|detail|type|event|role|model|usage|sources|question|query"
    r"|input|created|timestamp|tool.*"
)
# Each of these passes its first argument on as it is.
_WRAPPERS = (
    *("jsonify", "JSONResponse", "ORJSONResponse", "Response", "make_response", "dumps"),
    *("StreamingResponse", "EventSourceResponse", "stream_with_context", "jsonable_encoder"),
    "response_class",
)
_SERIALISERS = ("model_dump", "model_dump_json", "dict", "json", "encode")
_EVENT_LINE = re.compile(r"(?m)^event: ?([\w.-]+)\n")
_PIECE_EVENT = re.compile(r"(?i).*(delta|token|chunk|text|content|message|answer).*")
_FIRST_ERROR_STATUS = 400
_MOST_DEPTH = 5
_CHECK_OUTPUT = "The code does not show where the reply has the answer. If in JSON, add `output`."


class ReplyForm(NamedTuple):
    """The manifest's keys for a reply, and what is to be checked of them."""

    output: str | None = None
    event: str | None = None
    is_stream: bool = False
    note: str | None = None


class _Event(NamedTuple):
    """What one `yield` of a stream sends."""

    name: str | None
    fields: list[Field]


def reply_form(route: Route) -> ReplyForm:
    """Return where the route's reply has the answer."""
    values = _sent_values(route)
    generators = [route.handler, *filter(None, map(_called_function, values))]
    events = [event for generator in generators for event in _events(generator, _MOST_DEPTH)]
    if events:
        return _stream_form(events)
    path = _answer_path(reply_fields(route))
    if path:
        return ReplyForm(path, note=_note_on(path))
    returns = route.function.returns
    is_text = last_name(returns) == "str" or any(_is_text(value.node) for value in values)
    return ReplyForm(note=None if is_text else _CHECK_OUTPUT)


def reply_fields(route: Route) -> list[Field]:
    """Return the fields of the route's JSON reply, by its declared model or else by its code."""
    declared = route.declarations[0].argument(None, "response_model")
    if declared is None and route.function.returns:
        declared = route.handler.at(route.function.returns)
    model = typed_field("", declared)
    if model.kind == "object" and model.parts:
        return model.parts
    replies = [_fields_of(value, _MOST_DEPTH) for value in _sent_values(route)]
    # The reply to a good request usually comes last.
    successes = [fields for fields in replies if all(each.name != "error" for each in fields)]
    return next(filter(None, [*reversed(successes), *reversed(replies)]), [])


def _sent_values(route: Route) -> list[Expression]:
    """Return what the route may answer with, apart from errors, and without its wrappers."""
    values: list[Expression] = []
    for returned in returned_values(route.function):
        values += _unwrapped(route.handler.at(returned), _MOST_DEPTH)
    return values


def _unwrapped(expression: Expression, depth: int) -> Iterator[Expression]:
    for value in expression.origins() if depth else ():
        if _is_an_error(value):
            continue
        inner = None
        match value.node:
            case ast.Tuple(elts=[first, *_]):
                inner = value.at(first)
            case ast.Call() if last_name(value.node) in _WRAPPERS:
                inner = value.argument(0, "content", "response")
            case ast.Call(func=ast.Attribute(value=receiver, attr=method)):
                inner = value.at(receiver) if method in _SERIALISERS else None
        if inner:
            yield from _unwrapped(inner, depth - 1)
        else:
            yield value


def _is_an_error(reply: Expression) -> bool:
    given = reply.argument(None, "status_code", "status")
    status = given.node if given else None
    if isinstance(reply.node, ast.Tuple) and len(reply.node.elts) > 1:
        status = reply.node.elts[1]
    code = status.value if isinstance(status, ast.Constant) else None
    return isinstance(code, int) and code >= _FIRST_ERROR_STATUS


def _fields_of(value: Expression, depth: int) -> list[Field]:
    """Return the fields of a mapping or a model that the code writes out."""
    node = value.node
    if isinstance(node, ast.Dict):
        pairs = list(zip(map(string_value, node.keys), node.values, strict=True))
    elif isinstance(node, ast.Call) and last_name(node) in ("dict", "jsonify", "ServerSentEvent"):
        pairs = [(keyword.arg, keyword.value) for keyword in node.keywords]
    elif isinstance(node, ast.Call):
        model = value.at(node.func).class_()
        return list(model_fields(model).values()) if model else []
    else:
        return []
    return [_field_with(name, value.at(inner), depth - 1) for name, inner in pairs if name]


def _field_with(name: str, value: Expression, depth: int) -> Field:
    if isinstance(value.node, ast.Constant):
        return Field(name, choices=[string_value(value.node)])
    for each in _unwrapped(value, depth):
        if isinstance(each.node, ast.List):
            items = [_field_with(name, each.at(item), depth - 1) for item in each.node.elts[:1]]
            return Field(name, "list", parts=items[0].parts if items else [])
        parts = _fields_of(each, depth)
        if parts:
            return Field(name, "object", parts=parts)
    return Field(name)


def _answer_path(fields: list[Field]) -> str | None:
    """Return the path of the field that is likeliest to hold the answer."""

    def rank(field: Field) -> int:
        name = plain_name(field.name)
        return _ANSWER_NAMES.index(name) if name in _ANSWER_NAMES else len(_ANSWER_NAMES)

    # A fixed text, as in `"message": "success"`, is the answer only if nothing else can be.
    for field in sorted(fields, key=lambda field: (bool(field.choices), rank(field))):
        name = plain_name(field.name)
        if _NO_ANSWER.fullmatch(name) or not re.fullmatch(r"[^.\[\]]+", field.name):
            continue
        inner = _answer_path(field.parts)
        if inner:
            index = "[-1]" if name.endswith("messages") else "[0]"
            return f"{field.name}{index if field.kind == 'list' else ''}.{inner}"
        if field.kind in ("text", "unknown") or (field.kind == "object" and name in _ANSWER_NAMES):
            return field.name
    return None


def _note_on(path: str) -> str | None:
    is_usual = plain_name(path.rpartition(".")[2]) in _ANSWER_NAMES
    return None if is_usual else f"Check that `{path}` of the reply holds the answer."


def _is_text(node: ast.AST) -> bool:
    is_content = isinstance(node, ast.Attribute) and node.attr in ("content", "text", "output_text")
    return is_content or isinstance(node, ast.JoinedStr) or last_name(node) == "PlainTextResponse"


def _called_function(value: Expression) -> Expression | None:
    return value.at(value.node.func).function() if isinstance(value.node, ast.Call) else None


def _events(generator: Expression, depth: int) -> Iterator[_Event]:
    """Yield the events of a generator, and of the repository's generators that it passes on."""
    nodes = list(_own_nodes(generator.node))
    if not (depth and any(isinstance(node, ast.Yield | ast.YieldFrom) for node in nodes)):
        return
    for node in nodes:
        if isinstance(node, ast.Yield) and node.value:
            yield _event_of(generator.at(node.value))
        elif isinstance(node, ast.YieldFrom | ast.For | ast.AsyncFor):
            source = generator.at(node.value if isinstance(node, ast.YieldFrom) else node.iter)
            for inner in filter(None, map(_called_function, source.assigned())):
                yield from _events(inner, depth - 1)


def _own_nodes(function: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes of a function, but not those of the functions inside it."""
    pending = list(ast.iter_child_nodes(function))
    for node in pending:
        if not isinstance(node, Function):
            yield node
            pending += ast.iter_child_nodes(node)


def _event_of(yielded: Expression) -> _Event:
    name = None
    fields: list[Field] = []
    for written in yielded.assigned():
        for node in ast.walk(written.node):
            line = _EVENT_LINE.search(string_value(node) or "")
            name = name or (line[1] if line else None)
            values = _unwrapped(written.at(node), _MOST_DEPTH)
            found = (_fields_of(value, _MOST_DEPTH) for value in values)
            fields = fields or next(filter(None, found), [])
    by_name = {field.name: field for field in fields}
    for key in ("event", "type"):
        if key in by_name and by_name[key].choices:
            name = name or str(by_name[key].choices[0])
    if isinstance(yielded.node, ast.Call) and len(yielded.node.args) > 1:
        # As in `sse("token", {...})`.
        name = name or string_value(yielded.node.args[0])
    is_envelope = "data" in by_name and by_name.keys() <= {"event", "data", "id", "retry"}
    if is_envelope and not isinstance(yielded.node, ast.JoinedStr | ast.BinOp):
        # The library writes such a mapping as the lines of an event.
        fields = by_name["data"].parts
    return _Event(name, fields)


def _stream_form(events: list[_Event]) -> ReplyForm:
    def likelihood(event: _Event) -> tuple[bool, ...]:
        path = _answer_path(event.fields) or ""
        return (
            bool(event.name and _PIECE_EVENT.fullmatch(event.name)),
            event.name is None,
            plain_name(path.rpartition(".")[2]) in _PIECE_NAMES,
            bool(path) and not _note_on(path),
            bool(path) or not event.fields,
        )

    best = max(events, key=likelihood)
    path = _answer_path(best.fields)
    has_others = any(event.name != best.name for event in events if event.fields or event.name)
    name = best.name if has_others else None
    return ReplyForm(path, name, is_stream=True, note=_note_on(path) if path else None)
