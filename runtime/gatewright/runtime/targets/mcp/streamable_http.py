"""Speak to a running MCP server over streamable HTTP."""

import os
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from gatewright.compiler.plan import ResolvedCapability
from gatewright.runtime.contract.outages import outage_in
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.targets.mcp.library import (
    http_library,
    http_transport,
    is_connection_closed,
    is_timeout,
)
from gatewright.runtime.targets.mcp.transport import START_SECONDS, TransportFailure
from gatewright.spec.secrets import SECRET_REFERENCE

if TYPE_CHECKING:
    import httpx2

# These statuses are outages, as is every one from 500 up.
_OUTAGE_STATUSES = (
    HTTPStatus.UNAUTHORIZED,
    HTTPStatus.PAYMENT_REQUIRED,
    HTTPStatus.FORBIDDEN,
    HTTPStatus.NOT_FOUND,
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
)
# No retry would mend these.
_PERMANENT_AT_START = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
_PERMANENT_IN_A_CALL = (HTTPStatus.UNAUTHORIZED,)
# In a call, these say that the server has lost the session.
_LOST_SESSION_STATUSES = (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND)
_HINTS: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "; check its `headers`",
    HTTPStatus.NOT_FOUND: "; check its `url`",
}


class HttpTransport:
    """The transport to a service that the agent depends on, so that its failure is an outage."""

    start_seconds: float = START_SECONDS

    def __init__(self, server: ResolvedCapability) -> None:
        assert server.url
        # Messages show the URL as it is written, with the names of secrets and not their values.
        self._label = f"the MCP server `{server.name}` at {server.url}"
        secrets = {name: self._read_secret(name) for name in server.secrets}
        url_secrets = {name: quote(value, safe="") for name, value in secrets.items()}
        self._url = _fill_in(server.url, url_secrets)
        self._headers = {
            name: _fill_in(value, secrets).strip() for name, value in server.headers.items()
        }

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        # The MCP client limits the wait for each answer, while an event stream may stay silent.
        async with http_library().AsyncClient(
            headers=self._headers, timeout=None, event_hooks={"response": [_raise_for_outage]}
        ) as http_client:
            yield http_transport(self._url, http_client)

    def start_failure(self, error: BaseException) -> TransportFailure:
        outage = self._outage_in(error, _PERMANENT_AT_START)
        if outage is None:
            hint = "check that `url` names a streamable HTTP endpoint, which often ends in /mcp"
            reason = f"{self._label} did not answer as an MCP server: {error}; {hint}"
            outage = Unavailable(reason, permanent=True)
        return TransportFailure(outage, needs_new_connection=not outage.permanent)

    def call_failure(self, error: Exception) -> TransportFailure | None:
        outage = self._outage_in(error, _PERMANENT_IN_A_CALL)
        if outage is None:
            return None
        response = _response_behind(error)
        is_session_lost = response is not None and response.status_code in _LOST_SESSION_STATUSES
        return TransportFailure(outage, needs_new_connection=is_session_lost)

    def _outage_in(
        self, error: BaseException, permanent_statuses: Collection[int]
    ) -> Unavailable | None:
        """Return the outage that an error stands for, or None if it is of another kind."""
        response = _response_behind(error)
        if response is not None:
            status = response.status_code
            known_outage = outage_in(status, "", response.headers)
            return Unavailable(
                f"{self._label} answered with HTTP {status}{_HINTS.get(status, '')}",
                retry_after=known_outage.retry_after if known_outage else None,
                permanent=status in permanent_statuses,
            )
        if is_timeout(error):
            return Unavailable(f"{self._label} did not answer in time")
        if is_connection_closed(error):
            return Unavailable(f"{self._label} cannot be reached: {error}")
        return None

    def _read_secret(self, name: str) -> str:
        """Return a variable's value. Raises Unavailable if it is unset or cannot be sent."""
        value = os.environ.get(name, "").strip()
        if not value:
            places = "in the environment, `env_files` or CI's secrets"
            raise Unavailable(f"`{name}` must be set for {self._label}: {places}", permanent=True)
        if not (value.isascii() and value.isprintable()):
            reason = f"`{name}` holds a line break or a character that no header may have"
            raise Unavailable(f"{reason}; copy it again", permanent=True)
        return value


def _fill_in(text: str, secrets: Mapping[str, str]) -> str:
    """Return a text with each `${NAME}` replaced by that secret."""
    return SECRET_REFERENCE.sub(lambda reference: secrets[reference[1]], text)


async def _raise_for_outage(response: "httpx2.Response") -> None:
    """Fail a request as a network error would, since the library keeps no HTTP status."""
    if _is_outage(response):
        httpx = http_library()
        message = f"HTTP {response.status_code}"
        refusal = httpx.HTTPStatusError(message, request=response.request, response=response)
        raise httpx.RequestError(message, request=response.request) from refusal


def _is_outage(response: "httpx2.Response") -> bool:
    request = response.request
    status = response.status_code
    if request.method != "POST":
        return False
    if request.headers.get("mcp-method") == "server/discover":
        # An older server may refuse this probe with any status. The library then uses `initialize`.
        return False
    if status == HTTPStatus.BAD_REQUEST:
        # Some servers answer so for a session that they lost in a restart.
        return "mcp-session-id" in request.headers
    return status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _OUTAGE_STATUSES


def _response_behind(error: BaseException) -> "httpx2.Response | None":
    """Return the response for which `_raise_for_outage` caused this error, if it did."""
    status_error: type[httpx2.HTTPStatusError] = http_library().HTTPStatusError
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, status_error):
            return cause.response
        cause = cause.__cause__
    return None
