"""Notice the model calls of Python clients that ignore the proxy of a run which is not live.

It reads the first line of each request as it is written to a socket, which is before any
encryption, and tells the proxy of `bypass.py` about a model call.
"""

from __future__ import annotations

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_HEAD_BYTES = 8192


def install() -> None:
    """Start watching what is written to sockets, if the run has a port to report to."""
    settings = json.loads(os.environ.get("GATEWRIGHT_HOOKS", "{}"))
    if "directCalls" in settings:
        # A worker imports this module from its package, and a command from its folder.
        level = 1 if __package__ else 0
        __import__("gatewright_direct_calls", globals(), level=level).install(settings)
    if "proxyPort" not in settings:
        return
    import socket
    import ssl

    for socket_class, method in (
        (socket.socket, "send"),
        (socket.socket, "sendall"),
        (ssl.SSLSocket, "send"),
        (ssl.SSLSocket, "write"),
        (ssl.SSLObject, "write"),
    ):
        setattr(socket_class, method, _watched(getattr(socket_class, method), settings))
    if hasattr(socket.socket, "sendmsg"):
        send_parts = _watched(socket.socket.sendmsg, settings, takes_parts=True)
        setattr(socket.socket, "sendmsg", send_parts)  # noqa: B010 (mypy forbids the assignment)


def _watched(
    send: Callable[..., Any], settings: dict[str, Any], takes_parts: bool = False
) -> Callable[..., Any]:
    """Wrap a method that writes bytes or, with `takes_parts`, an iterable of them."""

    def watched(self: object, data: Any, *args: Any, **kwargs: Any) -> Any:
        first_part = data
        if takes_parts:
            data = list(data)
            first_part = data[0] if data else None
        if isinstance(first_part, (bytes, bytearray, memoryview)) and first_part[:5] == b"POST ":
            _check_request(bytes(first_part[:_HEAD_BYTES]).decode("latin-1"), settings)
        return send(self, data, *args, **kwargs)

    return watched


def _check_request(request: str, settings: dict[str, Any]) -> None:
    """Report a request that is a model call, and stop it unless the run may spend."""
    import socket

    host = _bypassing_host(request, settings)
    if host is None:
        return
    with socket.create_connection(("127.0.0.1", settings["proxyPort"])) as proxy:
        proxy.sendall(f"REPORT-BYPASS //{host}/ HTTP/1.1\r\n\r\n".encode())
        proxy.recv(1)
    if not settings["maySpend"]:
        raise ConnectionAbortedError("this run is not live, and the call went round the gateway")


def _bypassing_host(request: str, settings: dict[str, Any]) -> str | None:
    """Return the host of a request if it is a model call that goes round the gateway."""
    import re

    target = request.split(" ")[1]
    path = target.partition("?")[0].replace("%3A", ":")
    host_header = re.search(r"(?im)^host: *(\S+)", request)
    # A request that names its host in the first line is for the proxy, which looks at it itself.
    if host_header is None or not path.startswith("/"):
        return None
    host = host_header[1]
    if f"//{host}/" in settings["gateway"]:
        return None
    if re.search(settings["modelPath"], path):
        return host
    mentions_model = re.search(r'(?i)"model"\s*:|\n(anthropic-version|x-stainless-lang):', request)
    if mentions_model and re.search(settings["likelyPath"], path):
        return host
    return None
