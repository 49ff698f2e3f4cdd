"""Answer the requests that reach the loopback endpoint."""

import asyncio
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from aiohttp import web

from gatewright.runtime.contract.outages import ProviderOutage, outage_in
from gatewright.runtime.contract.reading import parse_json
from gatewright.runtime.contract.reply import MAX_REPLY_BYTES, AgentError
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.client_call import ClientCall
from gatewright.runtime.gateway.completions import Refused
from gatewright.runtime.gateway.failures import FailedCalls
from gatewright.runtime.gateway.forwarding import Forwarder
from gatewright.runtime.gateway.hooks.gatewright_variables import SET, STANDING_IN
from gatewright.runtime.gateway.in_flight import start_model_call
from gatewright.runtime.gateway.model_request import ModelRequest
from gatewright.runtime.gateway.process_routes import GatewayRoutes
from gatewright.runtime.gateway.protocols import protocol_at
from gatewright.runtime.gateway.protocols.base import Protocol
from gatewright.runtime.gateway.relay import Relay
from gatewright.runtime.gateway.routes import VARIABLE_NAMES, GatewayRoute, Upstream, route_to
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.setup.run_setup import RunSetup

# Above what providers take: 32 MB at Anthropic, 50 MB at OpenAI and 100 MB at Google.
_MAX_REQUEST_BYTES = 4 * MAX_REPLY_BYTES
_ROUTE_NAME = re.compile(rf"(\d\d?)(?:[{SET}{STANDING_IN}]((?:[0-9a-f]{{2}})+))?")


class _IncomingCall(NamedTuple):
    """A request of a trial, and the variable that it came by."""

    request: web.BaseRequest
    attempt: Attempt
    route: GatewayRoute
    # All that follows the route's name in the URL.
    whole_path: str
    content: bytes

    @property
    def path(self) -> str:
        """Return the path below the base URL. A client may put a slash after one that ends so."""
        return "/" + self.whole_path.removeprefix(self.route.base_path.rstrip("/")).lstrip("/")

    def url_at(self, upstream: Upstream) -> str:
        query = self.request.rel_url.raw_query_string
        if not self.whole_path.startswith(self.route.base_path.rstrip("/")):
            # The client has cut the end off the base URL, as some do with `/v1`.
            parts = urlsplit(upstream.base_url)
            upstream = upstream._replace(base_url=parts._replace(path="").geturl())
        return upstream.at(self.path, query)


class GatewayServer:
    def __init__(
        self,
        setup: RunSetup,
        variables: Mapping[str, str],
        routes: Mapping[str, GatewayRoute],
        lines: Mapping[str, GatewayRoutes],
    ) -> None:
        self._setup = setup
        self._variables = variables
        self._routes = routes
        self._lines = lines
        self._web = web.Server(self._handle, handler_cancellation=True, access_log=None)

    def connection(self) -> asyncio.Protocol:
        return self._web()

    async def close(self) -> None:
        await self._web.shutdown(0.1)
        if "_forwarder" in vars(self):
            await self._forwarder.close()

    @cached_property
    def _forwarder(self) -> Forwarder:
        return Forwarder(self._variables)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        token, _, rest = request.rel_url.raw_path[1:].partition("/")
        route_name, _, path = rest.partition("/")
        line = self._lines.get(token)
        attempt = line.attempt if line else None
        route = self._route_named(route_name)
        if attempt is None or route is None:
            return Relay(request).refuse(404, "no trial is using this URL")
        try:
            content = await request.clone(client_max_size=_MAX_REQUEST_BYTES).read()
        except web.HTTPRequestEntityTooLarge:
            limit = _MAX_REQUEST_BYTES // 2**20
            return Relay(request).refuse(413, f"the request is over the limit of {limit} MB")

        arrival = _IncomingCall(request, attempt, route, f"/{path}", content)
        protocol = protocol_at(unquote(arrival.path)) if request.method == "POST" else None
        if protocol:
            return await self._call_model(arrival, protocol)
        if self._setup.can_call_live:
            return await self._pass_on(arrival)
        reason = f"{request.method} {arrival.path} is no model call, so it needs a live run"
        failures = attempt.failed_calls()
        if failures:
            failures.note(Unavailable(reason))
        return Relay(request).refuse(424, reason)

    def _route_named(self, name: str) -> GatewayRoute | None:
        """Return the route that a URL names: a variable's number, and any URL that it was given."""
        found = _ROUTE_NAME.fullmatch(name)
        if found is None or int(found[1]) >= len(VARIABLE_NAMES):
            return None
        variable = VARIABLE_NAMES[int(found[1])]
        if found[2] is None:
            return self._routes.get(variable)
        url = bytes.fromhex(found[2]).decode(errors="replace")
        return route_to(url, variable, self._setup, self._variables)

    async def _call_model(self, arrival: _IncomingCall, protocol: Protocol) -> web.StreamResponse:
        try:
            body: Any = parse_json(arrival.content.decode())
            relay = Relay(arrival.request, hides_usage=protocol.hides_usage(body))
            request = _model_request(arrival, protocol, body, relay)
        except (ValueError, AttributeError, RecursionError):
            return Relay(arrival.request).refuse(400, "the request is not a JSON object")

        # In a task of its own, which goes on if the client hangs up, since it is paid for.
        answering = start_model_call(arrival.attempt, request)
        try:
            completion = await asyncio.shield(answering)
        except asyncio.CancelledError:
            relay.note_hang_up()
            raise
        except (Refused, ProviderOutage) as failure:
            return relay.fail(failure.status, failure.body)
        except Unavailable as outage:
            # Not a status that a client would retry, since the answer would be the same.
            return relay.refuse(424, str(outage))
        except AgentError as error:
            return relay.refuse(400, str(error))
        return await relay.end(completion.raw)

    async def _pass_on(self, arrival: _IncomingCall) -> web.StreamResponse:
        """Relay a call for files, audio or the like, which is neither metered nor recorded."""
        request = arrival.request
        relay = Relay(request)
        upstream = arrival.route.upstream_for(None)
        url = arrival.url_at(upstream)
        exchange = self._forwarder.exchange(
            request.method, url, arrival.route, upstream, request.headers, arrival.content
        )
        what = f"{request.method} {arrival.path}"
        failures = arrival.attempt.failed_calls() or FailedCalls()
        try:
            async with exchange as response:
                failures.note_other_call(what, _outage_of_other_call(response.status))
                relay.provider_headers = response.headers
                await relay.send_part(b"", response.status)
                async for part in response.content.iter_any():
                    await relay.send_part(part)
        except Unavailable as outage:
            failures.note_other_call(what, outage)
            return relay.refuse(503, str(outage))
        return await relay.end()


def _outage_of_other_call(status: int) -> Unavailable | None:
    """A file that is missing, or a list of models that a key may not see, is no outage."""
    return None if status < 400 or status in (403, 404) else outage_in(status, "", {})


def _model_request(
    arrival: _IncomingCall, protocol: Protocol, body: dict[str, Any], relay: Relay
) -> ModelRequest:
    path = unquote(arrival.path)
    model = protocol.model(path, body)
    upstream = arrival.route.upstream_for(model)
    is_streamed = protocol.is_streamed(path, body)
    client = ClientCall(
        protocol=protocol,
        route=arrival.route,
        upstream=upstream,
        url=arrival.url_at(upstream),
        headers=arrival.request.headers,
        content=arrival.content,
        body=body,
        model=model,
        relay=relay,
        relays_parts=is_streamed,
        wants_array=is_streamed and "stream" not in body and "alt" not in arrival.request.query,
    )
    return ModelRequest(body, path, client)
