"""Send the calls of an agent's own client on to their provider, byte for byte."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

from gatewright.runtime.contract.outages import ProviderOutage
from gatewright.runtime.gateway.calls.client_call import ClientCall
from gatewright.runtime.gateway.calls.completions import (
    Refused,
    error_for_response,
    read_completion,
)
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.protocols.base import Body
from gatewright.runtime.gateway.protocols.stream_usage import asking_for_usage
from gatewright.runtime.gateway.providers.connections import Connections, describe_error
from gatewright.runtime.gateway.providers.streaming import read_response
from gatewright.runtime.gateway.routing.headers import client_key, upstream_headers
from gatewright.runtime.gateway.routing.routes import GatewayRoute
from gatewright.runtime.gateway.routing.upstream import Upstream
from gatewright.runtime.interface.seams import Completion, Unavailable
from gatewright.runtime.setup.keys import issuer_of

# How a server refuses an option that it does not know, whether or not it names the option.
_MALFORMED_STATUSES = (400, 422)
_CONNECT_TIMEOUT_SECONDS = 30


class Forwarder:
    """Connects as an agent with these variables would, through its proxy and with its trust."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._connections = Connections(variables)
        # The base URLs of servers that refuse to be asked for the usage of a stream.
        self._urls_without_usage: set[str] = set()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            # The agent's client has its own patience, and the trial has its timeout.
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_TIMEOUT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Content-Type", "User-Agent"),
        )

    async def send(self, request: ModelRequest) -> Completion:
        """Make one attempt at a model call, and pass a stream's parts back as they arrive."""
        client = request.client
        assert client
        base_url = client.upstream.base_url
        if not client.protocol.hides_usage(request.body) or base_url in self._urls_without_usage:
            return await self._send(request, client, request.body)
        try:
            return await self._send(request, client, asking_for_usage(request.body))
        except Refused as refusal:
            if client.relay.has_started or refusal.status not in _MALFORMED_STATUSES:
                raise
        completion = await self._send(request, client, request.body)
        self._urls_without_usage.add(base_url)
        return completion

    @asynccontextmanager
    async def exchange(
        self,
        method: str,
        url: str,
        route: GatewayRoute,
        upstream: Upstream,
        headers: Mapping[str, str],
        content: bytes,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Open the response to any request. Raise ProviderOutage where the connection fails."""
        if upstream.ambiguity:
            raise Unavailable(upstream.ambiguity, permanent=True)
        if upstream.is_assumed:
            self._require_own_key(route, headers)
        proxy = self._connections.proxy_for(upstream.base_url)
        try:
            async with self._session.request(
                method,
                URL(url, encoded=True),
                headers=upstream_headers(headers, route.provider, upstream, self._variables),
                data=content or None,
                proxy=proxy,
                ssl=self._connections.trust_for(url),
            ) as response:
                yield response
        except (ValueError, aiohttp.NonHttpUrlClientError):
            # Not the URL itself, which may hold a password.
            rule = "begin with http:// or https://, and hold no credentials"
            reason = f"cannot send to the base URL in {route.variable}, which must {rule}"
            raise Unavailable(reason, permanent=True) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ProviderOutage(describe_error(error)) from None

    async def close(self) -> None:
        """Close the connections to providers."""
        await self._session.close()

    async def _send(self, request: ModelRequest, client: ClientCall, body: Body) -> Completion:
        # A body that nothing has changed goes on as the very bytes that the client sent.
        content = client.content if body is client.body else json.dumps(body).encode()
        exchange = self.exchange(
            "POST", client.url, client.route, client.upstream, client.headers, content
        )
        try:
            async with exchange as response:
                client.relay.provider_headers = response.headers
                is_success = 200 <= response.status < 300
                relays_parts = is_success and client.relays_parts
                text = await read_response(response, client, relays_parts=relays_parts)
            if not is_success:
                raise error_for_response(response.status, text, response.headers)
            return read_completion(request, text)
        except ProviderOutage as outage:
            raise outage.at(_without_secrets(client.upstream.base_url)) from None

    def _require_own_key(self, route: GatewayRoute, headers: Mapping[str, str]) -> None:
        """Keep a call that carries another provider's key from the provider that was assumed."""
        issuer = issuer_of(client_key(headers), self._variables)
        if issuer not in (None, route.provider):
            reason = (
                f"a call with a key for `{issuer}` was not sent on to `{route.provider}`; set "
                f"{route.variable} to the agent's endpoint, under `env` in its manifest"
            )
            raise Unavailable(reason, permanent=True)


def _without_secrets(base_url: str) -> str:
    """Return a base URL without its credentials and its query."""
    parts = urlsplit(base_url)
    address = parts.netloc.rpartition("@")[2]
    return f"{parts.scheme}://{address}{parts.path}"
