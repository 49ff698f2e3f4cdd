"""Build a trajectory from the messages of OpenAI, Anthropic, LangChain or Gemini.

They share so much that one reader takes them all. It needs no other package.
"""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from gatewright.runtime.interface.trajectory import Step, Trajectory

_ROLES = {
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "agent": "assistant",
    "function": "tool",
}
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "function_call")
_CACHED = {"cache_creation_input_tokens", "cache_read_input_tokens"}
_CAMEL_CASE = {"toolUse": "tool_use", "toolResult": "tool_result"}
_CAMEL_CASE |= {"functionCall": "function_call", "functionResponse": "function_response"}
_THOUGHTS = ("thinking", "reasoning")


class Transcript:
    """Steps carry their `turn`, and the trajectory its `user_messages` and any `usage`."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.user_messages: list[str] = []
        self._usage: dict[str, int] = {}

    def trajectory(self, task: str | None = None) -> Trajectory:
        """Text is a thought where a call follows it in its turn, and the last is the answer."""
        later: Step | None = None
        answer = None
        for step in reversed(self.steps):
            is_last = later is None or later.metadata["turn"] != step.metadata["turn"]
            if step.step_type == "message" and later is None:
                step.step_type, answer = "final_answer", step.content
            elif step.step_type == "message" and not is_last:
                step.step_type = "thought"
            later = step
        metadata = {"user_messages": self.user_messages, "usage": self._usage}
        return Trajectory(task or next(iter(self.user_messages), ""), self.steps, answer, metadata)

    def add_messages(self, messages: Iterable[object]) -> None:
        for message in messages:
            self.add_message(message)

    def add_message(self, written: object) -> None:
        message = plain(written)
        if isinstance(message, list | tuple) and len(message) == 2:
            message = {"role": message[0], "content": message[1]}
        if not isinstance(message, Mapping):
            raise ValueError(f"a message is a mapping, not {type(written).__name__}")
        message = _unwrapped(message)
        kind = str(message.get("role") or message.get("type") or "").removesuffix("MessageChunk")
        role = _ROLES.get(kind.lower(), kind.lower())
        content = message.get("content", message.get("parts"))
        if role == "tool" and not any("response" in _type(each) for each in _blocks(content)):
            is_error = message.get("status") == "error" or message.get("is_error")
            id = message.get("tool_call_id") or message.get("id")
            self.add_result(id, content, is_error)
        elif role in ("user", "assistant", "tool"):
            before, calls = len(self.steps), _calls_of(message)
            # LangChain repeats its content's calls under `tool_calls`, whole only there.
            repeated = {call["id"] for call in calls} - {None}
            blocks = _blocks(content or message.get("refusal"))
            self._add_content(
                role, [b for b in blocks if repeated.isdisjoint([b.get("id"), b.get("call_id")])]
            )
            for call in calls:
                self._add_item(call)
            is_new_turn = not self.steps or self.steps[-1].metadata["turn"] != self._turn
            if role == "assistant" and len(self.steps) == before and is_new_turn:
                self._add(Step("message", ""))
            self.add_usage(message.get("usage_metadata"))
        elif not kind:
            raise ValueError("a message has neither `role` nor `type`")
        elif "role" in message and role not in ("system", "developer"):
            raise ValueError(f"no message has the role `{kind}`")
        elif role not in ("system", "developer"):
            self._add_item(message)

    def add_call(self, id: object, name: object, arguments: Any) -> Step:
        if isinstance(arguments, str):
            with suppress(ValueError, RecursionError):
                arguments = json.loads(arguments or "{}")
        return self._add(Step("tool_call", "", str(name or ""), arguments), id)

    def add_result(self, id: object, content: object, is_error: object = False) -> None:
        step = self._add(Step("observation", text_of(content)), id)
        if is_error:
            step.metadata["error"] = step.content or "the call failed"

    def add_text(self, text: str) -> None:
        last = self.steps[-1] if self.steps else None
        if last and last.step_type == "message" and last.metadata["turn"] == self._turn:
            last.content = "\n".join(filter(str.strip, [last.content, text]))
        elif text.strip():
            self._add(Step("message", text))

    def add_usage(self, written: object) -> None:
        usage = written if isinstance(written, Mapping) else {}
        for ours, other in (
            ("input_tokens", "prompt_tokens"),
            ("output_tokens", "completion_tokens"),
        ):
            # Anthropic counts cached input apart.
            apart = usage.keys() & _CACHED if ours == "input_tokens" else ()
            counts = [usage.get(ours, usage.get(other)), *(usage[key] or 0 for key in apart)]
            if all(isinstance(count, int) for count in counts):
                self._usage[ours] = self._usage.get(ours, 0) + sum(counts)

    def last_question(self) -> tuple[str, int]:
        """Return the user's last message, and the number of tool results that follow it."""
        results = [step for step in self.steps if step.step_type == "observation"]
        in_turn = sum(step.metadata["turn"] == self._turn for step in results)
        return (self.user_messages[-1] if self.user_messages else ""), in_turn

    @property
    def is_unanswered(self) -> bool:
        last = self.steps[-1] if self.steps else None
        return not (last and last.step_type == "message" and last.metadata["turn"] == self._turn)

    @property
    def _turn(self) -> int:
        return max(len(self.user_messages) - 1, 0)

    def _add(self, step: Step, id: object = None) -> Step:
        step.metadata = {"turn": self._turn} | ({"id": str(id)} if id else {})
        self.steps.append(step)
        return step

    def _add_content(self, role: str, content: object) -> None:
        said: list[str] = []
        has_result = False
        for block in _blocks(content):
            kind = _type(block)
            if kind.endswith(("tool_result", "tool_call_response", "function_response")):
                has_result, inner = True, block.get("function_response") or block
                result = next(
                    (inner[k] for k in ("content", "response", "result") if k in inner), ""
                )
                self.add_result(
                    inner.get("tool_use_id") or inner.get("tool_call_id") or inner.get("id"),
                    result,
                    _is_error(inner),
                )
            elif kind in _CALLS or kind in _THOUGHTS or kind.endswith("_call"):
                self.add_text("".join(said))
                said = []
                self._add_item({**(block.get("function_call") or block), "type": kind})
            elif kind.endswith(("text", "refusal")):
                said.append(text_of(block))
        if role == "assistant":
            self.add_text("".join(said))
        elif role == "user" and not has_result:
            self.user_messages.append("\n".join(said))

    def _add_item(self, item: Mapping[str, Any]) -> None:
        """One of the Responses API, or a block of a message."""
        kind, id = str(item["type"]), item.get("call_id") or item.get("id")
        if kind in _THOUGHTS:
            if text := text_of(item.get("thinking") or item.get("summary") or item.get("content")):
                self._add(Step("thought", text))
        elif kind.endswith("_call_output"):
            self.add_result(id, item.get("output"), item.get("status") == "failed")
        elif kind in _CALLS or kind.endswith("_call"):
            given = (
                item[k] for k in ("arguments", "args", "input", "action", "operation") if k in item
            )
            rest = {k: item[k] for k in ("queries", "code") if k in item}
            self.add_call(id, item.get("name") or kind.removesuffix("_call"), next(given, rest))
            # The provider ran a built-in tool itself, and the item is its result too.
            result = item.get("error") or item.get("output") or item.get("results")
            if result or item.get("status") == "failed":
                self.add_result(id, result, item.get("error") or item.get("status") == "failed")


def plain(value: Any) -> Any:
    """An SDK's or a framework's object, as a mapping."""
    if callable(dump := getattr(value, "model_dump", None)):
        return dump()
    return value if isinstance(value, Mapping) else getattr(value, "__dict__", value)


def text_of(content: object) -> str:
    content = plain(content)
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, Mapping) and _type(content).endswith(("text", "refusal")):
        return text_of(content.get("text") or content.get("refusal") or content.get("content"))
    if isinstance(content, list) and all(_type(each).endswith("text") for each in _blocks(content)):
        return "\n".join(map(text_of, content))
    return json.dumps(content, ensure_ascii=False, default=str)


def _blocks(content: object) -> list[Mapping[str, Any]]:
    blocks = [plain(each) for each in (content if isinstance(content, list) else [content])]
    texts = ({"type": "text", "text": each} if isinstance(each, str) else each for each in blocks)
    return [_in_common_form(each) if isinstance(each, Mapping) else {} for each in texts]


def _in_common_form(block: Mapping[str, Any]) -> Mapping[str, Any]:
    """Bedrock's blocks, and Gemini's as its REST API spells them."""
    for key, kind in _CAMEL_CASE.items():
        if isinstance(inner := block.get(key), Mapping):
            return {"id": inner.get("toolUseId"), **inner, "type": kind}
    return block


def _calls_of(message: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    old = message.get("function_call") or (message.get("additional_kwargs") or {}).get(
        "function_call"
    )
    listed = message.get("tool_calls") or ([{"function": old}] if old else [])
    return [
        {
            **plain(call.get("function") or call.get("custom") or call),
            "id": call.get("id"),
            "type": "tool_call",
        }
        for call in map(plain, [*listed, *(message.get("invalid_tool_calls") or ())])
    ]


def _is_error(result: Mapping[str, Any]) -> bool:
    content = result.get("content")
    is_failure = isinstance(content, Mapping) and _type(content).endswith("_error")
    return bool(is_failure or result.get("is_error") or result.get("status") == "error")


def _type(block: Mapping[str, Any]) -> str:
    """Gemini's parts are known by their one key."""
    keys = (key for key in ("function_call", "function_response", "text") if block.get(key))
    return str(block.get("type") or next(keys, ""))


def _unwrapped(message: Mapping[str, Any]) -> Mapping[str, Any]:
    """LangChain's two ways of storing a message."""
    if message.get("type") == "constructor":
        kind = str(message["id"][-1]).removesuffix("Chunk").removesuffix("Message")
        return {"type": kind, **message["kwargs"]}
    return (
        {"type": message["type"], **message["data"]} if {*message} == {"type", "data"} else message
    )
