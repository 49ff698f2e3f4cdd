"""Log the addresses that an old agent's process connects to, or listens on.

A service that Gatewright did not start may run the change's code. `gatewright_files` installs
these handlers of audit events, and they write to its log: the use, and then `HOST:PORT`.
"""

from __future__ import annotations

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def handlers(log: Any) -> dict[str, Callable[[str, Any], None]]:
    """Return the handler of each audit event that concerns connections."""
    watcher = _ConnectionLog(log.write)
    return {
        "socket.connect": watcher.on_connect,
        "socket.bind": watcher.on_bind,
        "gatewright.model_host": watcher.on_model_call,
    }


class _ConnectionLog:
    """Writes each address once, but for those of Gatewright's own ports."""

    def __init__(self, write: Callable[[str, str], None]) -> None:
        self._write = write
        self._settings = json.loads(os.environ.get("GATEWRIGHT_HOOKS", "{}"))
        self._seen: set[tuple[str, str]] = set()
        self._is_watching_servers = False

    def on_connect(self, event: str, arguments: Any) -> None:
        """Log a connection. To connect a datagram socket only asks for the machine's address."""
        import socket

        connection, address = arguments
        if connection.type == socket.SOCK_STREAM and not self._is_gatewrights(_text_of(address)):
            self._note("connect", _text_of(address))

    def on_bind(self, event: str, arguments: Any) -> None:
        """Log each server from now on. Only once it listens is its port known to be its own."""
        import socket

        if self._is_watching_servers:
            return
        self._is_watching_servers = True
        real_listen = socket.socket.listen

        def listen(server: socket.socket, *backlog: int) -> None:
            real_listen(server, *backlog)
            self._note("listen", _text_of(server.getsockname()))

        setattr(socket.socket, "listen", listen)  # noqa: B010 (mypy forbids the assignment)

    def on_model_call(self, event: str, arguments: Any) -> None:
        """Log a host that `gatewright_direct_calls` has found to serve a model."""
        self._note("model", arguments[0])

    def _is_gatewrights(self, address: str) -> bool:
        reporting_port = self._settings.get("directCalls", {}).get("port")
        is_gateway = f"//{address}/" in self._settings.get("gateway", "")
        return is_gateway or address == f"127.0.0.1:{reporting_port}"

    def _note(self, use: str, address: str) -> None:
        if (use, address) not in self._seen:
            self._seen.add((use, address))
            self._write(use, address)


def _text_of(address: Any) -> str:
    """Return `HOST:PORT`, or the path of a Unix socket."""
    if isinstance(address, tuple):
        return f"{address[0]}:{address[1]}"
    return os.fsdecode(address)
