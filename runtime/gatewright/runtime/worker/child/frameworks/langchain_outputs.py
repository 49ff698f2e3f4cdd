"""Pick the answer out of what a LangChain runnable returned."""

from collections.abc import Mapping
from typing import Any

from gatewright.runtime.worker.child.frameworks.langchain_keys import (
    INTERRUPT_KEY,
    MESSAGES_KEY,
    OUTPUT_KEYS,
    STRUCTURED_RESPONSE_KEY,
)


def pick_answer(output: Any, runnable_input: Any, output_key: str | None, *, is_graph: bool) -> Any:
    """Return the answer in a runnable's output. `output_key` is the manifest's, if it has one."""
    if not isinstance(output, Mapping):
        return _content_of(output)
    interrupts = output.get(INTERRUPT_KEY)
    if interrupts:
        return interrupts[0].value
    if output_key:
        return _answer_under(output_key, output)
    if output.get(STRUCTURED_RESPONSE_KEY) is not None:
        return output[STRUCTURED_RESPONSE_KEY]
    if _ends_with_reply(output.get(MESSAGES_KEY)):
        return _content_of(output[MESSAGES_KEY])
    inputs = runnable_input if isinstance(runnable_input, dict) else {}
    if is_graph or _echoes(inputs, output):
        return _answer_in_state(output, inputs)
    # A parser made this mapping, so all of it is the answer.
    return output


def thoughts_in(output: Any) -> list[Any]:
    """Return the model's thoughts in a runnable's output, since the user last spoke."""
    messages: Any = output.get(MESSAGES_KEY) if isinstance(output, Mapping) else output
    thoughts: list[Any] = []
    for message in messages if isinstance(messages, list) else [messages]:
        kind = getattr(message, "type", None)
        if kind == "human":
            thoughts.clear()
        elif kind in ("ai", "AIMessageChunk"):
            blocks = message.content if isinstance(message.content, list) else []
            thoughts += [block for block in blocks if _is_thought(block)]
            thoughts.append(message.additional_kwargs.get("reasoning_content"))
    return [thought for thought in thoughts if thought]


def _is_thought(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") in ("thinking", "reasoning")


def _answer_under(key: str, output: Mapping[str, Any]) -> Any:
    if key not in output:
        raise ValueError(f"`framework.output_key` is `{key}`, not one of {list(output)}")
    return _content_of(output[key])


def _echoes(inputs: dict[str, Any], output: Mapping[str, Any]) -> bool:
    return bool(inputs) and inputs.keys() <= output.keys()


def _answer_in_state(state: Mapping[str, Any], inputs: dict[str, Any]) -> Any:
    """Return what the run added to a state or changed in it.

    An answer that held the input would pass a check for any word of the question.
    """
    changes = {}
    for key, value in state.items():
        is_changed = key not in inputs or value != inputs[key]
        if is_changed and key != MESSAGES_KEY:
            changes[key] = value
    for key in OUTPUT_KEYS:
        if key in changes:
            return _content_of(changes[key])
    if len(changes) == 1:
        (only_value,) = changes.values()
        return _content_of(only_value)
    return changes


def _ends_with_reply(messages: Any) -> bool:
    """Return whether this is a list of messages that does not end with the user's."""
    if not (isinstance(messages, list) and messages):
        return False
    last = _as_message(messages[-1])
    return last is not None and last.type != "human"


def _content_of(value: Any) -> Any:
    """Return the text of a message, or of the last of several. Any other value is left as it is."""
    last = value[-1] if isinstance(value, list) and value else value
    message = _as_message(last)
    return value if message is None else str(message.text)


def _as_message(value: Any) -> Any:
    """Return a value as one of LangChain's messages, or None if it is no message.

    A graph whose state has no reducer keeps messages as its nodes wrote them, which may be as
    pairs of a role and a text, or as mappings.
    """
    from langchain_core.messages import BaseMessage, convert_to_messages

    if isinstance(value, BaseMessage):
        return value
    is_pair = isinstance(value, tuple) and len(value) == 2
    is_mapping = isinstance(value, dict) and {"role", "content"} <= value.keys()
    if not (is_pair or is_mapping):
        return None
    try:
        return convert_to_messages([value])[0]
    except ValueError:
        return None
