"""The live model client, for any OpenAI-compatible endpoint."""

import asyncio
import os
from collections.abc import Sequence
from typing import Any

import openai

from gatewright.compiler.plan import Endpoint
from gatewright.runtime.adapters.base import AgentError
from gatewright.runtime.adapters.replies import loads, read_tool_call, read_usage
from gatewright.runtime.outages import find_outage
from gatewright.runtime.seams import Completion, Message, Unavailable


class OpenAIClient:
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._endpoint, self._timeout = endpoint, timeout
        key = os.environ.get(endpoint.api_key_env or "", "").strip()
        self._client = openai.AsyncOpenAI(
            base_url=endpoint.base_url,
            # The SDK demands a key even of local servers.
            api_key=key or "none",
            # The runner retries, so that waiting is not counted as latency.
            max_retries=0,
            timeout=timeout,
            http_client=openai.DefaultAioHttpClient(),
        )

    async def acomplete(self, messages: Sequence[Message], **settings: Any) -> Completion:
        body = {**self._endpoint.settings, **settings, "messages": messages}
        url = self._endpoint.base_url
        try:
            async with asyncio.timeout(self._timeout):
                # As text: the SDK's typed replies are slower, and it does not validate them.
                text = await self._client.post("/chat/completions", body=body, cast_to=str)
        except TimeoutError:
            raise Unavailable(f"{url} did not answer within {self._timeout:g} s") from None
        except openai.APIError as error:
            if outage := find_outage(error):
                outage.args = (f"{url}: {outage}",)
                raise outage from None
            if isinstance(error, openai.NotFoundError) or getattr(error, "status_code", 0) == 402:
                # No such model or path, or no credit.
                raise Unavailable(f"{url}: {error}", permanent=True) from None
            raise AgentError("exception", f"the provider refused the request: {error}") from None
        try:
            return _completion(loads(text))
        except (AgentError, AttributeError, LookupError, TypeError, ValueError, RecursionError):
            raise Unavailable(f"{url} answered, but not with a completion: {text}") from None

    async def close(self) -> None:
        await self._client.close()


def _completion(body: Any) -> Completion:
    choice = body["choices"][0]
    message = choice["message"]
    content = message.get("content")
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    return Completion(
        content=_text(content),
        tool_calls=[read_tool_call(call) for call in message.get("tool_calls") or []],
        refusal=_text(message.get("refusal")),
        finish_reason=_text(choice.get("finish_reason")),
        model=_text(body.get("model")),
        usage=read_usage(body.get("usage")),
    )


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    raise TypeError("expected text")
