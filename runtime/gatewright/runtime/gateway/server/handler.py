"""Answer the requests that reach the loopback endpoint."""

import asyncio
import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from aiohttp import web

from gatewright.runtime.contract.outages import ProviderOutage, outage_in
from gatewright.runtime.contract.reading import parse_json
from gatewright.runtime.contract.reply import MAX_REPLY_BYTES, AgentError
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.client_call import ClientCall
from gatewright.runtime.gateway.calls.completions import Refused
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.calls.relay import Relay
from gatewright.runtime.gateway.protocols import find_protocol
from gatewright.runtime.gateway.protocols.base import WireProtocol
from gatewright.runtime.gateway.providers.forwarding import Forwarder
from gatewright.runtime.gateway.routing.headers import client_key
from gatewright.runtime.gateway.routing.routes import GatewayRoute, route_to_url
from gatewright.runtime.gateway.routing.upstream import Upstream
from gatewright.runtime.gateway.routing.variables import PROVIDER_URLS, URL_VARIABLES
from gatewright.runtime.gateway.server.confined_keys import kept_keys, with_real_keys
from gatewright.runtime.gateway.server.http_proxy import not_allowed, port_of
from gatewright.runtime.gateway.server.in_flight import start_model_call
from gatewright.runtime.gateway.server.process_routes import ProcessRoutes
from gatewright.runtime.gateway.watching.failures import FailedCalls
from gatewright.runtime.gateway.watching.replay_progress import ReplayProgress
from gatewright.runtime.gateway.watching.traffic import FETCHED_LATER, UnreadCall
from gatewright.runtime.hooks.gatewright_variables import ASSIGNED_MARK, DEFAULT_MARK
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.redaction.learning import learned
from gatewright.runtime.setup.run_setup import RunSetup

# Above what providers take: 32 MB at Anthropic, 50 MB at OpenAI and 100 MB at Google.
_MAX_REQUEST_BYTES = 4 * MAX_REPLY_BYTES
# The number of a variable, and in hex any URL that the agent gave it. The hooks add the latter.
_ROUTE_NAME = re.compile(
    rf"(?P<number>\d\d?)(?:[{ASSIGNED_MARK}{DEFAULT_MARK}](?P<url>(?:[0-9a-f]{{2}})+))?"
)
# Calls that are only passed on, though they set a model to work: assistants, batches and the like.
_RUNS_A_MODEL = re.compile(
    r"/threads/([^/]+/)?runs$|/(batches|interactions)$|:batchGenerateContent$"
)
_ID_IN_PATH = re.compile(r"(?<=/)[a-z]+[_-][\w-]*\d[\w-]*")


class _IncomingCall(NamedTuple):
    """A request of a trial, and the variable that it came by."""

    request: web.BaseRequest
    attempt: Attempt
    route: GatewayRoute
    # All that follows the route's name in the URL.
    whole_path: str
    content: bytes
    # These two have the real keys where a confined agent sent stand-ins.
    headers: Mapping[str, str]
    query: str

    @property
    def path(self) -> str:
        """Return the path below the base URL. A client may put a slash after one that ends so."""
        below_base = self.whole_path.removeprefix(self.route.base_path.rstrip("/"))
        return "/" + below_base.lstrip("/")

    def url_at(self, upstream: Upstream) -> str:
        """Return the URL that the request goes on to at this upstream."""
        if not self.whole_path.startswith(self.route.base_path.rstrip("/")):
            # The client has cut the end off the base URL, as some do with `/v1`.
            origin = urlsplit(upstream.base_url)._replace(path="").geturl()
            upstream = upstream._replace(base_url=origin)
        return upstream.url_for(self.path, self.query)


class GatewayServer:
    """The HTTP server behind the loopback port. Its paths are `/TOKEN/ROUTE/PATH`."""

    def __init__(
        self,
        setup: RunSetup,
        variables: Mapping[str, str],
        routes: Mapping[str, GatewayRoute],
        processes_by_token: Mapping[str, ProcessRoutes],
    ) -> None:
        self._setup = setup
        self._variables = variables
        self._routes = routes
        self._processes_by_token = processes_by_token
        self._kept_keys = kept_keys(setup) if setup.can_call_live else {}
        self._forwarder: Forwarder | None = None
        self._web = web.Server(self._handle, handler_cancellation=True, access_log=None)

    def new_connection(self) -> asyncio.Protocol:
        """Return the protocol that serves one more connection."""
        return self._web()

    async def close(self) -> None:
        """End the open requests, and close the connections to providers."""
        await self._web.shutdown(0.1)
        if self._forwarder:
            await self._forwarder.close()

    def _open_forwarder(self) -> Forwarder:
        if self._forwarder is None:
            self._forwarder = Forwarder(self._variables)
        return self._forwarder

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        token, _, rest = request.rel_url.raw_path[1:].partition("/")
        route_name, _, path = rest.partition("/")
        process = self._processes_by_token.get(token)
        attempt = process.attempt if process else None
        route = self._route_named(route_name)
        if attempt is None or route is None:
            return Relay(request).refuse(404, "no trial is using this URL")
        refusal = self._why_out_of_reach(route)
        if refusal:
            return _refuse_as_unknown(request, attempt, refusal)
        headers = self._with_real_keys(request)
        query = with_real_keys(request.rel_url.raw_query_string, self._kept_keys)
        key_in_query = with_real_keys(request.query.get("key", ""), self._kept_keys)
        learned.add_key(client_key(headers) or key_in_query)
        try:
            content = await request.clone(client_max_size=_MAX_REQUEST_BYTES).read()
        except web.HTTPRequestEntityTooLarge:
            megabytes = _MAX_REQUEST_BYTES // 2**20
            return Relay(request).refuse(413, f"the request is over the limit of {megabytes} MB")

        call = _IncomingCall(request, attempt, route, f"/{path}", content, headers, query)
        protocol = find_protocol(unquote(call.path)) if request.method == "POST" else None
        if protocol:
            return await self._call_model(call, protocol)
        if attempt.gateway.replay:
            _leave_recording(call, attempt.gateway.replay)
            if attempt.gateway.replay.stopped_by:
                return Relay(request).refuse(424, str(attempt.gateway.replay.stopped_by))
        if self._setup.can_call_live:
            return await self._relay_other_call(call)
        reason = f"{request.method} {call.path} is no model call, so it needs a live run"
        return _refuse_as_unknown(request, attempt, reason)

    def _with_real_keys(self, request: web.BaseRequest) -> Mapping[str, str]:
        """Return a request's headers, with the real keys in place of their stand-ins."""
        if not self._kept_keys:
            return request.headers
        headers = request.headers.copy()
        for name, text in request.headers.items():
            swapped = with_real_keys(text, self._kept_keys)
            if swapped != text:
                headers[name] = swapped
        return headers

    def _why_out_of_reach(self, route: GatewayRoute) -> str | None:
        """Return why a confined agent may not be led to a URL that it has chosen by itself."""
        sandbox = self._setup.target.settings.sandbox
        stands_for_live = self._setup.can_call_live or self._setup.is_incremental
        if sandbox is None or not stands_for_live or route.upstream.is_declared:
            return None
        known_urls = [each.upstream.base_url for each in self._routes.values()]
        known_urls += [*self._setup.own_settings.default_urls.values(), *PROVIDER_URLS.values()]
        if route.upstream.base_url.rstrip("/") in [url.rstrip("/") for url in known_urls]:
            return None
        try:
            url = urlsplit(route.upstream.base_url)
            return None if sandbox.may_reach(url.hostname or "", port_of(url)) else not_allowed(url)
        except ValueError:
            return f"{route.variable} was given something that is no URL"

    def _route_named(self, name: str) -> GatewayRoute | None:
        """Return the route that a URL names: a variable's number, and any URL that it was given."""
        match = _ROUTE_NAME.fullmatch(name)
        if match is None:
            return None
        number = int(match["number"])
        if number >= len(URL_VARIABLES):
            return None
        variable = URL_VARIABLES[number]
        if match["url"] is None:
            return self._routes.get(variable.name)
        url = bytes.fromhex(match["url"]).decode(errors="replace")
        return route_to_url(url, variable, self._setup.target, self._variables)

    async def _call_model(self, call: _IncomingCall, protocol: WireProtocol) -> web.StreamResponse:
        """Send a model call through the seams of its attempt, and answer the client."""
        try:
            body: Any = parse_json(call.content.decode())
            relay = Relay(call.request, hides_usage=protocol.hides_usage(body))
            request = _model_request(call, protocol, body, relay)
        except (ValueError, AttributeError, RecursionError):
            return Relay(call.request).refuse(400, "the request is not a JSON object")

        # In a task of its own, which goes on if the client hangs up, since it is paid for.
        answering = start_model_call(call.attempt, request)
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

    async def _relay_other_call(self, call: _IncomingCall) -> web.StreamResponse:
        """Relay a call for files, audio or the like, which is neither metered nor recorded."""
        request = call.request
        relay = Relay(request)
        upstream = call.route.upstream_for(None)
        url = call.url_at(upstream)
        exchange = self._open_forwarder().exchange(
            request.method, url, call.route, upstream, call.headers, call.content
        )
        description = f"{request.method} {call.path}"
        failures = call.attempt.failed_calls() or FailedCalls()
        watcher = call.attempt.gateway.watcher
        if watcher and request.method == "POST" and _RUNS_A_MODEL.search(unquote(call.path)):
            watcher.note_unread(UnreadCall(call.attempt.node, FETCHED_LATER, offers_tools=True))
        try:
            async with exchange as response:
                failures.note_other_call(description, _outage_of_other_call(response.status))
                relay.provider_headers = response.headers
                await relay.send_part(b"", response.status)
                async for part in response.content.iter_any():
                    await relay.send_part(part)
        except Unavailable as outage:
            failures.note_other_call(description, outage)
            return relay.refuse(503, str(outage))
        return await relay.end()


def _leave_recording(call: _IncomingCall, progress: ReplayProgress) -> None:
    """Note a call that is only passed on. No recording holds one, so its trial is touched."""
    progress.note_difference(f"{call.request.method} {call.path} is never recorded")
    if progress.may_go_live:
        progress.restart_if_any_is_replayed(_ID_IN_PATH.findall(call.path))
    if not progress.stopped_by:
        progress.live_calls += 1


def _refuse_as_unknown(
    request: web.BaseRequest, attempt: Attempt, reason: str
) -> web.StreamResponse:
    """Refuse a call that this run cannot make, which leaves its trial unknown."""
    failures = attempt.failed_calls()
    if failures:
        failures.note(Unavailable(reason))
    return Relay(request).refuse(424, reason)


def _outage_of_other_call(status: int) -> Unavailable | None:
    """Return the outage that a status shows. A missing file or a forbidden list is none."""
    if status < 400 or status in (403, 404):
        return None
    return outage_in(status, "", {})


def _model_request(
    call: _IncomingCall, protocol: WireProtocol, body: dict[str, Any], relay: Relay
) -> ModelRequest:
    path = unquote(call.path)
    model = protocol.model(path, body)
    upstream = call.route.upstream_for(model)
    is_streamed = protocol.is_streamed(path, body)
    client = ClientCall(
        protocol=protocol,
        route=call.route,
        upstream=upstream,
        url=call.url_at(upstream),
        headers=call.headers,
        content=call.content,
        body=body,
        model=model,
        relay=relay,
        relays_parts=is_streamed,
        wants_array=is_streamed and "stream" not in body and "alt" not in call.request.query,
    )
    return ModelRequest(body, path, client)
