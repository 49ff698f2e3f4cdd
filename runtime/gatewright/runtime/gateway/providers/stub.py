"""A model that needs no key or network, and gives the same reply to the same request."""

import json
import re
from collections.abc import Sequence
from typing import Any

from gatewright.compiler.plan import Target
from gatewright.runtime.contract.outages import error_body
from gatewright.runtime.gateway.calls.completions import Refused, with_raw_body
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.protocols import protocol_of
from gatewright.runtime.gateway.protocols.base import UNREADABLE, Body, ChatProtocol, transcript_of
from gatewright.runtime.gateway.protocols.openai_chat import OpenAiChat
from gatewright.runtime.interface.seams import Completion, ToolCall, Unavailable, Usage
from gatewright.spec.agent import StubReply
from gatewright.spec.base import as_list
from gatewright.spec.fingerprint import fingerprint

# What Claude Code and Codex add to the conversation in the user's name.
_ADDITION = re.compile(
    r"<(system-reminder|environment_context|skill)>.*?</\1>\s*|# AGENTS.md .*</INSTRUCTIONS>\s*",
    re.DOTALL,
)


async def stub_reply(target: Target, trial: int, request: ModelRequest) -> Completion:
    """Answer by the first rule of the script that the last message meets, in any protocol."""
    texts = _request_texts(request)
    if target.settings.program:
        texts = _without_additions(texts)
    rule = first_matching_rule(target.settings.stub, texts[-1])
    content: str | None
    calls = []
    if rule is None:
        # It does not echo, which would pass any case whose input holds its answer.
        content = f"stub-reply-{fingerprint(texts)[:8]}"
    else:
        content = _scripted_content(rule, trial, texts[-1])
        for index, call in enumerate(rule.tool_calls):
            # Frameworks expect the ids within a conversation to differ.
            calls.append(ToolCall(call.name, call.arguments, f"call_{len(texts)}_{index}"))
    # A word is a token.
    input_tokens = sum(len(text.split()) for text in texts)
    output_tokens = len((content or "").split()) + len(calls)
    usage = Usage(input_tokens, output_tokens)
    return with_raw_body(request, Completion(content, calls, model="stub", usage=usage))


def first_matching_rule(script: Sequence[StubReply], last_message: str) -> StubReply | None:
    """Return the reply that the stub gives to a message, if the script has one."""
    for rule in script:
        if rule.when.casefold() in last_message.casefold():
            return rule
    return None


def _scripted_content(rule: StubReply, trial: int, last_message: str) -> str | None:
    """Return a rule's text. Where it has several, the trials take them in turn."""
    replies = as_list(rule.reply)
    content: str | None = replies[trial % len(replies)] if replies else None
    if rule.echo:
        return (content or "") + last_message
    return content


def _without_additions(texts: list[str]) -> list[str]:
    """Leave out a coding agent's own prompt, and what it says of the machine and the project."""
    said = [_ADDITION.sub("", text).strip() for text in texts[1:]]
    return list(filter(None, said)) or [""]


def _request_texts(request: ModelRequest) -> list[str]:
    """Return the text of the system prompt and of each message."""
    protocol = protocol_of(request.path)
    if not isinstance(protocol, ChatProtocol):
        raise Unavailable(f"the stub model answers only chats, not {request.path}", permanent=True)
    try:
        texts = _read_texts(protocol, request.body)
    except UNREADABLE:
        texts = []
    if not texts:
        raise Refused(400, error_body(400, "the request has no messages"))
    return texts


def _read_texts(protocol: ChatProtocol, body: Body) -> list[str]:
    messages = protocol.messages(body)
    if not messages:
        return []
    if isinstance(protocol, OpenAiChat):
        return [_chat_message_text(message) for message in messages]
    texts = [_message_text(message) for message in messages]
    system_prompt = protocol.system_prompt(body)
    if system_prompt:
        texts.insert(0, system_prompt)
    return texts


def _chat_message_text(message: Any) -> str:
    content = message.get("content") if isinstance(message, dict) else message
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


def _message_text(message: Any) -> str:
    """Return what a message says, or the results that it brings, without the names around them."""
    transcript = transcript_of([message])
    step_texts = [step.content for step in transcript.steps]
    return "\n".join([*transcript.user_messages, *step_texts])
