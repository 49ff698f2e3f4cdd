"""Notice the model calls that go round the gateway in a replayed or stubbed run.

The agent is handed a proxy. It decrypts nothing: it knows a model call by the host that a tunnel
is asked for, or by the path of a plain request. All other traffic goes on as it would have.
"""

import asyncio
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from functools import partial
from urllib.parse import unquote, urlsplit

from gatewright.runtime.contract.outages import error_body
from gatewright.runtime.gateway.routing.proxies import Proxies
from gatewright.runtime.gateway.routing.routes import GatewayRoute
from gatewright.runtime.gateway.server.direct_calls import LIKELY_PATH, MODEL_PATH
from gatewright.runtime.gateway.server.http_proxy import (
    ProxyRequest,
    address_of,
    forward_if_allowed,
    forward_request,
    json_response,
    port_of,
    read_proxy_request,
)
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.providers import PRESETS

_OTHER_MODEL_HOSTS = (
    r"[\w.-]+\.(openai\.azure\.com|services\.ai\.azure\.com)",
    r"bedrock-runtime[\w.-]*\.amazonaws\.com",
    r"[\w-]*aiplatform\.googleapis\.com",
    r"api\.(cohere\.(ai|com)|deepinfra\.com|moonshot\.(ai|cn)|together\.ai|voyageai\.com)",
    r"ai-gateway\.vercel\.sh|gateway\.ai\.cloudflare\.com|router\.huggingface\.co",
)
_MAX_SEARCHED_BYTES = 32 * 2**20
_REFUSAL = "this run is not live, and the call went round the gateway"
# The method by which the hooks report a call that ignored the proxy.
_REPORT_METHOD = "REPORT-BYPASS"

# Takes the address of a model call that went round the gateway.
BypassListener = Callable[[str], None]


class BypassDetector:
    """Runs a proxy for each process, which reports model calls and forwards all else."""

    def __init__(
        self, setup: RunSetup, variables: Mapping[str, str], routes: Iterable[GatewayRoute]
    ) -> None:
        self._may_spend = setup.can_call_live
        self._proxies = Proxies(variables)
        self._sandbox = setup.target.settings.sandbox
        self._gateway_address = ""
        self._connections: set[asyncio.Task[None]] = set()
        self._model_address = _model_address_pattern(routes)

    @property
    def can_be_the_proxy(self) -> bool:
        """Return False if traffic cannot be handed on to the user's own proxy. The hooks remain."""
        return all(url.startswith("http://") for url in self._proxies.urls)

    async def listen(self, on_bypass: BypassListener, gateway_address: str) -> asyncio.Server:
        """Start a proxy for one process."""
        self._gateway_address = gateway_address
        return await asyncio.start_server(partial(self._accept, on_bypass), "127.0.0.1")

    def proxy_variables(self, proxy: asyncio.Server, gateway_address: str) -> dict[str, str]:
        """Return the variables that lead a process's traffic to its proxy."""
        url = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        return {
            "http_proxy": url,
            "https_proxy": url,
            "no_proxy": gateway_address,
            "HTTP_PROXY": url,
            "HTTPS_PROXY": url,
            "NO_PROXY": gateway_address,
            # The OpenAI Agents SDK would send its traces to OpenAI's host, which is no model call.
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
        }

    def hook_settings(self, proxy: asyncio.Server) -> dict[str, object]:
        """Return what the hooks need to report the calls of a client that ignores the proxy."""
        return {
            "proxyPort": proxy.sockets[0].getsockname()[1],
            "maySpend": self._may_spend,
            "modelAddress": self._model_address,
            "modelPath": MODEL_PATH,
            "likelyPath": LIKELY_PATH,
        }

    async def close(self) -> None:
        """End the connections that are still open."""
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(
        self, on_bypass: BypassListener, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        connection = asyncio.create_task(self._serve(on_bypass, reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _serve(
        self, on_bypass: BypassListener, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        """Serve one request. A failure closes the connection, as a failed direct one would."""
        with closing(writer), suppress(OSError, ValueError, EOFError, asyncio.LimitOverrunError):
            request = await read_proxy_request(reader)
            url = request.url
            if address_of(url) == self._gateway_address:
                # aiohttp ignores an entry of `no_proxy` that has a port.
                await forward_request(request, b"", reader, writer, proxy_url=None)
                return
            if request.method == _REPORT_METHOD:
                on_bypass(url.netloc)
                await _refuse(writer)
                return

            body = await _body_to_search(request, reader)
            if self._is_model_call(request, body):
                on_bypass(address_of(url))
                if not self._may_spend:
                    await _refuse(writer)
                    return
            await forward_if_allowed(request, body, reader, writer, self._proxies, self._sandbox)

    def _is_model_call(self, request: ProxyRequest, body: bytes) -> bool:
        if request.is_tunnel:
            return bool(re.match(self._model_address, address_of(request.url)))
        if request.method != "POST":
            return False
        if re.search(MODEL_PATH, unquote(request.url.path)):
            return True
        return bool(re.search(rb'"model"\s*:', body))


def _model_address_pattern(routes: Iterable[GatewayRoute]) -> str:
    """Return a pattern, for Python and for Node, of the addresses that serve models over HTTPS."""
    urls = [preset.base_url for preset in PRESETS.values()]
    urls += [route.upstream.base_url for route in routes]
    patterns = [re.escape(address_of(urlsplit(url))) for url in urls if _is_https(url)]
    patterns += [f"({host}):443" for host in _OTHER_MODEL_HOSTS]
    return f"^({'|'.join(patterns)})$"


def _is_https(url: str) -> bool:
    """Return whether this is an HTTPS URL whose port can be read."""
    try:
        parts = urlsplit(url)
        return parts.scheme == "https" and port_of(parts) > 0
    except ValueError:
        return False


async def _refuse(writer: asyncio.StreamWriter) -> None:
    body = error_body(424, _REFUSAL).encode()
    writer.write(json_response(b"424 Failed Dependency", body))
    await writer.drain()


async def _body_to_search(request: ProxyRequest, reader: asyncio.StreamReader) -> bytes:
    """Read the body of a request that only its body can show to be a model call."""
    if request.header(b"expect") or not re.search(LIKELY_PATH, request.url.path):
        return b""
    length = int(request.header(b"content-length") or 0)
    return await reader.readexactly(min(length, _MAX_SEARCHED_BYTES))
