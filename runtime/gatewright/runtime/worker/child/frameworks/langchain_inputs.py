"""Put a conversation in the shape that a LangChain runnable takes."""

from typing import Any

from gatewright.runtime.worker.child.frameworks.langchain_keys import (
    HISTORY_KEYS,
    INPUT_KEYS,
    MESSAGES_KEY,
    OUTPUT_KEYS,
)
from gatewright.runtime.worker.child.frameworks.langgraph import graph_input_keys, holds_messages
from gatewright.runtime.worker.child.frameworks.messages import ChatMessage


def translate_message(message: ChatMessage) -> Any:
    """Return a message as LangChain's class for its role."""
    from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

    answered = message.answered_call
    if answered:
        return ToolMessage(message.text, tool_call_id=answered.id, name=answered.name)
    if message.role == "assistant":
        calls = [
            {"name": call.name, "args": call.arguments, "id": call.id}
            for call in message.tool_calls
        ]
        return AIMessage(message.text, tool_calls=calls)
    if message.is_instruction:
        return SystemMessage(message.text)
    if message.has_media:
        # LangChain takes OpenAI's content parts for every provider.
        return HumanMessage(message.original["content"])
    return HumanMessage(message.text)


class RunnableInputs:
    """What one runnable takes: text, a list of messages, or a mapping with certain keys."""

    def __init__(self, runnable: Any, graph: Any, input_key: str | None) -> None:
        """`graph` is the graph within the runnable, and `input_key` the manifest's, if any."""
        self._graph = graph
        self._input_key = input_key
        self._keys = graph_input_keys(graph) if graph else _chain_input_keys(runnable)

    def build(self, case_input: Any, messages: list[Any]) -> Any:
        """Return the runnable's input for LangChain's messages, of which the last is the case's."""
        history = messages[:-1]
        if isinstance(case_input, dict):
            return self._add_history(case_input, history)
        content = messages[-1].content
        key = self._input_key or self._guess_input_key()
        if key is None:
            is_text_alone = isinstance(content, str) and not history
            return content if is_text_alone else messages
        if self._takes_messages(key):
            return {key: messages}
        return self._add_history({key: content}, history)

    def _takes_messages(self, key: str) -> bool:
        if key == MESSAGES_KEY:
            return True
        return bool(self._graph) and holds_messages(self._graph, key)

    def _add_history(self, values: dict[str, Any], history: list[Any]) -> dict[str, Any]:
        """Return the values with the earlier messages, if the runnable has a key for those."""
        if history and isinstance(values.get(MESSAGES_KEY), list):
            return values | {MESSAGES_KEY: history + values[MESSAGES_KEY]}
        for key in (*HISTORY_KEYS, MESSAGES_KEY):
            if key in self._keys:
                return {key: history} | values
        return values

    def _guess_input_key(self) -> str | None:
        """Return the key for the case's input, or None for a runnable that takes no mapping."""
        for key in INPUT_KEYS:
            if key in self._keys:
                return key
        candidates = self._candidate_keys()
        if len(candidates) > 1:
            listed = ", ".join(f"`{key}`" for key in candidates)
            raise ValueError(
                f"the agent takes {listed}; name the one for the "
                "input in `framework.input_key`, or give each case a mapping as its `input`"
            )
        return candidates[0] if candidates else None

    def _candidate_keys(self) -> list[str]:
        keys = [key for key in self._keys if key not in HISTORY_KEYS]
        if not self._graph:
            return keys
        # A graph's input is most often its whole state, which holds the answer too.
        without_outputs = [key for key in keys if key not in OUTPUT_KEYS]
        return without_outputs or keys


def _chain_input_keys(runnable: Any) -> list[str]:
    """Return the keys of the mapping that a runnable takes, or none if it takes text."""
    messages_key = getattr(runnable, "input_messages_key", None)
    if messages_key:
        return [messages_key]
    try:
        schema = runnable.get_input_jsonschema()
    except Exception:
        # Not every type has a schema. Text is then the best guess.
        return []
    keys = [key for key in schema.get("properties", {}) if key != "root"]
    if keys:
        return _needed_keys(keys, schema.get("required"))
    if hasattr(runnable, "max_iterations"):
        # An `AgentExecutor` names none, but its prompts nearly always take these.
        return ["input", "chat_history"]
    return []


def _needed_keys(keys: list[str], required: list[str] | None) -> list[str]:
    """Leave out the optional keys, apart from those for the history, unless all are optional."""
    if not required:
        return keys
    return [key for key in keys if key in required or key in HISTORY_KEYS]
