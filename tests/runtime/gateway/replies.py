"""One exchange in each protocol, as it is documented: a call of `refund`, then an answer."""

import json
from dataclasses import dataclass

ARGUMENTS = {"order": "A-1", "amount": 19.9}
_TEXT = json.dumps(ARGUMENTS)
_HALVES = _TEXT[:9], _TEXT[9:]


def events(*bodies):
    """Return the text of each event of a stream."""
    return [f"data: {body if isinstance(body, str) else json.dumps(body)}\n\n" for body in bodies]


def chat(content, **usage):
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
    counts = {"prompt_tokens": 100, "completion_tokens": 20, **usage}
    return {"model": "m", "choices": [choice], "usage": counts}


def chat_delta(finish_reason=None, **delta):
    return {"model": "m", "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def anthropic(content, **usage):
    counts = {"input_tokens": 100, "output_tokens": 20, **usage}
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return {"model": "m", "content": blocks, "stop_reason": "end_turn", "usage": counts}


def gemini(*parts, finish_reason="STOP"):
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": finish_reason}
    counts = {"promptTokenCount": 100, "candidatesTokenCount": 5, "thoughtsTokenCount": 15}
    return {"candidates": [candidate], "usageMetadata": counts | {"totalTokenCount": 120}}


def response(*items):
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    return {"model": "m", "status": "completed", "output": items, "error": None, "usage": usage}


@dataclass
class Exchange:
    """Each reply costs 120 tokens."""

    variable: str
    path: str
    key_header: str
    first_request: dict
    call: dict
    streamed_call: list
    second_request: dict
    answer: dict

    def streaming(self):
        """Return the path and the body of the first request, for a stream."""
        if ":generate" in self.path:
            return self.path.replace(
                ":generate", ":streamGenerate"
            ) + "?alt=sse", self.first_request
        return self.path, self.first_request | {"stream": True}


_ASKED = {"role": "user", "content": "Refund A-1"}
_CHAT_CALL = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": _TEXT}}
_CHAT_TURN = {"role": "assistant", "content": None, "tool_calls": [_CHAT_CALL]}
_CHAT = {"model": "m", "tools": [{"type": "function", "function": {"name": "refund"}}]}
_CHAT_PARTS = {
    "first_request": _CHAT | {"messages": [_ASKED]},
    "call": chat(None) | {"choices": [{"message": _CHAT_TURN, "finish_reason": "tool_calls"}]},
    "streamed_call": events(
        {"choices": [], "prompt_filter_results": []},
        chat_delta(tool_calls=[{"index": 0, "id": "c1", "function": {"name": "refund"}}]),
        *(chat_delta(tool_calls=[{"index": 0, "function": {"arguments": h}}]) for h in _HALVES),
        chat_delta("tool_calls"),
        {"choices": [], "usage": chat(None)["usage"]},
        "[DONE]",
    ),
    "second_request": _CHAT
    | {"messages": [_ASKED, _CHAT_TURN, {"role": "tool", "tool_call_id": "c1", "content": "paid"}]},
    "answer": chat("Done."),
}

_ITEM = {"type": "function_call", "id": "fc", "call_id": "c1", "name": "refund", "arguments": _TEXT}
_RESPONSES = {"model": "m", "tools": [{"type": "function", "name": "refund"}]}
_OUTPUT = {"type": "function_call_output", "call_id": "c1", "output": "paid"}

_USE = {"type": "tool_use", "id": "c1", "name": "refund", "input": ARGUMENTS}
_RESULT = {
    "type": "tool_result",
    "tool_use_id": "c1",
    "content": [{"type": "text", "text": "paid"}],
}
_MESSAGES = {"model": "m", "max_tokens": 99, "tools": [{"name": "refund"}]}
_CACHED = {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}

_FUNCTION_CALL = {"functionCall": {"name": "refund", "args": ARGUMENTS}}
_FUNCTION_RESPONSE = {"functionResponse": {"name": "refund", "response": {"result": "paid"}}}
_GEMINI = {"tools": [{"functionDeclarations": [{"name": "refund"}]}]}
_CONTENT = {"role": "user", "parts": [{"text": "Refund A-1"}]}

EXCHANGES = {
    "openai-chat": Exchange("OPENAI_BASE_URL", "/chat/completions", "authorization", **_CHAT_PARTS),
    "azure-chat": Exchange(
        "AZURE_OPENAI_ENDPOINT",
        "/openai/deployments/prod/chat/completions?api-version=2024-10-21",
        "api-key",
        **_CHAT_PARTS,
    ),
    "openai-responses": Exchange(
        "OPENAI_API_BASE",
        "/responses",
        "authorization",
        first_request=_RESPONSES | {"input": "Refund A-1"},
        call=response(_ITEM),
        streamed_call=events(
            {"type": "response.created", "response": {"status": "in_progress", "error": None}},
            *({"type": "response.function_call_arguments.delta", "delta": h} for h in _HALVES),
            {"type": "response.completed", "response": response(_ITEM)},
        ),
        second_request=_RESPONSES | {"previous_response_id": "r1", "input": [_OUTPUT]},
        answer=response({"type": "message", "content": [{"type": "output_text", "text": "Done."}]}),
    ),
    "anthropic-messages": Exchange(
        "ANTHROPIC_BASE_URL",
        "/v1/messages",
        "x-api-key",
        first_request=_MESSAGES | {"messages": [_ASKED]},
        call=anthropic([_USE], **_CACHED),
        streamed_call=events(
            {"type": "message_start", "message": {"usage": _CACHED | {"output_tokens": 1}}},
            {"type": "ping"},
            {"type": "content_block_start", "index": 0, "content_block": _USE | {"input": {}}},
            *(
                {"type": "content_block_delta", "index": 0, "delta": {"partial_json": half}}
                for half in _HALVES
            ),
            {
                "type": "message_delta",
                "delta": {"stop_reason": "tool_use"},
                "usage": {"output_tokens": 20, "input_tokens": None},
            },
            {"type": "message_stop"},
        ),
        second_request=_MESSAGES
        | {
            "messages": [
                _ASKED,
                {"role": "assistant", "content": [_USE]},
                {"role": "user", "content": [_RESULT]},
            ]
        },
        answer=anthropic("Done."),
    ),
    "gemini": Exchange(
        "GOOGLE_GEMINI_BASE_URL",
        "/v1beta/models/m:generateContent",
        "x-goog-api-key",
        first_request=_GEMINI | {"contents": [_CONTENT]},
        call=gemini(_FUNCTION_CALL),
        streamed_call=events(
            gemini({"text": "Hm.", "thought": True}, finish_reason=None), gemini(_FUNCTION_CALL)
        ),
        second_request=_GEMINI
        | {
            "contents": [
                _CONTENT,
                {"role": "model", "parts": [_FUNCTION_CALL]},
                {"role": "user", "parts": [_FUNCTION_RESPONSE]},
            ]
        },
        answer=gemini({"text": "Done."}),
    ),
}
