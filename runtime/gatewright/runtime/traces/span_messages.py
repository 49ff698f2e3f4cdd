"""The messages in a GenAI span, in the current conventions and in the older ones still in use."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gatewright.runtime.traces.otel import OtelEvent, OtelSpan, parse_if_json

# Google's ADK has attributes of its own, under this prefix.
ADK_PREFIX = "gcp.vertex.agent."


class SpanMessages(NamedTuple):
    """The messages that were sent to a model or an agent, and those of its reply."""

    sent: list[Any]
    reply: list[Any]


def span_messages(span: OtelSpan) -> SpanMessages:
    """Return the span's messages. Raise ValueError if they are there and cannot be read."""
    messages = _with_events(_from_attributes(span), span.events)
    if not messages.sent and not messages.reply:
        messages = _from_adk(span)
    # An agent's span has a sequence of replies, with tools' results among them. A model's span has
    # only alternatives, of which the first counts.
    is_sequence = any(message.get("role") == "tool" for message in messages.reply)
    reply = messages.reply if is_sequence else messages.reply[:1]
    return SpanMessages(messages.sent, [{"role": "assistant", **message} for message in reply])


def _from_attributes(span: OtelSpan) -> SpanMessages:
    """Read the current conventions, or else the attributes that number each message."""
    attributes = dict(span.attributes)
    for event in span.events:
        attributes.update(event.attributes)
    sent = parse_if_json(attributes.get("gen_ai.input.messages"))
    if not sent:
        sent = _numbered_messages(span, "gen_ai.prompt.")
    reply = parse_if_json(attributes.get("gen_ai.output.messages"))
    if not reply:
        reply = _numbered_messages(span, "gen_ai.completion.")
    if not isinstance(sent, list) or not isinstance(reply, list):
        raise ValueError(f"the messages of span `{span.name}` are cut short, or are not a list")
    return SpanMessages(sent, reply)


def _numbered_messages(span: OtelSpan, prefix: str) -> list[Any]:
    """Build messages from attributes such as `gen_ai.prompt.2.tool_calls.0.name`."""
    tree: dict[str, Any] = {}
    for key, value in span.attributes.items():
        if key.startswith(prefix):
            *parents, leaf = key.removeprefix(prefix).split(".")
            node = tree
            for parent in parents:
                node = node.setdefault(parent, {})
            node[leaf] = value
    return [
        message | {"tool_calls": _in_numeric_order(message.get("tool_calls", {}))}
        for message in _in_numeric_order(tree)
    ]


def _in_numeric_order(numbered: Mapping[str, Any]) -> list[Any]:
    numbers = sorted(filter(str.isdecimal, numbered), key=int)
    return [numbered[number] for number in numbers]


def _with_events(messages: SpanMessages, events: list[OtelEvent]) -> SpanMessages:
    """Add the messages of the conventions that have an event for each, as `gen_ai.user.message`."""
    sent = list(messages.sent)
    reply = messages.reply
    for event in events:
        if event.name == "gen_ai.choice":
            message = _event_body(event).get("message")
            reply = [message if isinstance(message, Mapping) else {"content": message}]
        elif event.name.startswith("gen_ai.") and event.name.endswith(".message"):
            role = event.name.split(".")[1]
            sent.append({"role": role, **_event_body(event)})
    return SpanMessages(sent, reply)


def _event_body(event: OtelEvent) -> Any:
    body = parse_if_json(event.attributes.get("gen_ai.event.content"))
    return body or {key: parse_if_json(value) for key, value in event.attributes.items()}


def _from_adk(span: OtelSpan) -> SpanMessages:
    request = span.get(f"{ADK_PREFIX}llm_request")
    if not isinstance(request, Mapping):
        return SpanMessages([], [])
    response = span.get(f"{ADK_PREFIX}llm_response") or {}
    content = response.get("content")
    return SpanMessages(request.get("contents", []), [content] if content else [])
