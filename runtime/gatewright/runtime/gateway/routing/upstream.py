"""The server that the gateway sends a call on to."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from gatewright.compiler.plan import Target
from gatewright.runtime.setup.keys import NO_KEY

_VERSION_IN_PATH = re.compile(r"(/upload)?/v1")


class Upstream(NamedTuple):
    """A provider's endpoint, and what is known about how to call it."""

    base_url: str
    # None passes on the key that the agent's own client sent.
    key: str | None = None
    # Whether it is the endpoint of the agent's `model`.
    is_declared: bool = False
    # Whether the client expects its own provider, so that headers for that one must not go along.
    is_diverted: bool = False
    # For a path that names no version of the API, as where a client expects it in the base URL.
    version: str = ""
    # Whether it is the provider's own only because nothing was found that names another.
    is_assumed: bool = False
    # Why no call may be sent, where it is not known which of several URLs the agent would use.
    ambiguity: str | None = None
    # Whether `key` goes into `Authorization`, whichever header the provider usually takes it in.
    is_bearer: bool = False

    def url_for(self, path: str, query: str = "") -> str:
        """Return the URL of a path below the base URL, which may have a query of its own."""
        base = urlsplit(self.base_url)
        version = "" if _VERSION_IN_PATH.match(path) else self.version
        whole_path = base.path.rstrip("/") + version + path
        parameters = query.split("&")
        if self.key:
            # Gemini takes a key in the query too.
            parameters = [pair for pair in parameters if not pair.startswith("key=")]
        whole_query = "&".join(part for part in [base.query, *parameters] if part)
        return base._replace(path=whole_path, query=whole_query).geturl()


def declared_upstream(target: Target, variables: Mapping[str, str]) -> Upstream:
    """Return the endpoint of the agent's `model`. An SDK demands a key even of local servers."""
    assert target.endpoint
    key = variables.get(target.endpoint.api_key_env or "", "").strip()
    return Upstream(target.endpoint.base_url, key or NO_KEY, is_declared=True)
