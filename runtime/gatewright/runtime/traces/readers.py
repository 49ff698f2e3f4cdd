"""The public readers, and how to tell which one a recorded value needs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from gatewright.runtime.interface.trajectory import Step, Trajectory
from gatewright.runtime.traces.messages import Transcript, plain, text_of
from gatewright.runtime.traces.spans import has_spans, read_spans

_MESSAGE_FIELDS = ("messages", "traj", "trajectory", "trace", "conversation", "items", "input")


def from_openai_messages(messages: Iterable[object], task: str | None = None) -> Trajectory:
    """From chat messages, as mappings or as the SDK's objects."""
    transcript = Transcript()
    transcript.add_messages(messages)
    return transcript.trajectory(task)


def from_openai_responses(items: object, task: str | None = None) -> Trajectory:
    """From the Responses API: a response, or input and output items in order."""
    return _from_any(items, task)


def from_anthropic_messages(messages: object, task: str | None = None) -> Trajectory:
    """From the Messages API: a response, or the messages in order."""
    return _from_any(messages, task)


def from_langchain(result: object, task: str | None = None) -> Trajectory:
    """From what an agent's `invoke` returned: `messages`, or `intermediate_steps` and `output`."""
    values = plain(result)
    if isinstance(values, Mapping) and "messages" in values:
        return from_openai_messages(values["messages"], task)
    if not isinstance(values, Mapping) or values.keys().isdisjoint(
        ["intermediate_steps", "output"]
    ):
        return _from_any(values, task)
    transcript = Transcript()
    transcript.user_messages.append(text_of(values.get("input")))
    for written, observation in values.get("intermediate_steps") or ():
        action = plain(written)
        action = action.get("kwargs", action)
        transcript.add_call(action.get("tool_call_id"), action["tool"], action.get("tool_input"))
        transcript.add_result(action.get("tool_call_id"), observation)
    transcript.add_text(text_of(values.get("output")))
    return transcript.trajectory(task)


def from_otel_spans(spans: object, task: str | None = None) -> Trajectory:
    """From OpenTelemetry's GenAI spans of one trace: an OTLP export in JSON, or a list of spans."""
    found = read_spans(spans)
    if len(found) != 1:
        raise ValueError(f"expected the GenAI spans of one trace, and found {len(found)} traces")
    return found[0].trajectory(task)


def read_trajectories(value: Any) -> Iterator[tuple[Mapping[str, Any], Trajectory]]:
    """Each conversation in a JSON value, with the record around it. Raises ValueError."""
    if has_spans(value):
        yield from (({}, transcript.trajectory()) for transcript in read_spans(value))
    elif isinstance(value, list) and value and all(map(_is_exchange, value)):
        yield from ((each[0], _from_exchanges(each)) for each in _conversations(value))
    elif _is_messages(value):
        yield {}, from_openai_messages(value)
    elif isinstance(value, list):
        yield from (found for each in value for found in read_trajectories(each))
    elif isinstance(value, Mapping):
        yield value, _from_record(value)
    else:
        raise ValueError("a trace is a list of messages, or a mapping that holds one")


def _from_record(record: Mapping[str, Any]) -> Trajectory:
    if "intermediate_steps" in record:
        return from_langchain(record)
    if _is_exchange(record):
        return _from_exchanges([record])
    if isinstance(steps := record.get("steps"), list) and all("step_type" in s for s in steps):
        return Trajectory(
            record.get("task", ""), [Step(**s) for s in steps], record.get("final_answer")
        )
    if record.get("object") in ("response", "chat.completion") or record.get("type") == "message":
        return _from_exchanges([{"request": {}, "response": record}])
    if "content" in record and _is_messages([record]):
        return from_openai_messages([record])
    if isinstance(record.get("response"), Mapping) and _sent({"request": record}):
        return _from_exchanges([{"request": record, "response": record["response"]}])
    for key in [*(key for key in _MESSAGE_FIELDS if key in record), *record]:
        if _is_messages(record[key]):
            transcript = Transcript()
            transcript.add_messages(record[key])
            reply: Any = record.get("output")
            if key != "output" and _is_messages(reply):
                transcript.add_messages(reply)
            elif isinstance(reply, str) and transcript.is_unanswered:
                transcript.add_text(reply)
            transcript.add_usage(record.get("usage"))
            return transcript.trajectory()
        if key in _MESSAGE_FIELDS[:-1] and isinstance(record[key], Mapping | list):
            return _from_any(record[key], None)
    raise ValueError("no field of this record holds a list of messages")


def _from_any(written: object, task: str | None) -> Trajectory:
    value = plain(written)
    if isinstance(value, list | tuple):
        value = [plain(each) for each in value]
        if not (has_spans(value) or (value and all(map(_is_exchange, value)))):
            return from_openai_messages(value, task)
    found = [trajectory for _, trajectory in read_trajectories(value)]
    if len(found) != 1:
        raise ValueError(f"expected one conversation, and found {len(found)}")
    found[0].task = task or found[0].task
    return found[0]


def _is_messages(value: object) -> bool:
    items = value if isinstance(value, list) else []
    speakers = ("role", "kwargs", "data", "content", "call_id")
    is_typed = all(isinstance(each, Mapping) and {"role", "type"} & {*each} for each in items)
    return is_typed and any(key in each for each in items for key in speakers)


def _is_exchange(value: object) -> bool:
    return isinstance(value, Mapping) and all(
        isinstance(value.get(key), Mapping) for key in ("request", "response")
    )


def _sent(exchange: Mapping[str, Any]) -> list[Any]:
    request = exchange["request"]
    sent = request.get("messages") or request.get("input") or []
    return [{"role": "user", "content": sent}] if isinstance(sent, str) else sent


def _asked(messages: list[Any]) -> list[str]:
    transcript = Transcript()
    transcript.add_messages(messages)
    return transcript.user_messages


def _conversations(exchanges: Sequence[Any]) -> Iterator[list[Any]]:
    """A request goes on from the one before it if it names or repeats that."""
    group: list[Any] = []
    for exchange in exchanges:
        before, sent = _sent(group[-1]) if group else [], _sent(exchange)
        repeats = len(sent) > len(before) and _asked(sent[: len(before)]) == _asked(before)
        if group and not (repeats or exchange["request"].get("previous_response_id")):
            yield group
            group = []
        group.append(exchange)
    yield group


def _from_exchanges(exchanges: Sequence[Any]) -> Trajectory:
    messages: list[Any] = []
    transcript = Transcript()
    for exchange in exchanges:
        response = exchange["response"]
        earlier = messages if exchange["request"].get("previous_response_id") else []
        if choices := response.get("choices"):
            reply = [{"role": "assistant", **choices[0]["message"]}]
        else:
            reply = response.get("output") or [
                {"role": "assistant", "content": response.get("content")}
            ]
        messages = [*earlier, *_sent(exchange), *reply]
        transcript.add_usage(response.get("usage"))
    transcript.add_messages(messages)
    return transcript.trajectory()
