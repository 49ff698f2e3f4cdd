"""Make a target's live model calls: to its declared model, or on behalf of its own client."""

import asyncio
import os
from typing import TYPE_CHECKING, Any

from gatewright.compiler.plan import Target
from gatewright.runtime.contract.outages import ProviderOutage
from gatewright.runtime.contract.reply import MAX_REPLY_BYTES, AgentError
from gatewright.runtime.gateway.calls.completions import error_for_response, read_completion
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.routing.headers import openai_account_headers
from gatewright.runtime.gateway.routing.upstream import declared_upstream
from gatewright.runtime.interface.seams import Completion, Unavailable
from gatewright.runtime.setup.environment import own_variables
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.providers import PRESETS

if TYPE_CHECKING:
    from gatewright.runtime.gateway.providers.forwarding import Forwarder


class LiveClient:
    """Sends one target's calls to a real provider."""

    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        # Made now, so that the second it takes to import the SDK is no trial's latency.
        self._declared = _DeclaredModel(setup.target) if setup.target.endpoint else None
        self._forwarder: Forwarder | None = None

    async def send(self, request: ModelRequest) -> Completion:
        """Make one attempt at a call."""
        if request.client:
            return await self._open_forwarder().send(request)
        assert self._declared
        return await self._declared.send(request)

    async def close(self) -> None:
        """Close the connections to providers."""
        if self._declared:
            await self._declared.close()
        if self._forwarder:
            await self._forwarder.close()

    def _open_forwarder(self) -> "Forwarder":
        if self._forwarder is None:
            # Imported only where an agent brings its own client.
            from gatewright.runtime.gateway.providers.forwarding import Forwarder

            self._forwarder = Forwarder(own_variables(self._setup))
        return self._forwarder


class _DeclaredModel:
    """An OpenAI-compatible endpoint, called through the `openai` SDK."""

    def __init__(self, target: Target) -> None:
        import openai

        self._timeout = target.settings.timeout_seconds
        self._upstream = declared_upstream(target, os.environ)
        self._headers: dict[str, Any] = {}
        if not self._is_openai_account(target):
            self._headers = dict.fromkeys(openai_account_headers(os.environ), openai.Omit())
        self._headers["Authorization"] = f"Bearer {self._upstream.key}"
        self._sdk = openai.AsyncOpenAI(
            base_url=self._upstream.base_url,
            api_key="none",
            # The `retries` layer does that, so that waiting is not counted as latency.
            max_retries=0,
            # `send` limits the whole call, where the SDK would time each part of it.
            timeout=None,
            http_client=_fastest_http_client(),
        )

    async def send(self, request: ModelRequest) -> Completion:
        try:
            return read_completion(request, await self._post(request))
        except ProviderOutage as outage:
            raise outage.at(self._upstream.base_url) from None

    async def close(self) -> None:
        await self._sdk.close()

    def _is_openai_account(self, target: Target) -> bool:
        """Return whether the endpoint is the one that the SDK's own variables are meant for."""
        if target.model is not None and target.model.provider == "openai":
            return True
        sdk_url = os.environ.get("OPENAI_BASE_URL", "").rstrip("/")
        return self._upstream.base_url.rstrip("/") in (PRESETS["openai"].base_url, sdk_url)

    async def _post(self, request: ModelRequest) -> str:
        import openai

        try:
            async with asyncio.timeout(self._timeout):
                # To a whole URL and as text, since the SDK is slow to parse either.
                text = await self._sdk.post(
                    self._upstream.url_for(request.path),
                    body=request.body,
                    cast_to=str,
                    options={"headers": self._headers},
                )
        except TimeoutError:
            raise ProviderOutage(f"it did not answer within {self._timeout:g} s") from None
        except ValueError as error:
            # Not the URL itself, which may hold a password.
            reason = f"cannot send to the base URL, which must hold no credentials: {error}"
            raise Unavailable(reason, permanent=True) from None
        except openai.APIStatusError as error:
            response = error.response
            raise error_for_response(
                response.status_code, response.text, response.headers
            ) from None
        except openai.APIError as error:
            raise ProviderOutage(f"{type(error).__name__}: {error}") from None
        if len(text) > MAX_REPLY_BYTES:
            raise AgentError.too_large()
        return text


def _fastest_http_client() -> Any:
    """Return the SDK's client on aiohttp, or its default client where it comes without that one.

    Before version 3 the SDK needs an extra for it, whose bounds would move an agent's own packages.
    """
    import openai

    try:
        return openai.DefaultAioHttpClient()
    except (AttributeError, RuntimeError):
        return openai.DefaultAsyncHttpxClient()
