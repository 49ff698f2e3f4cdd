"""Tell the runner of live model calls that a Python client makes straight to its provider.

Requests are read as they are written to a socket, which is before any encryption. They go on
unchanged. `server/direct_calls.py` takes the reports.
"""

from __future__ import annotations

import _thread
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, MutableMapping
    from typing import Any

_HEAD_BYTES = 8192
# A key of the body may be split between two writes, so this much of the earlier one is kept.
_OVERLAP_BYTES = 64


def install(settings: dict[str, Any]) -> None:
    """Watch sockets from the moment the first is made, which spares most start-ups two imports."""
    lock = _thread.RLock()
    is_watching = False

    def on_event(event: str, arguments: object) -> None:
        nonlocal is_watching
        if event != "socket.__new__":
            return
        with lock:
            if not is_watching:
                is_watching = True
                _watch_sockets(settings)

    sys.addaudithook(on_event)


def _watch_sockets(settings: dict[str, Any]) -> None:
    import socket
    from weakref import WeakKeyDictionary

    methods: list[tuple[type, str]] = [
        (socket.socket, name) for name in ("send", "sendall", "sendmsg")
    ]
    try:
        import ssl
    except ImportError:
        pass
    else:
        methods += [(ssl.SSLSocket, "send"), (ssl.SSLSocket, "write"), (ssl.SSLObject, "write")]

    watcher = _Watcher(settings, WeakKeyDictionary())
    for socket_class, name in methods:
        if hasattr(socket_class, name):
            watched = watcher.wrap(getattr(socket_class, name), takes_parts=name == "sendmsg")
            setattr(socket_class, name, watched)


class _Request:
    """A request that may be a model call, and what has been seen of it so far."""

    def __init__(self, host: str, has_model_path: bool) -> None:
        self.host = host
        self._has_model_path = has_model_path
        self._signs: set[str] = set()
        self._tail = ""

    @property
    def finding(self) -> str | None:
        """Return `tools` for a model call that offers some, `text` for another, or else None."""
        if not (self._has_model_path or {"model", "prompt"} <= self._signs):
            return None
        return "tools" if "tools" in self._signs else "text"

    def read(self, data: bytes, patterns: dict[str, str]) -> None:
        """Look for the signs of a model call in the next part of the request."""
        import re

        text = self._tail + data.decode("latin-1")
        self._tail = text[-_OVERLAP_BYTES:]
        for sign, pattern in patterns.items():
            if sign not in self._signs and re.search(pattern, text):
                self._signs.add(sign)


class _Watcher:
    """Follows the request that is being written to each connection."""

    def __init__(self, settings: dict[str, Any], requests: MutableMapping[Any, _Request]) -> None:
        self._gateway = settings["gateway"]
        self._settings = settings["directCalls"]
        self._requests = requests

    def wrap(self, send: Callable[..., Any], takes_parts: bool) -> Callable[..., Any]:
        """Wrap a method that writes bytes or, with `takes_parts`, an iterable of them."""

        def watched(connection: object, data: Any, *args: Any, **kwargs: Any) -> Any:
            if takes_parts:
                data = list(data)
            for part in data if takes_parts else [data]:
                if isinstance(part, (bytes, bytearray, memoryview)):
                    self._read(connection, part)
            return send(connection, data, *args, **kwargs)

        return watched

    def _read(self, connection: object, part: bytes | bytearray | memoryview) -> None:
        earlier_finding = None
        if part[:5] == b"POST ":
            self._requests.pop(connection, None)
            request = self._request_with(bytes(part[:_HEAD_BYTES]).decode("latin-1"))
        else:
            request = self._requests.get(connection)
            earlier_finding = request.finding if request else None
        if request is None or earlier_finding == "tools":
            return
        self._requests[connection] = request
        request.read(bytes(part), self._settings["signs"])
        if request.finding != earlier_finding:
            self._report(request)

    def _request_with(self, head: str) -> _Request | None:
        """Return the request that starts so, unless it is no direct call to a model."""
        import re

        path = head.split(" ")[1].partition("?")[0].replace("%3A", ":")
        host = re.search(r"(?im)^host: *(\S+)", head)
        if host is None or f"//{host[1]}/" in self._gateway:
            return None
        if re.search(self._settings["ignoredPath"], path):
            if re.search(self._settings["likelyPath"], path):
                sys.audit("gatewright.model_host", host[1])
            return None
        has_model_path = bool(re.search(self._settings["modelPath"], path))
        if has_model_path or re.search(self._settings["likelyPath"], path):
            return _Request(host[1], has_model_path)
        return None

    def _report(self, request: _Request) -> None:
        """Tell the runner, and wait until it has taken note. The call goes on in any case."""
        import socket
        from contextlib import suppress

        sys.audit("gatewright.model_host", request.host)
        line = f"{self._settings['token']} {request.finding} {request.host}\n"
        address = ("127.0.0.1", self._settings["port"])
        with suppress(OSError), socket.create_connection(address) as runner:
            runner.sendall(line.encode())
            runner.recv(1)
