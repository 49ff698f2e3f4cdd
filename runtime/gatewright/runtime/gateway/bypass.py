"""Notice the model calls that go round the gateway in a replayed or stubbed run.

The agent is handed a proxy. It decrypts nothing: it knows a model call by the host that a tunnel
is asked for, or by the path of a plain request. All other traffic goes on as it would have.
"""

import asyncio
import base64
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from gatewright.runtime.contract.outages import error_body
from gatewright.runtime.gateway.proxies import Proxies
from gatewright.runtime.gateway.routes import GatewayRoute
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.providers import PRESETS

_OTHER_MODEL_HOSTS = (
    r"[\w.-]+\.(openai\.azure\.com|services\.ai\.azure\.com)",
    r"bedrock-runtime[\w.-]*\.amazonaws\.com",
    r"[\w-]*aiplatform\.googleapis\.com",
    r"api\.(cohere\.(ai|com)|deepinfra\.com|moonshot\.(ai|cn)|together\.ai|voyageai\.com)",
    r"ai-gateway\.vercel\.sh|gateway\.ai\.cloudflare\.com|router\.huggingface\.co",
)
# A request to one of these paths is a model call.
_MODEL_PATH = r"/chat/completions$|:(generateContent|streamGenerateContent)$|/openai/deployments/"
# A tool may have one of these too, so the body must also name a model.
_LIKELY_PATH = r"/(messages|responses|completions|embeddings|api/chat|api/generate|api/embed)$"
_MOST_BYTES_SEARCHED = 32 * 2**20
_PER_CONNECTION = re.compile(rb"(?i)(connection|keep-alive|proxy-connection):")

Note = Callable[[str], None]


class _ProxyRequest(NamedTuple):
    method: str
    url: SplitResult
    headers: list[bytes]

    @property
    def is_tunnel(self) -> bool:
        return self.method == "CONNECT"

    def header(self, name: bytes) -> bytes:
        pairs = (line.partition(b":") for line in self.headers)
        return next((value.strip() for key, _, value in pairs if key.lower() == name), b"")


class BypassDetector:
    def __init__(
        self, setup: RunSetup, variables: Mapping[str, str], routes: Iterable[GatewayRoute]
    ) -> None:
        self._may_spend = setup.can_call_live
        self._proxies = Proxies(variables)
        self._gateway_address = ""
        self._connections: set[asyncio.Task[None]] = set()
        urls = [preset.base_url for preset in PRESETS.values()]
        urls += [route.upstream.base_url for route in routes]
        addresses = [re.escape(_address(urlsplit(url))) for url in urls if _is_https(url)]
        others = [f"({host}):443" for host in _OTHER_MODEL_HOSTS]
        self._model_address = f"^({'|'.join([*addresses, *others])})$"

    @property
    def can_be_the_proxy(self) -> bool:
        """Return False if traffic cannot be handed on to the user's own proxy. The hooks remain."""
        return all(url.startswith("http://") for url in self._proxies.urls)

    async def listen(self, note: Note, gateway_address: str) -> asyncio.Server:
        """Start a proxy for one process. `note` gets the address of each model call."""
        self._gateway_address = gateway_address
        return await asyncio.start_server(partial(self._accept, note), "127.0.0.1")

    def variables(self, proxy: asyncio.Server, gateway_address: str) -> dict[str, str]:
        """Return the variables that lead a process's traffic to its proxy."""
        url = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        standard = {"http_proxy": url, "https_proxy": url, "no_proxy": gateway_address}
        return {
            **standard,
            **{name.upper(): value for name, value in standard.items()},
            # The OpenAI Agents SDK would send its traces to OpenAI's host, which is no model call.
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
        }

    def settings_of_hooks(self, proxy: asyncio.Server) -> dict[str, object]:
        """Return what the hooks need to report the calls of a client that ignores the proxy."""
        return {
            "proxyPort": proxy.sockets[0].getsockname()[1],
            "maySpend": self._may_spend,
            "modelAddress": self._model_address,
            "modelPath": _MODEL_PATH,
            "likelyPath": _LIKELY_PATH,
        }

    async def close(self) -> None:
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(
        self, note: Note, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        connection = asyncio.create_task(self._serve(note, reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _serve(
        self, note: Note, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        """Serve one request. A failure closes the connection, as a failed direct one would."""
        with closing(writer), suppress(OSError, ValueError, EOFError, asyncio.LimitOverrunError):
            first_line, *headers = await _read_head(reader)
            method, target, _ = first_line.decode().split()
            url = urlsplit(f"https://{target}" if method == "CONNECT" else target)
            request = _ProxyRequest(method, url, headers)
            if _address(url) == self._gateway_address:
                # aiohttp ignores an entry of `no_proxy` that has a port.
                return await self._hand_on(request, b"", reader, writer)
            is_report = method == "REPORT-BYPASS"
            body = await _body_to_search(request, reader)
            if is_report or self._is_model_call(request, body):
                note(url.netloc if is_report else _address(url))
                if is_report or not self._may_spend:
                    writer.write(_refusal())
                    return await writer.drain()
            await self._hand_on(request, body, reader, writer)

    def _is_model_call(self, request: _ProxyRequest, body: bytes) -> bool:
        if request.is_tunnel:
            return bool(re.match(self._model_address, _address(request.url)))
        is_sure = re.search(_MODEL_PATH, unquote(request.url.path))
        return request.method == "POST" and bool(is_sure or re.search(rb'"model"\s*:', body))

    async def _hand_on(
        self,
        request: _ProxyRequest,
        body: bytes,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        proxy = None
        if _address(request.url) != self._gateway_address:
            proxy = self._proxies.for_url(f"{request.url.scheme}://{request.url.netloc}")
        next_hop = urlsplit(proxy) if proxy else request.url
        far_reader, far_writer = await asyncio.open_connection(next_hop.hostname, _port(next_hop))
        with closing(far_writer):
            if request.is_tunnel and not proxy:
                writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                far_writer.write(_head_for(request, next_hop if proxy else None) + body)
            sending = asyncio.create_task(_pipe(reader, far_writer))
            try:
                if not (request.is_tunnel or request.header(b"upgrade")):
                    await _pass_head_back(far_reader, writer)
                await _pipe(far_reader, writer)
            finally:
                sending.cancel()


async def _read_head(reader: asyncio.StreamReader) -> list[bytes]:
    return (await reader.readuntil(b"\r\n\r\n")).split(b"\r\n")[:-2]


async def _body_to_search(request: _ProxyRequest, reader: asyncio.StreamReader) -> bytes:
    """Read the body of a request that only its body can show to be a model call."""
    if request.header(b"expect") or not re.search(_LIKELY_PATH, request.url.path):
        return b""
    length = int(request.header(b"content-length") or 0)
    return await reader.readexactly(min(length, _MOST_BYTES_SEARCHED))


def _head_for(request: _ProxyRequest, proxy: SplitResult | None) -> bytes:
    """Return the head of the request as its server, or the user's own proxy, expects it."""
    url = request.url
    if request.is_tunnel:
        target = url.netloc
    elif proxy:
        target = url.geturl()
    else:
        target = url._replace(scheme="", netloc="", path=url.path or "/").geturl()
    is_lasting = request.is_tunnel or request.header(b"upgrade")
    headers = list(request.headers) if is_lasting else _for_one_exchange(request.headers)
    if proxy and proxy.username:
        login = unquote(f"{proxy.username}:{proxy.password or ''}")
        headers.append(b"Proxy-Authorization: Basic " + base64.b64encode(login.encode()))
    return _head([f"{request.method} {target} HTTP/1.1".encode(), *headers])


async def _pass_head_back(far_reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Tell the client to close the connection, so that its next request is looked at too."""
    status_line, *headers = await _read_head(far_reader)
    while re.match(rb"\S+ 1\d\d", status_line):
        writer.write(_head([status_line, *headers]))
        status_line, *headers = await _read_head(far_reader)
    writer.write(_head([status_line, *_for_one_exchange(headers)]))


def _for_one_exchange(headers: list[bytes]) -> list[bytes]:
    return [*(line for line in headers if not _PER_CONNECTION.match(line)), b"Connection: close"]


async def _pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while part := await reader.read(2**16):
            writer.write(part)
            await writer.drain()
        writer.write_eof()


def _head(lines: list[bytes]) -> bytes:
    return b"\r\n".join([*lines, b"", b""])


def _refusal() -> bytes:
    body = error_body(424, "this run is not live, and the call went round the gateway").encode()
    headers = [b"Content-Type: application/json", b"Content-Length: %d" % len(body)]
    return _head([b"HTTP/1.1 424 Failed Dependency", *_for_one_exchange(headers)]) + body


def _port(url: SplitResult) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def _address(url: SplitResult) -> str:
    return f"{url.hostname}:{_port(url)}"


def _is_https(url: str) -> bool:
    try:
        return urlsplit(url).scheme == "https" and _port(urlsplit(url)) > 0
    except ValueError:
        return False
