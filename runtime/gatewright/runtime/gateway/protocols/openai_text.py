"""OpenAI's calls that take plain text: embeddings, and the older completions."""

import re
from typing import Any

from gatewright.runtime.contract.usage import read_usage
from gatewright.runtime.gateway.protocols.base import (
    Body,
    WireProtocol,
    optional_text,
    raise_any_error,
)
from gatewright.runtime.gateway.protocols.event_stream import without_done
from gatewright.runtime.gateway.protocols.stream_usage import streams_without_usage
from gatewright.runtime.interface.seams import Completion


class OpenAiCompletions(WireProtocol):
    """The older completions of a prompt. Only their usage is read."""

    name = "openai-completions"
    path = re.compile(r"/completions$")

    def hides_usage(self, request: Body) -> bool:
        return streams_without_usage(request)

    def read_reply(self, reply: Body) -> Completion:
        raise_any_error(reply)
        usage = read_usage(reply.get("usage"))
        return Completion(None, model=optional_text(reply.get("model")), usage=usage)

    def join_stream(self, events: list[Any]) -> Body:
        chunks: list[Body] = without_done(events)
        raise_any_error(chunks[-1])
        for chunk in reversed(chunks):
            if chunk.get("usage"):
                return chunk
        return chunks[-1]


class OpenAiEmbeddings(WireProtocol):
    """Embeddings, which have input tokens alone."""

    name = "openai-embeddings"
    path = re.compile(r"/embeddings$")

    def read_reply(self, reply: Body) -> Completion:
        raise_any_error(reply)
        counts = reply.get("usage")
        if counts:
            counts = {"output_tokens": 0, **counts}
        return Completion(None, model=optional_text(reply.get("model")), usage=read_usage(counts))
