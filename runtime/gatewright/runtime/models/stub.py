"""A model that needs no key or network, and gives the same reply to the same request."""

import json
from collections.abc import Sequence
from typing import Any

from gatewright.runtime.models.completions import read_completion
from gatewright.runtime.seams import CHAT, Completion, ModelRequest, Unavailable
from gatewright.spec.agent import StubReply
from gatewright.spec.base import as_list
from gatewright.spec.fingerprint import fingerprint


async def stub_reply(script: Sequence[StubReply], trial: int, request: ModelRequest) -> Completion:
    messages = request.body.get("messages")
    if request.path != CHAT or not isinstance(messages, list) or not messages:
        raise Unavailable(f"the stub model answers only chats, not {request.path}", permanent=True)
    texts = [_text(message) for message in messages]
    rule = next((each for each in script if each.when.casefold() in texts[-1].casefold()), None)
    # It does not echo, which would pass any case whose input holds its answer.
    replies = as_list(rule.reply) if rule else [f"stub-reply-{fingerprint(texts)[:8]}"]
    content = replies[trial % len(replies)] if replies else None
    calls = [
        {
            "index": index,
            "id": f"call_{index}",
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
        }
        for index, call in enumerate(rule.tool_calls if rule else ())
    ]
    # A word is a token.
    used = sum(len(text.split()) for text in texts), len((content or "").split()) + len(calls)
    message = {"role": "assistant", "content": content} | ({"tool_calls": calls} if calls else {})
    streams = bool(request.body.get("stream"))
    choice = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    body = {
        "id": "stub",
        "object": "chat.completion.chunk" if streams else "chat.completion",
        "created": 0,
        "model": "stub",
        "choices": [{**choice, "delta" if streams else "message": message}],
        "usage": {
            "prompt_tokens": used[0],
            "completion_tokens": used[1],
            "total_tokens": sum(used),
        },
    }
    text = json.dumps(body)
    return read_completion(request, f"data: {text}\n\ndata: [DONE]\n\n" if streams else text)


def _text(message: Any) -> str:
    content = message.get("content") if isinstance(message, dict) else message
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
