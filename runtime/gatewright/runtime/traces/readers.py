"""The public readers of traces, and the choice of a reader for a value of unknown format."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from gatewright.runtime.interface.trajectory import Step, Trajectory
from gatewright.runtime.traces.api_logs import (
    from_log_entries,
    is_log,
    is_log_entry,
    sent_messages,
    split_conversations,
)
from gatewright.runtime.traces.content import as_plain, text_of
from gatewright.runtime.traces.spans import has_spans, read_spans
from gatewright.runtime.traces.transcript import Transcript, transcribe

# The fields in which a record may hold its trace, in any format. They are tried in this order.
_TRACE_FIELDS = ("messages", "traj", "trajectory", "trace", "conversation", "items")
# One of these shows that a mapping with a `role` or a `type` is a message.
_MESSAGE_KEYS = ("role", "kwargs", "data", "content", "call_id")


def from_openai_messages(messages: Iterable[object], task: str | None = None) -> Trajectory:
    """Read a trajectory from chat messages, as mappings or as the SDK's objects."""
    return transcribe(messages).trajectory(task)


def from_openai_responses(items: object, task: str | None = None) -> Trajectory:
    """Read a trajectory from the Responses API: a response, or input and output items in order."""
    return _read_one(items, task)


def from_anthropic_messages(messages: object, task: str | None = None) -> Trajectory:
    """Read a trajectory from the Messages API: a response, or the messages in order."""
    return _read_one(messages, task)


def from_langchain(result: object, task: str | None = None) -> Trajectory:
    """Read a trajectory from what a LangChain agent's `invoke` returned.

    That has `messages`, or else `intermediate_steps` and `output`.
    """
    values = as_plain(result)
    if isinstance(values, Mapping):
        if "messages" in values:
            return from_openai_messages(values["messages"], task)
        if "intermediate_steps" in values or "output" in values:
            return _from_agent_executor(values, task)
    return _read_one(values, task)


def from_otel_spans(spans: object, task: str | None = None) -> Trajectory:
    """Read a trajectory from the GenAI spans of one trace: an OTLP export in JSON, or a list."""
    transcripts = read_spans(spans)
    if len(transcripts) != 1:
        count = len(transcripts)
        raise ValueError(f"expected the GenAI spans of one trace, and found {count} traces")
    return transcripts[0].trajectory(task)


def read_trajectories(value: Any) -> Iterator[tuple[Mapping[str, Any], Trajectory]]:
    """Yield each conversation in a JSON value, after the record around it.

    The record is empty where there is none. Raise ValueError if the format is not known.
    """
    if has_spans(value):
        for transcript in read_spans(value):
            yield {}, transcript.trajectory()
    elif is_log(value):
        for entries in split_conversations(value):
            yield entries[0], from_log_entries(entries)
    elif _is_messages(value):
        yield {}, from_openai_messages(value)
    elif isinstance(value, list):
        for item in value:
            yield from read_trajectories(item)
    elif isinstance(value, Mapping):
        yield value, _from_record(value)
    else:
        raise ValueError("a trace is a list of messages, or a mapping that holds one")


def _read_one(written: object, task: str | None) -> Trajectory:
    """Read a value of any format. Raise ValueError unless it holds exactly one conversation."""
    value = as_plain(written)
    if isinstance(value, list | tuple):
        value = [as_plain(item) for item in value]
        if not has_spans(value) and not is_log(value):
            return from_openai_messages(value, task)
    trajectories = [trajectory for _, trajectory in read_trajectories(value)]
    if len(trajectories) != 1:
        raise ValueError(f"expected one conversation, and found {len(trajectories)}")
    trajectory = trajectories[0]
    if task:
        trajectory.task = task
    return trajectory


def _from_agent_executor(result: Mapping[str, Any], task: str | None) -> Trajectory:
    """Read the result of LangChain's `AgentExecutor`, which pairs each action with its result."""
    transcript = Transcript()
    transcript.user_messages.append(text_of(result.get("input")))
    for written, observation in result.get("intermediate_steps") or ():
        action = as_plain(written)
        # A serialised action has its fields under `kwargs`.
        action = action.get("kwargs", action)
        call_id = action.get("tool_call_id")
        transcript.add_call(call_id, action["tool"], action.get("tool_input"))
        transcript.add_result(call_id, observation)
    transcript.add_text(text_of(result.get("output")))
    return transcript.trajectory(task)


def _from_record(record: Mapping[str, Any]) -> Trajectory:
    """Read one mapping, such as a line of a JSONL file, by the first format that it fits."""
    if "intermediate_steps" in record:
        return from_langchain(record)
    if is_log_entry(record):
        return from_log_entries([record])
    if _is_trajectory(record):
        steps = [Step(**step) for step in record["steps"]]
        return Trajectory(record.get("task", ""), steps, record.get("final_answer"))
    if _is_response(record):
        return from_log_entries([{"request": {}, "response": record}])
    if "content" in record and _is_messages([record]):
        return from_openai_messages([record])
    if isinstance(record.get("response"), Mapping) and sent_messages(record):
        return from_log_entries([{"request": record, "response": record["response"]}])
    return _from_fields(record)


def _from_fields(record: Mapping[str, Any]) -> Trajectory:
    """Read the first field that holds a trace. The usual names are tried before all others."""
    usual_fields = [key for key in (*_TRACE_FIELDS, "input") if key in record]
    for key in usual_fields + list(record):
        if _is_messages(record[key]):
            return _from_messages_field(record, key)
        if key in _TRACE_FIELDS and isinstance(record[key], Mapping | list):
            return _read_one(record[key], task=None)
    raise ValueError("no field of this record holds a list of messages")


def _from_messages_field(record: Mapping[str, Any], key: str) -> Trajectory:
    """Read the messages under the key, with any `output` and `usage` that stand beside them."""
    transcript = transcribe(record[key])
    output: Any = record.get("output")
    if key != "output" and _is_messages(output):
        transcript.add_messages(output)
    elif isinstance(output, str) and transcript.is_unanswered:
        transcript.add_text(output)
    transcript.add_usage(record.get("usage"))
    return transcript.trajectory()


def _is_trajectory(record: Mapping[str, Any]) -> bool:
    """Return whether the record has the fields of Gatewright's own `Trajectory`."""
    steps = record.get("steps")
    return isinstance(steps, list) and all("step_type" in step for step in steps)


def _is_response(record: Mapping[str, Any]) -> bool:
    """Return whether the record is the body of a response from OpenAI or Anthropic."""
    is_from_openai = record.get("object") in ("response", "chat.completion")
    return is_from_openai or record.get("type") == "message"


def _is_messages(value: object) -> bool:
    """Return whether a value is a list of messages, or of the Responses API's items."""
    if not isinstance(value, list):
        return False
    for item in value:
        if not isinstance(item, Mapping) or not ("role" in item or "type" in item):
            return False
    return any(not item.keys().isdisjoint(_MESSAGE_KEYS) for item in value)
