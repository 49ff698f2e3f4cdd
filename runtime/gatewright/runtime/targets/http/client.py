"""Send one request to a service, and read the whole of its reply."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import aiohttp
from yarl import URL

from gatewright.runtime.contract.reply import MAX_REPLY_BYTES, AgentError
from gatewright.runtime.gateway.providers.connections import Connections, describe_error
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.setup.timing import Stopwatch
from gatewright.spec.service import origin_of

_MOST_REDIRECTS = 5
_SEE_OTHER = 303
# After any other redirect, clients turn a POST into a GET, which loses the message.
_REDIRECTS_THAT_KEEP_THE_METHOD = (307, 308)
_CONNECT_SECONDS = 10
_DONE_LINE = re.compile(rb"[\r\n]data: ?\[DONE\][\r\n]")
_DONE_LINE_BYTES = 16
# A service may still be saving the turn after `[DONE]`, and some never close the stream.
_SECONDS_AFTER_DONE = 1


class HttpRequest(NamedTuple):
    """A request, with its URL already encoded."""

    method: str
    url: str
    headers: Mapping[str, str]
    content: bytes | None


class HttpResponse(NamedTuple):
    """A reply, read to its end."""

    status: int
    # Their names ignore case.
    headers: Mapping[str, str]
    content_type: str
    text: str
    # Whether only the end of the connection says that it is whole.
    may_be_cut: bool


class NotConnected(Unavailable):
    """The request never reached the service."""


class NoReply(Unavailable):
    """The connection ended before a reply began."""


class HttpClient:
    """Connects as a client with the agent's variables would, and never repeats a request."""

    def __init__(self, variables: Mapping[str, str], label: str) -> None:
        """`label` names the service in messages."""
        self._connections = Connections(variables)
        self._label = label

    async def send(
        self, request: HttpRequest, cookies: aiohttp.CookieJar | None, watch: Stopwatch
    ) -> HttpResponse:
        """Return the reply, after any redirects within the same server."""
        for _ in range(_MOST_REDIRECTS):
            # Each request has a connection of its own, since a service may close one that is idle.
            async with _new_session(cookies) as session:
                response = await self._exchange(session, request, watch)
            redirected = _redirected(request, response)
            if redirected is None:
                break
            request = redirected
        return response

    async def _exchange(
        self, session: aiohttp.ClientSession, request: HttpRequest, watch: Stopwatch
    ) -> HttpResponse:
        try:
            response = await session.request(
                request.method,
                URL(request.url, encoded=True),
                headers=request.headers,
                data=request.content,
                allow_redirects=False,
                proxy=self._connections.proxy_for(origin_of(request.url)),
                ssl=self._connections.trust_for(request.url),
            )
        except (aiohttp.ClientConnectorError, TimeoutError) as error:
            raise NotConnected(f"{self._label}: {describe_error(error)}") from None
        except (ValueError, aiohttp.NonHttpUrlClientError):
            # Not the URL itself, which may hold a secret.
            reason = f"{self._label}: the URL must begin with http:// or https://, and a host"
            raise Unavailable(reason, permanent=True) from None
        except aiohttp.ClientError as error:
            raise NoReply(f"{self._label} gave no reply: {describe_error(error)}") from None
        async with response:
            return await _read(response, watch)


def new_cookie_jar() -> aiohttp.CookieJar:
    """Return a jar that also takes the cookies of an IP address, and sends them back unchanged."""
    return aiohttp.CookieJar(unsafe=True, quote_cookie=False)


def _new_session(cookies: aiohttp.CookieJar | None) -> aiohttp.ClientSession:
    session = aiohttp.ClientSession(
        cookie_jar=aiohttp.DummyCookieJar() if cookies is None else cookies,
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        skip_auto_headers=("Content-Type",),
    )
    # Otherwise aiohttp sends a GET or a PUT again if its connection is dropped.
    session._retry_connection = False
    return session


async def _read(response: aiohttp.ClientResponse, watch: Stopwatch) -> HttpResponse:
    # The line break lets the first line be found like any other.
    content = bytearray(b"\n")
    is_done = False
    try:
        while not is_done and (part := await response.content.readany()):
            content += part
            if len(content) > MAX_REPLY_BYTES:
                raise AgentError.too_large()
            new_bytes = content[-len(part) - _DONE_LINE_BYTES :]
            is_done = _DONE_LINE.search(new_bytes) is not None
    except aiohttp.ClientError:
        raise AgentError("crash", "the reply broke off before its end") from None
    if is_done:
        with watch.paused():
            await _drain(response)
    has_stated_end = "Content-Length" in response.headers or "Transfer-Encoding" in response.headers
    return HttpResponse(
        status=response.status,
        headers=response.headers,
        content_type=response.content_type,
        text=_decode(content[1:], response.charset),
        may_be_cut=not (is_done or has_stated_end),
    )


async def _drain(response: aiohttp.ClientResponse) -> None:
    with suppress(TimeoutError, aiohttp.ClientError):
        async with asyncio.timeout(_SECONDS_AFTER_DONE):
            while await response.content.readany():
                pass


def _decode(content: bytearray, charset: str | None) -> str:
    try:
        text = content.decode(charset or "utf-8", errors="replace")
    except LookupError:
        text = content.decode(errors="replace")
    return text.removeprefix("\ufeff")


def _redirected(request: HttpRequest, response: HttpResponse) -> HttpRequest | None:
    """Return the request that a redirect asks for, unless it would take the headers elsewhere."""
    if not (300 <= response.status < 400 and "Location" in response.headers):
        return None
    url = URL(request.url, encoded=True)
    try:
        location = url.join(URL(response.headers["Location"], encoded=True))
        if (location.scheme, location.host, location.port) != (url.scheme, url.host, url.port):
            return None
    except ValueError:
        return None
    if request.method == "GET" or response.status in _REDIRECTS_THAT_KEEP_THE_METHOD:
        return request._replace(url=str(location))
    if response.status == _SEE_OTHER:
        return HttpRequest("GET", str(location), request.headers, None)
    return None
