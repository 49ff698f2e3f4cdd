"""OpenAI's calls that take plain text: embeddings, and the older completions."""

import re
from typing import Any

from gatewright.runtime.contract.usage import read_usage
from gatewright.runtime.gateway.event_stream import DONE
from gatewright.runtime.gateway.protocols.base import Body, Protocol, optional_text, raise_any_error
from gatewright.runtime.gateway.protocols.openai_chat import streams_without_usage
from gatewright.runtime.interface.seams import Completion


class OpenAiCompletions(Protocol):
    name = "openai-completions"
    path = re.compile(r"/completions$")

    def hides_usage(self, request: Body) -> bool:
        return streams_without_usage(request)

    def read_reply(self, reply: Body) -> Completion:
        raise_any_error(reply)
        usage = read_usage(reply.get("usage"))
        return Completion(None, model=optional_text(reply.get("model")), usage=usage)

    def join_stream(self, events: list[Any]) -> Body:
        chunks: list[Body] = [event for event in events if event != DONE]
        raise_any_error(chunks[-1])
        return next((chunk for chunk in reversed(chunks) if chunk.get("usage")), chunks[-1])


class OpenAiEmbeddings(Protocol):
    name = "openai-embeddings"
    path = re.compile(r"/embeddings$")

    def read_reply(self, reply: Body) -> Completion:
        raise_any_error(reply)
        counts = reply.get("usage") and {"output_tokens": 0, **reply["usage"]}
        return Completion(None, model=optional_text(reply.get("model")), usage=read_usage(counts))
