"""The little of HTTP that a forward proxy needs, to pass on a request that it does not decrypt."""

import asyncio
import base64
import re
from contextlib import closing, suppress
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from gatewright.runtime.contract.outages import error_body
from gatewright.runtime.gateway.routing.proxies import Proxies
from gatewright.spec.sandbox import SandboxAllowances

_PER_CONNECTION_HEADER = re.compile(rb"(?i)(connection|keep-alive|proxy-connection):")
_INTERIM_STATUS = re.compile(rb"\S+ 1\d\d")
_READ_BYTES = 2**16


class ProxyRequest(NamedTuple):
    """The head of a request to a proxy."""

    method: str
    url: SplitResult
    header_lines: list[bytes]

    @property
    def is_tunnel(self) -> bool:
        """Return whether the client asks for a tunnel, as it does for HTTPS."""
        return self.method == "CONNECT"

    @property
    def keeps_connection(self) -> bool:
        """Return whether the connection goes on in another protocol after this request."""
        return self.is_tunnel or bool(self.header(b"upgrade"))

    def header(self, name: bytes) -> bytes:
        """Return the value of a header, named in lower case. It is empty if there is none."""
        for line in self.header_lines:
            key, _, value = line.partition(b":")
            if key.lower() == name:
                return value.strip()
        return b""


async def read_proxy_request(reader: asyncio.StreamReader) -> ProxyRequest:
    """Read the head of a request, and leave its body in the reader."""
    request_line, *header_lines = await _read_head(reader)
    method, target, _ = request_line.decode().split()
    if method == "CONNECT":
        target = f"https://{target}"
    return ProxyRequest(method, urlsplit(target), header_lines)


async def forward_if_allowed(
    request: ProxyRequest,
    body: bytes,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    proxies: Proxies,
    sandbox: SandboxAllowances | None,
) -> None:
    """Forward a request as the user's own proxies say, unless it may not leave its sandbox."""
    url = request.url
    users_proxy = proxies.for_url(f"{url.scheme}://{url.netloc}")
    if sandbox is None or sandbox.may_reach(url.hostname or "", port_of(url)):
        await forward_request(request, body, reader, writer, users_proxy)
        return
    refusal = error_body(403, not_allowed(url)).encode()
    writer.write(json_response(b"403 Forbidden", refusal))
    await writer.drain()


def not_allowed(url: SplitResult) -> str:
    """Return what to say of an address that a sandbox does not allow."""
    return f"the sandbox does not allow {address_of(url)}; name it under the agent's `sandbox`"


async def forward_request(
    request: ProxyRequest,
    body: bytes,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    proxy_url: str | None,
) -> None:
    """Send a request to its server, or to a further proxy, and pass the response back.

    `body` is as much of the body as has been taken from `reader`.
    """
    proxy = urlsplit(proxy_url) if proxy_url else None
    next_hop = proxy or request.url
    server_reader, server_writer = await asyncio.open_connection(
        next_hop.hostname, port_of(next_hop)
    )
    with closing(server_writer):
        if request.is_tunnel and not proxy:
            writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:
            server_writer.write(_request_head(request, proxy) + body)
        sending = asyncio.create_task(pipe(reader, server_writer))
        try:
            if not request.keeps_connection:
                await _relay_response_head(server_reader, writer)
            await pipe(server_reader, writer)
        finally:
            sending.cancel()


async def pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Pass on all that one side sends, and then its end."""
    with suppress(OSError):
        while part := await reader.read(_READ_BYTES):
            writer.write(part)
            await writer.drain()
        writer.write_eof()


def json_response(status: bytes, body: bytes) -> bytes:
    """Return a whole response, after which the connection closes."""
    header_lines = [b"Content-Type: application/json", b"Content-Length: %d" % len(body)]
    return _write_head(b"HTTP/1.1 " + status, _with_connection_close(header_lines)) + body


def port_of(url: SplitResult) -> int:
    """Return the port that a URL names, or else that of its scheme."""
    if url.port:
        return url.port
    return 443 if url.scheme == "https" else 80


def address_of(url: SplitResult) -> str:
    """Return `host:port`."""
    return f"{url.hostname}:{port_of(url)}"


async def _read_head(reader: asyncio.StreamReader) -> list[bytes]:
    head = await reader.readuntil(b"\r\n\r\n")
    return head.removesuffix(b"\r\n\r\n").split(b"\r\n")


def _write_head(first_line: bytes, header_lines: list[bytes]) -> bytes:
    return b"\r\n".join([first_line, *header_lines]) + b"\r\n\r\n"


def _request_head(request: ProxyRequest, proxy: SplitResult | None) -> bytes:
    """Return the head of the request as its server, or the user's own proxy, expects it."""
    url = request.url
    if request.is_tunnel:
        target = url.netloc
    elif proxy:
        target = url.geturl()
    else:
        target = url._replace(scheme="", netloc="", path=url.path or "/").geturl()

    header_lines = list(request.header_lines)
    if not request.keeps_connection:
        header_lines = _with_connection_close(header_lines)
    if proxy and proxy.username:
        login = unquote(f"{proxy.username}:{proxy.password or ''}")
        header_lines.append(b"Proxy-Authorization: Basic " + base64.b64encode(login.encode()))
    return _write_head(f"{request.method} {target} HTTP/1.1".encode(), header_lines)


async def _relay_response_head(
    server_reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Tell the client to close the connection, so that its next request is looked at too."""
    status_line, *header_lines = await _read_head(server_reader)
    while _INTERIM_STATUS.match(status_line):
        writer.write(_write_head(status_line, header_lines))
        status_line, *header_lines = await _read_head(server_reader)
    writer.write(_write_head(status_line, _with_connection_close(header_lines)))


def _with_connection_close(header_lines: list[bytes]) -> list[bytes]:
    kept_lines = [line for line in header_lines if not _PER_CONNECTION_HEADER.match(line)]
    return [*kept_lines, b"Connection: close"]
