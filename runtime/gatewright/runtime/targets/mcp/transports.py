"""The two ways to reach an MCP server, and whose fault it is when one fails.

A server that Gatewright starts is part of the agent, so its failure is the agent's. A server at a
URL is a service that the agent depends on, so its failure is an outage.
"""

import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol
from urllib.parse import quote

from gatewright.compiler.plan import ResolvedCapability
from gatewright.runtime.contract.outages import outage_in
from gatewright.runtime.contract.reply import MAX_REPLY_BYTES, AgentError
from gatewright.runtime.gateway.agent_environment import agent_environment
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.secrets import SECRET_REFERENCE

if TYPE_CHECKING:
    import httpx2

# Starting is not the agent's answering, so it gets time of its own.
_START_SECONDS = 30
_EXITED = "gatewright: the server exited with status"
# The client starts a process group, but ends it only if the server will not leave by itself.
_THEN_END_ITS_CHILDREN = ["-c", f'"$@"; echo "{_EXITED} $?" >&2; kill -9 -$$', "sh"]
_LOG_LINES = 8
_LOG_CHARACTERS = 600
_LOG_BYTES_READ = 2**16


class TransportFailure(NamedTuple):
    error: AgentError | Unavailable
    needs_new_connection: bool


class Transport(Protocol):
    """One connection to a server."""

    start_seconds: float

    def opened(self) -> AbstractAsyncContextManager[Any]:
        """Give the transport that the library's client is built on."""

    def start_failure(self, error: BaseException) -> TransportFailure:
        """Explain why the server could not be asked for its tools."""

    def call_failure(self, error: Exception) -> TransportFailure | None:
        """Explain a failed call, or return None if it is a complaint for the model to read."""


class StdioTransport:
    """Starts a server, and speaks to it over its standard streams."""

    def __init__(self, server: ResolvedCapability, setup: RunSetup) -> None:
        assert server.command
        self.start_seconds = setup.target.settings.timeout_seconds + _START_SECONDS
        self._who = f"the MCP server `{server.name}`"
        self._command = server.command
        self._setup = setup
        self._env = agent_environment(setup)
        self._log: IO[str] | None = None
        self._last_words = ""
        program = server.command[0]
        path = setup.root / program if "/" in program else program
        if not shutil.which(path, path=self._env["PATH"]):
            reason = f"{self._who} did not start: there is no program `{program}`"
            raise Unavailable(reason, permanent=True)

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Any]:
        from mcp import StdioServerParameters, stdio_client

        arguments = [*_THEN_END_ITS_CHILDREN, *self._command]
        server = StdioServerParameters(
            command="/bin/sh", args=arguments, env=self._env, cwd=self._setup.root
        )
        with tempfile.TemporaryFile("a+") as log:
            self._log = log
            try:
                yield stdio_client(server, log)
            finally:
                self._last_words = self._read_log()
                self._log = None

    def start_failure(self, error: BaseException) -> TransportFailure:
        from mcp.shared.exceptions import ConnectionClosedError

        cause: str | None = str(error) or type(error).__name__
        if is_timeout(error):
            cause = "it did not answer in time"
        elif isinstance(error, ConnectionClosedError):
            cause = None
        crash = AgentError("crash", f"{self._who} did not start: {self._account(cause)}")
        return TransportFailure(crash, needs_new_connection=False)

    def call_failure(self, error: Exception) -> TransportFailure | None:
        from mcp.shared.exceptions import ConnectionClosedError

        if not isinstance(error, ConnectionClosedError):
            return None
        crash = AgentError("crash", f"{self._who} died in a call: {self._account(None)}")
        return TransportFailure(crash, needs_new_connection=True)

    def _account(self, cause: str | None) -> str:
        """Give the cause, or else how the server exited, and the end of its standard error."""
        # Secrets are hidden before the text is cut, since half of one would not be recognised.
        log = Redactor(self._setup).text(self._read_log())
        before, mark, after = log.rpartition(_EXITED)
        ending = "it closed its standard output"
        if mark:
            ending = f"it exited with status {after.split()[0]}"
            log = before
        tail = "\n".join(log.strip().splitlines()[-_LOG_LINES:])[-_LOG_CHARACTERS:]
        if not tail:
            return f"{cause or ending}, and wrote nothing to standard error"
        # The last line comes first, because a report may show only the start of a message.
        *earlier, last = tail.splitlines()
        summary = f"{last.strip()} ({cause or ending})"
        return f"{summary}. Its standard error ends:\n{tail}" if earlier else summary

    def _read_log(self) -> str:
        if self._log is None:
            return self._last_words
        with open(self._log.fileno(), "rb", closefd=False) as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_BYTES_READ))
            return log.read().decode(errors="replace")


class HttpTransport:
    """Speaks to a running server over streamable HTTP."""

    start_seconds: float = _START_SECONDS

    def __init__(self, server: ResolvedCapability, setup: RunSetup) -> None:
        assert server.url
        # The URL as it is written, which holds the names of secrets and not their values.
        self._who = f"the MCP server `{server.name}` at {server.url}"
        values = {name: self._secret(name) for name in server.secrets}
        self._url = SECRET_REFERENCE.sub(lambda m: quote(values[m[1]], safe=""), server.url)
        fill = partial(SECRET_REFERENCE.sub, lambda match: values[match[1]])
        self._headers = {name: fill(value).strip() for name, value in server.headers.items()}

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Any]:
        import httpx2
        from mcp.client.streamable_http import streamable_http_client

        hooks = {"response": [_raise_for_outage]}
        # The MCP client limits the wait for each answer, while an event stream may stay silent.
        async with httpx2.AsyncClient(
            headers=self._headers, timeout=None, event_hooks=hooks
        ) as http:
            yield streamable_http_client(
                self._url,
                http_client=http,
                max_sse_event_size=MAX_REPLY_BYTES,
                keep_open_on_network_error=True,
            )

    def start_failure(self, error: BaseException) -> TransportFailure:
        outage = self._outage(error, lasting=(401, 403, 404))
        if outage is None:
            hint = "check that `url` names a streamable HTTP endpoint, which often ends in /mcp"
            reason = f"{self._who} did not answer as an MCP server: {error}; {hint}"
            outage = Unavailable(reason, permanent=True)
        return TransportFailure(outage, needs_new_connection=not outage.permanent)

    def call_failure(self, error: Exception) -> TransportFailure | None:
        outage = self._outage(error, lasting=(401,))
        if outage is None:
            return None
        response = _response_behind(error)
        is_session_lost = response is not None and response.status_code in (400, 404)
        return TransportFailure(outage, needs_new_connection=is_session_lost)

    def _outage(self, error: BaseException, lasting: tuple[int, ...]) -> Unavailable | None:
        """Return the outage, if it is one. A `lasting` status is one that no retry would mend."""
        from mcp.shared.exceptions import ConnectionClosedError

        if (response := _response_behind(error)) is not None:
            status = response.status_code
            hint = {401: "; check its `headers`", 404: "; check its `url`"}.get(status, "")
            passing = outage_in(status, "", response.headers)
            return Unavailable(
                f"{self._who} answered with HTTP {status}{hint}",
                retry_after=passing.retry_after if passing else None,
                permanent=status in lasting,
            )
        if is_timeout(error):
            return Unavailable(f"{self._who} did not answer in time")
        if isinstance(error, ConnectionClosedError):
            return Unavailable(f"{self._who} cannot be reached: {error}")
        return None

    def _secret(self, name: str) -> str:
        value = os.environ.get(name, "").strip()
        if not value:
            reason = f"`{name}` must be set for {self._who}"
            reason += ": in the environment, `env_files` or CI's secrets"
            raise Unavailable(reason, permanent=True)
        if not (value.isascii() and value.isprintable()):
            reason = f"`{name}` holds a line break or a character that no header may have"
            raise Unavailable(f"{reason}; copy it again", permanent=True)
        return value


def is_timeout(error: BaseException) -> bool:
    """Return whether the error says that a server took too long."""
    from mcp.shared.exceptions import RequestTimeoutError

    return isinstance(error, TimeoutError | RequestTimeoutError)


async def _raise_for_outage(response: "httpx2.Response") -> None:
    """Fail a request as a network error would, since the library keeps no HTTP status."""
    import httpx2

    request, status = response.request, response.status_code
    # An older server may refuse this probe with any status. The library then tries `initialize`.
    if request.method != "POST" or request.headers.get("mcp-method") == "server/discover":
        return
    # Some servers answer so for a session that they lost in a restart.
    is_session_lost = status == 400 and "mcp-session-id" in request.headers
    if status >= 500 or status in (401, 402, 403, 404, 408, 429) or is_session_lost:
        refusal = httpx2.HTTPStatusError(f"HTTP {status}", request=request, response=response)
        raise httpx2.RequestError(f"HTTP {status}", request=request) from refusal


def _response_behind(error: BaseException | None) -> "httpx2.Response | None":
    import httpx2

    while error and not isinstance(error, httpx2.HTTPStatusError):
        error = error.__cause__
    return error.response if isinstance(error, httpx2.HTTPStatusError) else None
