"""The proxies that an agent's variables name."""

import ipaddress
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


class Proxies:
    """Chooses the proxy for a URL, as a client with these variables would."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        # By scheme, and under `all` and `no`. As everywhere, the lower-case variable wins.
        self._settings: dict[str, str] = {}
        for name, value in sorted(variables.items()):
            if value and name.lower() in _PROXY_VARIABLES:
                self._settings[name.lower().removesuffix("_proxy")] = value
        self._by_url: dict[str, str | None] = {}

    @classmethod
    def of_this_process(cls) -> "Proxies":
        """Return those that Gatewright's own variables name, or else the system's settings."""
        found = urllib.request.getproxies()
        return cls({f"{scheme}_proxy": url for scheme, url in found.items()})

    @property
    def urls(self) -> list[str]:
        """Return the URL of every proxy that is named."""
        return [_with_scheme(url) for kind, url in self._settings.items() if kind != "no"]

    def for_url(self, url: str) -> str | None:
        """Return the URL of the proxy that a request to `url` goes through, if any does."""
        if url not in self._by_url:
            self._by_url[url] = self._find(url)
        return self._by_url[url]

    def _find(self, url: str) -> str | None:
        try:
            parts = urlsplit(url)
        except ValueError:
            return None
        proxy = self._settings.get(parts.scheme) or self._settings.get("all")
        if proxy is None:
            return None
        exemptions = self._settings.get("no", "").split(",")
        if any(_exempts(entry.strip(), parts) for entry in exemptions):
            return None
        return _with_scheme(proxy)


def _exempts(entry: str, url: SplitResult) -> bool:
    """Return whether an entry of `no_proxy` covers a URL.

    It is an address, a network or a domain. A domain may have a scheme, a wildcard and a port.
    """
    with suppress(ValueError):
        network = ipaddress.ip_network(entry, strict=False)
        return ipaddress.ip_address(url.hostname or "") in network
    domain = entry.removeprefix(f"{url.scheme}://").removeprefix("*.").rstrip("/")
    address = url.netloc.rpartition("@")[2]
    return bool(urllib.request.proxy_bypass_environment(address, {"no": domain}))  # type: ignore[attr-defined]


def _with_scheme(proxy: str) -> str:
    return proxy if "://" in proxy else f"http://{proxy}"
