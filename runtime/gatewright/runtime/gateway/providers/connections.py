"""Connect as an agent's own client would: through its proxy, and with its trust."""

import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

import aiohttp
import certifi

from gatewright.runtime.gateway.routing.proxies import Proxies
from gatewright.runtime.interface.seams import Unavailable

# Where clients in Python and Node look for the certificates of a company's own authority.
_AUTHORITY_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_LOOPBACK_URL = re.compile(r"\w+://(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])([:/?]|$)")


class Connections:
    """The proxies and the authorities that some variables name."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._proxies = Proxies(variables)

    def proxy_for(self, url: str) -> str | None:
        """Return the proxy for a URL. Loopback has none. Raises Unavailable."""
        if _LOOPBACK_URL.match(url):
            return None
        proxy = self._proxies.for_url(url)
        if proxy and not proxy.startswith("http"):
            reason = "the gateway cannot use a SOCKS proxy; name an HTTP proxy in `https_proxy`"
            raise Unavailable(reason, permanent=True)
        return proxy

    def trust_for(self, url: str) -> ssl.SSLContext | bool:
        """Return aiohttp's `ssl` argument for a URL."""
        return self._ssl_context if url.startswith("https:") else True

    @cached_property
    def _ssl_context(self) -> ssl.SSLContext:
        """Return a context that trusts every authority which the agent's own client might."""
        files = [certifi.where()]
        for name in _AUTHORITY_VARIABLES:
            if self._variables.get(name):
                files.append(self._variables[name])
        context = ssl.create_default_context()
        for file in files:
            with suppress(OSError):
                context.load_verify_locations(file)
        return context


def describe_error(error: Exception) -> str:
    """Describe a failed connection without the query, which may hold a key."""
    if isinstance(error, aiohttp.ClientResponseError):
        return f"{type(error).__name__}: {error.message}"
    if isinstance(error, aiohttp.ClientConnectorError):
        return f"cannot connect: {error.os_error.strerror or error.os_error}"
    message = re.sub(r"[?][^ ]*", "", str(error))
    return f"{type(error).__name__}: {message}".removesuffix(": ")
