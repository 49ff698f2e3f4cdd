"""The merging of OpenTelemetry's GenAI spans into one transcript for each trace."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from gatewright.runtime.interface.trajectory import Step
from gatewright.runtime.traces.content import text_of
from gatewright.runtime.traces.otel import SPAN_GROUP_KEYS, OtelSpan, parse_spans
from gatewright.runtime.traces.span_messages import ADK_PREFIX, span_messages
from gatewright.runtime.traces.transcript import Transcript, transcribe

_CALL_ID = "gen_ai.tool.call.id"
_USAGE_PREFIX = "gen_ai.usage."


def has_spans(value: object) -> bool:
    """Return whether a JSON value is a span, an export of spans, or a list of those."""
    if isinstance(value, list):
        return bool(value) and all(has_spans(item) for item in value)
    if not isinstance(value, Mapping):
        return False
    if any(key in value for key in (*SPAN_GROUP_KEYS, "spanId", "span_id")):
        return True
    return "context" in value and "attributes" in value


def read_spans(value: object) -> list[Transcript]:
    """Return a transcript for each trace in which a model spoke or a tool was called."""
    traces: dict[str, list[OtelSpan]] = {}
    for span in sorted(parse_spans(value), key=lambda span: span.start_order):
        traces.setdefault(span.trace_id, []).append(span)
    transcripts = [_read_trace(spans) for spans in traces.values()]
    return [transcript for transcript in transcripts if transcript.steps]


def _read_trace(spans: list[OtelSpan]) -> Transcript:
    """Merge the spans of one trace, which are in the order of their starts."""
    # Several layers of instrumentation may describe one call. The innermost saw what was sent.
    speaking = _innermost([span for span in spans if _has_messages(span)], spans)
    tool_spans = [span for span in spans if _is_tool(span)]
    tools = _innermost(tool_spans, spans, only_same_call=True)
    parents_of_tools = {span.parent_id for span in tool_spans}

    transcript = Transcript()
    _add_usage(transcript, spans)
    merger = _SpanMerger(transcript)
    late_replies = []
    for span in spans:
        if span.id in tools:
            merger.add_tool_span(span)
        elif span.id in speaking:
            sent, reply = span_messages(span)
            merger.add_request(sent)
            # An agent's span starts before the tools that it runs, and answers after them.
            if span.id in parents_of_tools and not _has_calls(reply):
                late_replies.extend(reply)
            else:
                transcript.add_messages(reply)
    transcript.add_messages(late_replies)
    return transcript


class _SpanMerger:
    """Adds each call and result once, though a reply, a span and a request may all tell of it."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        # How many of the transcript's steps the two lists below take account of.
        self._steps_read = 0
        self._calls_without_result: list[Step] = []
        self._calls_without_span: list[Step] = []

    def add_request(self, sent: list[Any]) -> None:
        """Add what is new in a request: the latest results of tools, and the user's next words."""
        transcript = self._transcript
        if not transcript.steps:
            transcript.user_messages = []
            transcript.add_messages(sent)
            return

        request = transcribe(sent)
        self._read_new_steps()
        for result in _results_after_last_call(request.steps):
            call = _take_call(self._calls_without_result, result.metadata.get("id"))
            if call:
                is_error = "error" in result.metadata
                transcript.add_result(call.metadata.get("id"), result.content, is_error)
        self._calls_without_result.clear()
        self._calls_without_span.clear()
        self._steps_read = len(transcript.steps)
        known_count = len(transcript.user_messages)
        transcript.user_messages.extend(request.user_messages[known_count:])

    def add_tool_span(self, span: OtelSpan) -> None:
        """Add the result in a tool's span, and its call too unless a reply has told of that."""
        self._read_new_steps()
        call = self._find_or_add_call(span)
        result = span.get("gen_ai.tool.call.result", f"{ADK_PREFIX}tool_response")
        if result is not None or span.error:
            waiting = self._calls_without_result
            self._calls_without_result = [other for other in waiting if other is not call]
            content = text_of(result) or span.error
            self._transcript.add_result(call.metadata.get("id"), content, bool(span.error))
        self._steps_read = len(self._transcript.steps)

    def _find_or_add_call(self, span: OtelSpan) -> Step:
        call_id = span.attributes.get(_CALL_ID)
        # By the conventions, the span is named `execute_tool NAME`.
        name = span.attributes.get("gen_ai.tool.name") or span.name.partition(" ")[2]
        call = _take_call(self._calls_without_span, call_id, name)
        if call is None:
            arguments = span.get("gen_ai.tool.call.arguments", f"{ADK_PREFIX}tool_call_args")
            call = self._transcript.add_call(call_id, name, arguments)
            call.metadata["opaque"] = arguments is None
        return call

    def _read_new_steps(self) -> None:
        for step in self._transcript.steps[self._steps_read :]:
            if step.step_type == "tool_call":
                self._calls_without_result.append(step)
                self._calls_without_span.append(step)
            elif step.step_type == "observation":
                _take_call(self._calls_without_result, step.metadata.get("id"))
        self._steps_read = len(self._transcript.steps)


def _is_tool(span: OtelSpan) -> bool:
    first_word = span.name.partition(" ")[0]
    return bool(span.attributes.get("gen_ai.operation.name", first_word) == "execute_tool")


def _has_messages(span: OtelSpan) -> bool:
    if _is_tool(span):
        return False
    sent, reply = span_messages(span)
    return bool(sent or reply)


def _has_calls(messages: list[Any]) -> bool:
    return any(step.step_type == "tool_call" for step in transcribe(messages).steps)


def _add_usage(transcript: Transcript, spans: list[OtelSpan]) -> None:
    """Add the tokens of each model call once, though the spans around it may repeat them."""
    input_keys = (f"{_USAGE_PREFIX}input_tokens", f"{_USAGE_PREFIX}prompt_tokens")
    with_usage = [span for span in spans if span.get(*input_keys)]
    for span in _innermost(with_usage, spans).values():
        usage = {}
        for key, value in span.attributes.items():
            # Unlike Anthropic's own figure, a span's input tokens include the cached ones.
            if key.startswith(_USAGE_PREFIX) and "cache" not in key:
                usage[key.removeprefix(_USAGE_PREFIX)] = value
        transcript.add_usage(usage)


def _innermost(
    chosen: list[OtelSpan], spans: list[OtelSpan], only_same_call: bool = False
) -> dict[str, OtelSpan]:
    """Return, by id, those of the chosen spans that have no other chosen span inside them.

    With `only_same_call`, a span hides only those around it that have its own tool call's id.
    """
    spans_by_id = {span.id: span for span in spans}
    hidden: set[str] = set()
    for span in chosen:
        ancestor = spans_by_id.get(span.parent_id)
        while ancestor and ancestor.id not in hidden:
            if only_same_call and not _is_same_call(span, ancestor):
                break
            hidden.add(ancestor.id)
            ancestor = spans_by_id.get(ancestor.parent_id)
    return {span.id: span for span in chosen if span.id not in hidden}


def _is_same_call(span: OtelSpan, other: OtelSpan) -> bool:
    call_id = span.attributes.get(_CALL_ID)
    return bool(call_id) and other.attributes.get(_CALL_ID) == call_id


def _results_after_last_call(steps: list[Step]) -> list[Step]:
    latest_first = list(takewhile(lambda step: step.step_type != "tool_call", reversed(steps)))
    return [step for step in reversed(latest_first) if step.step_type == "observation"]


def _take_call(calls: list[Step], call_id: str | None, name: str | None = None) -> Step | None:
    """Remove and return the call with this id. Where either lacks an id, the name decides.

    With no name either, any call will do.
    """
    for index, call in enumerate(calls):
        recorded_id = call.metadata.get("id")
        if recorded_id and call_id:
            is_match = recorded_id == call_id
        else:
            is_match = name is None or name == call.tool_name
        if is_match:
            return calls.pop(index)
    return None
