"""Send to the declared model with aiohttp alone, as the `openai` SDK would but in less time."""

import asyncio
import json
import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import aiohttp
from yarl import URL

from gatewright.runtime.contract.outages import ProviderOutage
from gatewright.runtime.gateway.providers.connections import Connections, describe_error
from gatewright.runtime.gateway.providers.transport import Response
from gatewright.runtime.gateway.routing.proxies import Proxies

_DEFAULT_HEADERS = {
    "accept": "application/json",
    "content-type": "application/json",
    "user-agent": "gatewright",
}
# These three are the SDK's.
_MOST_CONNECTIONS = 1000
_MOST_REDIRECTS = 20
_KEEP_ALIVE_SECONDS = 5

_RESPONSES_IN_A_TURN = 4
_REDIRECTS_TO_GET = (301, 302, 303)
_REDIRECTS = (*_REDIRECTS_TO_GET, 307, 308)
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)


class DirectTransport:
    """The transport of `provider` agents."""

    def __init__(self, base_url: str, headers: Mapping[str, str]) -> None:
        self._headers = {**_DEFAULT_HEADERS, **headers}
        self._proxies = Proxies.of_this_process()
        self._connections = Connections(os.environ)
        self._turns = asyncio.Semaphore(_RESPONSES_IN_A_TURN)
        # Certificates are slow to load, which must not count as the first trials' latency.
        self._connections.trust_for(base_url)

    async def post(self, url: str, body: Mapping[str, Any]) -> Response:
        # Half of a surrogate pair becomes an escape, which JSON reads back.
        content = _ENCODER.encode(body).encode(errors="backslashreplace")
        try:
            response = await self._follow_redirects(URL(url), content)
        except aiohttp.InvalidURL:
            # Not the URL itself, which may hold a password.
            raise ProviderOutage("the URL of the model or of its proxy is not valid") from None
        except aiohttp.ClientError as error:
            raise ProviderOutage(describe_error(error)) from None
        await self._wait_for_turn()
        return response

    async def close(self) -> None:
        await self._session.close()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=_MOST_CONNECTIONS, keepalive_timeout=_KEEP_ALIVE_SECONDS
            ),
            timeout=aiohttp.ClientTimeout(total=None),
            # A load balancer may keep a client on one server by a cookie, even at a bare address.
            cookie_jar=aiohttp.CookieJar(unsafe=True, quote_cookie=False),
        )

    async def _wait_for_turn(self) -> None:
        """Let only a few responses go on in each turn of the event loop.

        Before Python 3.12, aiohttp writes a request in the next turn. After a burst of responses,
        each lane's next request would wait until all their trials were scored and stored.
        """
        await self._turns.acquire()
        asyncio.get_running_loop().call_soon(self._turns.release)

    async def _follow_redirects(self, url: URL, content: bytes | None) -> Response:
        """Return the last response. aiohttp would keep the first proxy, and drop the key."""
        headers = self._headers
        for _ in range(_MOST_REDIRECTS + 1):
            response = await self._request(url, headers, content)
            if response.status not in _REDIRECTS or "location" not in response.headers:
                return response
            next_url = _redirect_target(url, response.headers["location"])
            if not _may_share_key(url, next_url):
                headers = {name: headers[name] for name in headers if name != "Authorization"}
            if response.status in _REDIRECTS_TO_GET:
                content = None
            url = next_url
        raise ProviderOutage(f"it redirected the call more than {_MOST_REDIRECTS} times")

    async def _request(
        self, url: URL, headers: Mapping[str, str], content: bytes | None
    ) -> Response:
        address = str(url)
        async with self._session.request(
            "POST" if content else "GET",
            url,
            headers=headers,
            data=content,
            allow_redirects=False,
            proxy=self._proxies.for_url(address),
            ssl=self._connections.trust_for(address),
        ) as response:
            text = await response.text(errors="replace")
        return Response(response.status, text, response.headers)


def _redirect_target(url: URL, location: str) -> URL:
    """Return where a redirect leads. A broken one is the server's fault, which may pass."""
    try:
        return url.join(URL(location))
    except ValueError:
        raise ProviderOutage("it redirected the call to a URL that is not valid") from None


def _may_share_key(url: URL, next_url: URL) -> bool:
    """Return whether a redirect stays on its server, or only moves it from HTTP to HTTPS."""
    if url.host != next_url.host:
        return False
    before = (url.scheme, url.port)
    after = (next_url.scheme, next_url.port)
    return before == after or (before == ("http", 80) and after == ("https", 443))
