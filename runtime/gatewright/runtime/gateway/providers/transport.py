"""What a way to send to the declared model does: post a body, and return the response."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol


class Response(NamedTuple):
    """A whole response, whether or not it is a success."""

    status: int
    text: str
    # Their names match in any case.
    headers: Mapping[str, str]


class Transport(Protocol):
    """Sends requests with the headers that it was made with. It neither retries nor times them."""

    async def post(self, url: str, body: Mapping[str, Any]) -> Response:
        """Send a body as JSON, and follow any redirects.

        Raise ProviderOutage if the connection fails, and ValueError if the request cannot be made.
        """

    async def close(self) -> None:
        """Close the connections."""
