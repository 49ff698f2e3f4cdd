"""The transcript, which collects the steps of a conversation from its messages.

The formats of OpenAI, Anthropic, LangChain and Gemini share so much that one reader takes them all.
"""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any

from gatewright.runtime.interface.trajectory import Step, Trajectory
from gatewright.runtime.traces.content import (
    TEXT_BLOCK_SUFFIXES,
    Block,
    block_type,
    content_blocks,
    first_present,
    text_of,
)
from gatewright.runtime.traces.message_formats import (
    call_arguments,
    common_role,
    is_call_type,
    is_marked_as_error,
    is_result_type,
    is_thought_type,
    listed_calls,
    read_message,
    read_result_block,
    written_role,
)
from gatewright.runtime.traces.model_replies import is_thought, reasoning_beside, thought_text
from gatewright.runtime.traces.reasoning_tags import join_thoughts

_SPEAKING_ROLES = ("user", "assistant", "tool")
_INSTRUCTION_ROLES = ("system", "developer")
# Anthropic leaves these out of its `input_tokens`.
_CACHED_INPUT_KEYS = ("cache_creation_input_tokens", "cache_read_input_tokens")


class Transcript:
    """The steps, user messages and token counts of one conversation, as they are read.

    Each step has a `turn` in its metadata, which counts the user's messages from 0.
    """

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.user_messages: list[str] = []
        self._usage: dict[str, int] = {}
        self._reasoning: list[str] = []

    def trajectory(self, task: str | None = None) -> Trajectory:
        """Finish the transcript. The result has `user_messages` and `usage` in its metadata.

        Text that another step follows in its turn becomes a thought. Text at the very end becomes
        the answer.
        """
        for step, following in pairwise(self.steps):
            if step.step_type == "message" and step.metadata["turn"] == following.metadata["turn"]:
                step.step_type = "thought"
        answer = None
        if self.steps and self.steps[-1].step_type == "message":
            self.steps[-1].step_type = "final_answer"
            answer = self.steps[-1].content
        if not task:
            task = self.user_messages[0] if self.user_messages else ""
        metadata: dict[str, Any] = {"user_messages": self.user_messages, "usage": self._usage}
        if any(self._reasoning):
            metadata["reasoning"] = join_thoughts(self._reasoning)
        return Trajectory(task, self.steps, answer, metadata)

    def last_question(self) -> tuple[str, int]:
        """Return the user's last message, and the number of tool results that follow it."""
        question = self.user_messages[-1] if self.user_messages else ""
        results = [step for step in self.steps if step.step_type == "observation"]
        return question, sum(step.metadata["turn"] == self._turn for step in results)

    @property
    def is_unanswered(self) -> bool:
        """Return whether the current turn does not yet end in text from the assistant."""
        last = self._last_step_of_turn()
        return last is None or last.step_type != "message"

    def add_messages(self, messages: Iterable[object]) -> None:
        """Add each message in order."""
        for message in messages:
            self.add_message(message)

    def add_message(self, written: object) -> None:
        """Add a message, or an item of the Responses API. Raise ValueError if it is neither."""
        message = read_message(written)
        role = common_role(message)
        if role in _INSTRUCTION_ROLES:
            return
        if role in _SPEAKING_ROLES:
            self._add_spoken(role, message)
        elif not role:
            raise ValueError("a message has neither `role` nor `type`")
        elif "role" in message:
            raise ValueError(f"no message has the role `{written_role(message)}`")
        else:
            self._add_item(message)

    def add_call(self, call_id: object, name: object, arguments: Any) -> Step:
        """Add a tool call, and return its step. Arguments that are JSON text are parsed."""
        if isinstance(arguments, str):
            with suppress(ValueError, RecursionError):
                arguments = json.loads(arguments or "{}")
        step = Step("tool_call", tool_name=str(name or ""), tool_args=arguments)
        self._append(step, call_id)
        return step

    def add_result(self, call_id: object, content: object, is_error: bool = False) -> None:
        """Add the result of a tool call."""
        step = Step("observation", text_of(content))
        self._append(step, call_id)
        if is_error:
            step.metadata["error"] = step.content or "the call failed"

    def add_text(self, text: str) -> None:
        """Add text from the assistant. It is joined to any text just before it in the turn."""
        if not self.is_unanswered:
            last = self.steps[-1]
            last.content = "\n".join(part for part in (last.content, text) if part.strip())
        elif text.strip():
            self._append(Step("message", text))

    def add_usage(self, usage: object) -> None:
        """Add the token counts of one model call, where they are given as whole numbers."""
        if not isinstance(usage, Mapping):
            return
        uncached = first_present(usage, ("input_tokens", "prompt_tokens"))
        cached = [usage.get(key) or 0 for key in _CACHED_INPUT_KEYS]
        self._add_tokens("input_tokens", [uncached, *cached])
        output = first_present(usage, ("output_tokens", "completion_tokens"))
        self._add_tokens("output_tokens", [output])

    @property
    def _turn(self) -> int:
        return max(len(self.user_messages) - 1, 0)

    def _last_step_of_turn(self) -> Step | None:
        if self.steps and self.steps[-1].metadata["turn"] == self._turn:
            return self.steps[-1]
        return None

    def _append(self, step: Step, call_id: object = None) -> None:
        step.metadata["turn"] = self._turn
        if call_id:
            step.metadata["id"] = str(call_id)
        self.steps.append(step)

    def _add_tokens(self, key: str, counts: list[Any]) -> None:
        if all(isinstance(count, int) for count in counts):
            self._usage[key] = self._usage.get(key, 0) + sum(counts)

    def _add_spoken(self, role: str, message: Mapping[str, Any]) -> None:
        """Add a message from the user, the assistant or a tool."""
        content = first_present(message, ("content", "parts"))
        if role == "tool" and not _has_response_block(content):
            call_id = message.get("tool_call_id") or message.get("id")
            self.add_result(call_id, content, is_marked_as_error(message))
            return

        if role == "assistant":
            self._reasoning.append(reasoning_beside(message))
        calls = listed_calls(message)
        blocks = content_blocks(content or message.get("refusal"))
        self._add_blocks(role, _without_listed_calls(blocks, calls))
        for call in calls:
            self._add_item(call)
        if role == "assistant" and self._last_step_of_turn() is None:
            # An empty reply is still the reply of its turn.
            self._append(Step("message", ""))
        self.add_usage(message.get("usage_metadata"))

    def _add_blocks(self, role: str, blocks: Iterable[Block]) -> None:
        texts: list[str] = []
        has_result = False
        for block in blocks:
            type_name = "thinking" if is_thought(block) else block_type(block)
            if is_result_type(type_name):
                has_result = True
                result = read_result_block(block)
                self.add_result(result.call_id, result.content, result.is_error)
            elif is_call_type(type_name) or is_thought_type(type_name):
                self.add_text("".join(texts))
                texts.clear()
                body = block.get("function_call") or block
                self._add_item({**body, "type": type_name})
            elif type_name.endswith(TEXT_BLOCK_SUFFIXES):
                texts.append(text_of(block))
        if role == "assistant":
            self.add_text("".join(texts))
        elif role == "user" and not has_result:
            # Some formats send tools' results in the user's name. Those start no new turn.
            self.user_messages.append("\n".join(texts))

    def _add_item(self, item: Block) -> None:
        """Add a thought, call or result: an item of the Responses API, or a block of a message."""
        type_name = str(item["type"])
        call_id = item.get("call_id") or item.get("id")
        if is_thought_type(type_name):
            self._add_thought(item)
        elif type_name.endswith("_call_output"):
            self.add_result(call_id, item.get("output"), item.get("status") == "failed")
        elif is_call_type(type_name):
            name = item.get("name") or type_name.removesuffix("_call")
            self.add_call(call_id, name, call_arguments(item))
            self._add_built_in_result(call_id, item)

    def _add_thought(self, item: Block) -> None:
        text = thought_text(item)
        if text:
            self._reasoning.append(text)
            self._append(Step("thought", text))

    def _add_built_in_result(self, call_id: object, call: Block) -> None:
        """Add the result that a call holds if the provider ran a built-in tool for it."""
        result = call.get("error") or call.get("output") or call.get("results")
        has_failed = bool(call.get("error")) or call.get("status") == "failed"
        if result or has_failed:
            self.add_result(call_id, result, has_failed)


def transcribe(messages: Iterable[object]) -> Transcript:
    """Return a new transcript of these messages."""
    transcript = Transcript()
    transcript.add_messages(messages)
    return transcript


def _has_response_block(content: object) -> bool:
    return any("response" in block_type(block) for block in content_blocks(content))


def _without_listed_calls(blocks: list[Block], calls: list[Block]) -> list[Block]:
    """Drop the blocks that LangChain repeats under `tool_calls`, since only those are whole."""
    listed_ids = {call["id"] for call in calls} - {None}
    return [
        block for block in blocks if listed_ids.isdisjoint([block.get("id"), block.get("call_id")])
    ]
