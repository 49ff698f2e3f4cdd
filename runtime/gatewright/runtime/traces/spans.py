"""Read OpenTelemetry's GenAI spans, in the current conventions and those still in use."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from gatewright.runtime.interface.trajectory import Step
from gatewright.runtime.traces.messages import Transcript, plain, text_of

_GROUPS = ("resourceSpans", "batches", "scopeSpans", "instrumentationLibrarySpans", "spans")
_CALL_ID = "gen_ai.tool.call.id"
_ADK = "gcp.vertex.agent."


@dataclass(frozen=True)
class _OtelSpan:
    trace: str
    id: str
    parent: str
    start: tuple[int, str]
    name: str
    attributes: dict[str, Any]
    events: list[tuple[str, dict[str, Any]]]
    error: str | None

    def get(self, *keys: str) -> Any:
        found = (self.attributes[key] for key in keys if key in self.attributes)
        return _parsed(next(found, None))

    @property
    def is_tool(self) -> bool:
        operation = self.attributes.get("gen_ai.operation.name", self.name.partition(" ")[0])
        return bool(operation == "execute_tool")

    def messages(self) -> tuple[list[Any], list[Any]]:
        """Those sent to the model, and its reply."""
        told = self.attributes | {k: v for _, event in self.events for k, v in event.items()}
        sent = _parsed(told.get("gen_ai.input.messages")) or self._indexed("gen_ai.prompt.")
        reply = _parsed(told.get("gen_ai.output.messages")) or self._indexed("gen_ai.completion.")
        if not (isinstance(sent, list) and isinstance(reply, list)):
            raise ValueError(f"the messages of span `{self.name}` are cut short, or are not a list")
        for name, event in self.events:
            body = _parsed(event.get("gen_ai.event.content")) or {
                k: _parsed(v) for k, v in event.items()
            }
            if name == "gen_ai.choice":
                message = body.get("message")
                reply = [message if isinstance(message, Mapping) else {"content": message}]
            elif name.startswith("gen_ai.") and name.endswith(".message"):
                sent = [*sent, {"role": name.split(".")[1], **body}]
        if not (sent or reply) and isinstance(request := self.get(f"{_ADK}llm_request"), Mapping):
            content = (self.get(f"{_ADK}llm_response") or {}).get("content")
            sent, reply = request.get("contents", []), [content] if content else []
        return sent, [
            {"role": "assistant", **each} for each in (reply if _is_sequence(reply) else reply[:1])
        ]

    def _indexed(self, prefix: str) -> list[Any]:
        """From attributes such as `gen_ai.prompt.2.tool_calls.0.name`."""
        tree: dict[str, Any] = {}
        for key, value in self.attributes.items():
            if key.startswith(prefix):
                *parents, last = key.removeprefix(prefix).split(".")
                node = tree
                for parent in parents:
                    node = node.setdefault(parent, {})
                node[last] = value
        return [
            each | {"tool_calls": _listed(each.get("tool_calls", {}))} for each in _listed(tree)
        ]


def has_spans(value: object) -> bool:
    if isinstance(value, list):
        return bool(value) and all(map(has_spans, value))
    keys = {*_GROUPS, "spanId", "span_id"}
    return isinstance(value, Mapping) and (
        not keys.isdisjoint(value) or {"context", "attributes"} <= value.keys()
    )


def read_spans(value: object) -> list[Transcript]:
    """One for each trace in which a model spoke or a tool was called."""
    traces: dict[str, list[_OtelSpan]] = {}
    for span in sorted(_spans(value), key=lambda span: span.start):
        traces.setdefault(span.trace, []).append(span)
    return [transcript for each in traces.values() if (transcript := _transcript(each)).steps]


def _transcript(spans: list[_OtelSpan]) -> Transcript:
    transcript = Transcript()
    # Several layers of instrumentation describe one call. The innermost saw what was sent.
    speaking = _innermost([s for s in spans if not s.is_tool and any(s.messages())], spans)
    for span in _innermost(
        [s for s in spans if s.get("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")],
        spans,
    ).values():
        prefix = "gen_ai.usage."
        told = {
            k.removeprefix(prefix): v for k, v in span.attributes.items() if k.startswith(prefix)
        }
        # Unlike Anthropic's own figure, this one includes cached input.
        transcript.add_usage({k: v for k, v in told.items() if "cache" not in k})
    merger, children = _Merger(transcript), {span.parent for span in spans if span.is_tool}
    tools = _innermost([span for span in spans if span.is_tool], spans, same_call=True)
    replies = []
    for span in spans:
        if span.id in tools:
            merger.add_tool(span)
        elif span.id in speaking:
            sent, reply = span.messages()
            merger.add_news(sent)
            # An agent's span starts before the tools that it runs, and answers after them.
            if span.id in children and not _has_calls(reply):
                replies += reply
            else:
                transcript.add_messages(reply)
    transcript.add_messages(replies)
    return transcript


def _is_sequence(reply: list[Any]) -> bool:
    """As an agent's span has it. A model's has only alternatives."""
    return any(each.get("role") == "tool" for each in reply)


def _has_calls(messages: list[Any]) -> bool:
    told = Transcript()
    told.add_messages(messages)
    return any(step.step_type == "tool_call" for step in told.steps)


def _innermost(
    chosen: list[_OtelSpan], spans: list[_OtelSpan], same_call: bool = False
) -> dict[str, _OtelSpan]:
    """With `same_call`, a span hides only those around it that have its call's id."""
    by_id, outer = {span.id: span for span in spans}, set[str]()
    for span in chosen:
        around, call = by_id.get(span.parent), span.attributes.get(_CALL_ID)
        while around and around.id not in outer:
            if same_call and not (call and around.attributes.get(_CALL_ID) == call):
                break
            outer.add(around.id)
            around = by_id.get(around.parent)
    return {span.id: span for span in chosen if span.id not in outer}


class _Merger:
    """A call may be told of three times: in a reply, in its own span, and in the next request."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript, self._read = transcript, 0
        # Calls that have no result yet, and of those, the ones that have had no span.
        self._open: list[Step] = []
        self._unrun: list[Step] = []

    def add_news(self, sent: list[Any]) -> None:
        """A request repeats the conversation, with tools' results and the user's next words."""
        transcript, told = self._transcript, Transcript()
        if not transcript.steps:
            transcript.user_messages = []
            return transcript.add_messages(sent)
        told.add_messages(sent)
        self._catch_up()
        latest = [*takewhile(lambda s: s.step_type != "tool_call", reversed(told.steps))]
        for step in reversed(latest):
            if step.step_type == "observation" and (
                call := _take(self._open, step.metadata.get("id"))
            ):
                transcript.add_result(
                    call.metadata.get("id"), step.content, step.metadata.get("error")
                )
        self._open, self._unrun, self._read = [], [], len(transcript.steps)
        transcript.user_messages += told.user_messages[len(transcript.user_messages) :]

    def add_tool(self, span: _OtelSpan) -> None:
        self._catch_up()
        name = span.attributes.get("gen_ai.tool.name") or span.name.partition(" ")[2]
        id, transcript = span.attributes.get(_CALL_ID), self._transcript
        arguments = span.get("gen_ai.tool.call.arguments", f"{_ADK}tool_call_args")
        result = span.get("gen_ai.tool.call.result", f"{_ADK}tool_response")
        if (call := _take(self._unrun, id, name)) is None:
            call = transcript.add_call(id, name, arguments)
            call.metadata["opaque"] = arguments is None
        if result is not None or span.error:
            self._open = [each for each in self._open if each is not call]
            transcript.add_result(
                call.metadata.get("id"), text_of(result) or span.error, span.error
            )
        self._read = len(transcript.steps)

    def _catch_up(self) -> None:
        for step in self._transcript.steps[self._read :]:
            if step.step_type == "tool_call":
                self._open.append(step)
                self._unrun.append(step)
            elif step.step_type == "observation":
                _take(self._open, step.metadata.get("id"))
        self._read = len(self._transcript.steps)


def _take(calls: list[Step], id: str | None, name: str | None = None) -> Step | None:
    """The call of this id, or where either has none, the first of this name."""
    for index, call in enumerate(calls):
        own = call.metadata.get("id")
        if own == id if own and id else name in (None, call.tool_name):
            return calls.pop(index)
    return None


def _spans(written: object) -> Iterator[_OtelSpan]:
    value = (
        json.loads(to_json())
        if callable(to_json := getattr(written, "to_json", None))
        else plain(written)
    )
    if isinstance(value, list | tuple):
        yield from (span for each in value for span in _spans(each))
    elif isinstance(value, Mapping) and (group := next((k for k in _GROUPS if k in value), None)):
        yield from _spans(value[group])
    elif isinstance(value, Mapping) and "name" in value:
        ids = {**value, **(value.get("context") or {})}
        start = str(value.get("startTimeUnixNano") or value.get("start_time") or "")
        attributes, status = _attributes(value), value.get("status") or {}
        code = str(status.get("code", status.get("status_code")))
        is_error = code == "2" or code.endswith("ERROR") or "error.type" in attributes
        why = status.get("message") or status.get("description") or attributes.get("error.type")
        yield _OtelSpan(
            trace=str(ids.get("traceId") or ids.get("trace_id")),
            id=str(ids.get("spanId") or ids.get("span_id")),
            parent=str(
                ids.get("parentSpanId") or ids.get("parent_span_id") or ids.get("parent_id")
            ),
            # Digits or an ISO time: either sorts as text of one length.
            start=(len(start), start),
            name=str(value["name"]),
            attributes=attributes,
            events=[
                (str(each.get("name")), _attributes(each)) for each in value.get("events") or ()
            ],
            error=str(why or "the call failed") if is_error else None,
        )


def _attributes(holder: Mapping[str, Any], key: str = "attributes") -> dict[str, Any]:
    written = holder.get(key) or {}
    if isinstance(written, Mapping):
        return dict(written)
    return {each["key"]: _any_value(each.get("value") or {}) for each in written}


def _any_value(value: Mapping[str, Any]) -> Any:
    if "kvlistValue" in value:
        return _attributes(value["kvlistValue"], "values")
    if "arrayValue" in value:
        return [_any_value(each) for each in value["arrayValue"].get("values", ())]
    return int(value["intValue"]) if "intValue" in value else next(iter(value.values()), None)


def _listed(numbered: Mapping[str, Any]) -> list[Any]:
    return [numbered[key] for key in sorted(filter(str.isdecimal, numbered), key=int)]


def _parsed(value: object) -> Any:
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
