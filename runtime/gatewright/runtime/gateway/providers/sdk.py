"""Send to the declared model through the `openai` SDK, which takes a second to import."""

import os
from collections.abc import Mapping
from typing import Any

import openai

from gatewright.runtime.contract.outages import ProviderOutage
from gatewright.runtime.gateway.providers.transport import Response
from gatewright.runtime.gateway.routing.headers import openai_account_headers


class SdkTransport:
    """The transport of judges, simulated users, the writer and `context.model`."""

    def __init__(self, base_url: str, headers: Mapping[str, str]) -> None:
        # The SDK would send an account's headers to any provider.
        omitted = dict.fromkeys(openai_account_headers(os.environ), openai.Omit())
        self._headers: dict[str, Any] = {**omitted, **headers}
        self._sdk = openai.AsyncOpenAI(
            base_url=base_url,
            api_key="none",
            # The `retries` layer does that, so that waiting is not counted as latency.
            max_retries=0,
            # The caller limits the whole call, where the SDK would time each part of it.
            timeout=None,
            http_client=_fastest_http_client(),
        )

    async def post(self, url: str, body: Mapping[str, Any]) -> Response:
        try:
            # To a whole URL and as text, since the SDK is slow to parse either.
            text = await self._sdk.post(
                url, body=body, cast_to=str, options={"headers": self._headers}
            )
        except openai.APIStatusError as error:
            response = error.response
            return Response(response.status_code, response.text, response.headers)
        except openai.APIError as error:
            raise ProviderOutage(f"{type(error).__name__}: {error}") from None
        return Response(200, text, {})

    async def close(self) -> None:
        await self._sdk.close()


def _fastest_http_client() -> Any:
    """Return the SDK's client on aiohttp, or its default client where it comes without that one.

    Before version 3 the SDK needs an extra for it, whose bounds would move an agent's own packages.
    """
    try:
        return openai.DefaultAioHttpClient()
    except (AttributeError, RuntimeError):
        return openai.DefaultAsyncHttpxClient()
