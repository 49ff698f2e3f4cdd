"""Call the OpenAI-compatible endpoint that a manifest's `model` declares."""

import asyncio
import os
import sys

from gatewright.compiler.plan import Target
from gatewright.runtime.contract.outages import ProviderOutage
from gatewright.runtime.contract.reply import MAX_REPLY_BYTES, AgentError
from gatewright.runtime.gateway.calls.completions import error_for_response, read_completion
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.providers.transport import Response, Transport
from gatewright.runtime.gateway.routing.headers import account_headers
from gatewright.runtime.gateway.routing.upstream import Upstream, declared_upstream
from gatewright.runtime.interface.seams import Completion, Unavailable


class DeclaredModel:
    """A target's own model. Its timeout, headers and errors are the same by either transport."""

    def __init__(self, target: Target) -> None:
        self._timeout = target.settings.timeout_seconds
        self._upstream = declared_upstream(target, os.environ)
        self._transport = _transport_for(target, self._upstream)

    async def send(self, request: ModelRequest) -> Completion:
        """Make one attempt at a call."""
        try:
            response = await self._post(request)
            if not 200 <= response.status < 300:
                raise error_for_response(response.status, response.text, response.headers)
            if len(response.text) > MAX_REPLY_BYTES:
                raise AgentError.too_large()
            return read_completion(request, response.text)
        except ProviderOutage as outage:
            raise outage.at(self._upstream.base_url) from None

    async def close(self) -> None:
        """Close the connections to the provider."""
        await self._transport.close()

    async def _post(self, request: ModelRequest) -> Response:
        url = self._upstream.url_for(request.path)
        try:
            async with asyncio.timeout(self._timeout):
                return await self._transport.post(url, request.body)
        except TimeoutError:
            raise ProviderOutage(f"it did not answer within {self._timeout:g} s") from None
        except ValueError as error:
            # Not the URL itself, which may hold a password.
            reason = f"cannot send to the base URL, which must hold no credentials: {error}"
            raise Unavailable(reason, permanent=True) from None


def _transport_for(target: Target, upstream: Upstream) -> Transport:
    """Return the faster transport for a `provider` agent, and the SDK for all others."""
    assert target.endpoint
    headers = account_headers(target, os.environ) | {"Authorization": f"Bearer {upstream.key}"}
    is_provider_agent = target.traits.is_model_loop and not target.endpoint.is_helper
    if is_provider_agent and not _needs_sdk(upstream.base_url):
        from gatewright.runtime.gateway.providers.direct import DirectTransport

        return DirectTransport(upstream.base_url, headers)
    from gatewright.runtime.gateway.providers.sdk import SdkTransport

    return SdkTransport(upstream.base_url, headers)


def _needs_sdk(base_url: str) -> bool:
    """Return whether a connection may need a SOCKS proxy, or an authority in macOS's keychain."""
    from gatewright.runtime.gateway.routing.proxies import Proxies

    proxy = Proxies.of_this_process().for_url(base_url)
    if proxy and not proxy.startswith("http"):
        return True
    return base_url.startswith("https:") and sys.platform == "darwin"
