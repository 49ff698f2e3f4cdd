"""A model that needs no key or network, and gives the same reply to the same request."""

import json
from collections.abc import Sequence
from typing import Any

from gatewright.runtime.contract.outages import error_body
from gatewright.runtime.gateway.completions import Refused, as_sent
from gatewright.runtime.gateway.model_request import ModelRequest
from gatewright.runtime.gateway.protocols import protocol_of
from gatewright.runtime.gateway.protocols.base import UNREADABLE, Conversation, transcript_of
from gatewright.runtime.gateway.protocols.openai_chat import OpenAiChat
from gatewright.runtime.interface.seams import Completion, ToolCall, Unavailable, Usage
from gatewright.spec.agent import StubReply
from gatewright.spec.base import as_list
from gatewright.spec.fingerprint import fingerprint


async def stub_reply(script: Sequence[StubReply], trial: int, request: ModelRequest) -> Completion:
    """Answer by the first rule of the script that the last message meets, in any protocol."""
    texts = _texts_of(request)
    rule = next((each for each in script if each.when.casefold() in texts[-1].casefold()), None)
    # Unscripted it does not echo, which would pass any case whose input holds its answer.
    replies = as_list(rule.reply) if rule else [f"stub-reply-{fingerprint(texts)[:8]}"]
    content = replies[trial % len(replies)] if replies else None
    if rule and rule.echo:
        content = (content or "") + texts[-1]
    calls = [
        # Frameworks expect the ids within a conversation to differ.
        ToolCall(call.name, call.arguments, f"call_{len(texts)}_{index}")
        for index, call in enumerate(rule.tool_calls if rule else ())
    ]
    # A word is a token.
    input_tokens = sum(len(text.split()) for text in texts)
    output_tokens = len((content or "").split()) + len(calls)
    usage = Usage(input_tokens, output_tokens)
    return as_sent(request, Completion(content, calls, model="stub", usage=usage))


def _texts_of(request: ModelRequest) -> list[str]:
    """Return the text of the system prompt and of each message."""
    protocol = protocol_of(request.path)
    if not isinstance(protocol, Conversation):
        raise Unavailable(f"the stub model answers only chats, not {request.path}", permanent=True)
    try:
        messages = protocol.messages(request.body)
        if isinstance(protocol, OpenAiChat):
            texts = [_chat_text(message) for message in messages]
        else:
            system_prompt = protocol.system_prompt(request.body)
            texts = [*filter(None, [system_prompt]), *map(_text, messages)]
    except UNREADABLE:
        messages = []
    if not messages:
        raise Refused(400, error_body(400, "the request has no messages"))
    return texts


def _chat_text(message: Any) -> str:
    content = message.get("content") if isinstance(message, dict) else message
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


def _text(message: Any) -> str:
    """Return what a message says, or the results that it brings, without the names around them."""
    transcript = transcript_of([message])
    return "\n".join([*transcript.user_messages, *(step.content for step in transcript.steps)])
