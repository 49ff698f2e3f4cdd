"""The `mcp` library, in the same form whichever version is installed.

Agents and their servers often need one version of it, and Gatewright may be installed beside them.
The library is an extra and is slow to import, so it is imported inside functions.
"""

import inspect
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from importlib import import_module
from typing import Any

from gatewright.runtime.contract.reply import MAX_REPLY_BYTES

# A message of the protocol, or a part of one, with the protocol's own names for its fields.
McpJson = dict[str, Any]

_HTTP_MODULE = "mcp.client.streamable_http"
# Each is passed where the library has it.
_HTTP_OPTIONS = {"max_sse_event_size": MAX_REPLY_BYTES, "keep_open_on_network_error": True}
# Before version 2.4 these errors have no classes. Their codes do not tell them, since servers use
# the same codes for complaints of their own.
_TIMED_OUT = re.compile(r"Timed out while waiting for response to .*|Request '[\w/]+' timed out")
_CLOSED = re.compile(r"Connection closed|SSE stream (ended|failed).*")


@asynccontextmanager
async def open_client(transport: Any, timeout_seconds: float) -> AsyncIterator[Any]:
    """Yield a client that has greeted the server, and has `list_tools` and `call_tool`."""
    mcp = import_module("mcp")
    if hasattr(mcp, "Client"):
        async with mcp.Client(transport, read_timeout_seconds=timeout_seconds) as client:
            yield client
        return
    async with (
        transport as (reading, writing, *_),
        mcp.ClientSession(reading, writing, timedelta(seconds=timeout_seconds)) as session,
    ):
        await session.initialize()
        yield session


def as_json(message: Any) -> McpJson:
    """Return one of the library's records as JSON, since its versions name the fields apart."""
    return dict(message.model_dump(mode="json", by_alias=True))


def http_library() -> Any:
    """Return the module through which the library speaks HTTP: `httpx2`, or else `httpx`."""
    module = import_module(_HTTP_MODULE)
    return module.httpx2 if hasattr(module, "httpx2") else module.httpx


def http_transport(url: str, http_client: Any) -> Any:
    """Return the library's transport to a URL, which sends through this client."""
    connect = import_module(_HTTP_MODULE).streamable_http_client
    known = inspect.signature(connect).parameters
    options = {name: value for name, value in _HTTP_OPTIONS.items() if name in known}
    return connect(url, http_client=http_client, **options)


def is_timeout(error: BaseException) -> bool:
    """Return whether the error says that a server took too long."""
    if isinstance(error, TimeoutError):
        return True
    return _is_library_error(error, "RequestTimeoutError", _TIMED_OUT)


def is_connection_closed(error: BaseException) -> bool:
    """Return whether the error says that the connection to a server is gone."""
    import anyio

    broken = anyio.BrokenResourceError, anyio.ClosedResourceError, http_library().TransportError
    if isinstance(error, broken):
        return True
    return _is_library_error(error, "ConnectionClosedError", _CLOSED)


def _is_library_error(error: BaseException, class_name: str, message: re.Pattern[str]) -> bool:
    """Tell an error by its class, or by its message where there is no such class."""
    error_class = getattr(import_module("mcp.shared.exceptions"), class_name, None)
    if error_class:
        return isinstance(error, error_class)
    return message.fullmatch(str(error)) is not None
