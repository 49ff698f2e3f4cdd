"""What a way of reaching an MCP server offers, and whose fault it is when one fails.

A server that Gatewright starts is part of the agent, so its failure is the agent's. A server at a
URL is a service that the agent depends on, so its failure is an outage.
"""

from contextlib import AbstractAsyncContextManager
from typing import Any, NamedTuple, Protocol

from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.interface.seams import Unavailable

# Starting is not the agent's answering, so it gets time of its own.
START_SECONDS = 30


class TransportFailure(NamedTuple):
    """What a failure means for the trial, and whether the next one should connect afresh."""

    error: AgentError | Unavailable
    needs_new_connection: bool


class Transport(Protocol):
    """One connection to a server."""

    # How long the server may take to start and to list its tools.
    start_seconds: float

    def open(self) -> AbstractAsyncContextManager[Any]:
        """Return a context that gives the transport on which the library's client is built."""

    def start_failure(self, error: BaseException) -> TransportFailure:
        """Explain why the server could not be asked for its tools."""

    def call_failure(self, error: Exception) -> TransportFailure | None:
        """Explain a failed call, or return None if it is a complaint for the model to read."""
