"""Tell a service that may run the repository's code from a model, a database or someone's API."""

import ipaddress
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.server.direct_calls import MODEL_PATH

# Those of databases, queues, vector stores, Ollama and OpenTelemetry, which are nobody's agent.
_STOCK_PORTS = frozenset(
    [1433, 3306, 4317, 4318, 5432, 5672, 6333, 6334, 6379, 7687, 9092, 9200, 11434, 19530, 27017]
)
_SYSTEM_SOCKETS = ("/run/", "/var/run/", "/dev/")
_LOCAL_SUFFIXES = (".localhost", ".local", ".internal", ".test")
_LOCAL_ADDRESS = re.compile(
    r"(?<![\w.])(?P<address>(?:localhost|127\.\d+\.\d+\.\d+|0\.0\.0\.0|\[::1\]|host\.docker\.internal)"
    r"(?::(?P<port>[\w${}]+))?)(?P<path>/[^\s\"'`?]*)?"
)
_MODEL_VARIABLE = re.compile(
    r"(OPENAI|ANTHROPIC|GOOGLE_GEMINI)_(BASE_URL|API_BASE)|AZURE_OPENAI_ENDPOINT"
)
_PROXY_VARIABLE = re.compile(r"(?i)\w+_proxy")
_MODEL_URL = re.compile(rf"{MODEL_PATH}|/v1(/(messages|responses|completions|embeddings))?/?$")


def declared_services(target: Target) -> Iterator[str]:
    """Yield what the manifest has the target call, which may run the repository's code.

    Gatewright starts none of these, so both agents would call the same one.
    """
    for part in target.parts:
        for server in part.enabled("mcp"):
            if server.url and (server.files or not _is_public(server.url)):
                yield f"the MCP server `{server.name}`"


def model_hosts(target: Target) -> set[str]:
    """Return the hosts of the models that the target is set up with."""
    urls = [part.endpoint.base_url or "" for part in target.parts if part.endpoint]
    return _hosts_of([*urls, *_values_of(_MODEL_VARIABLE, target)])


def proxy_hosts(target: Target) -> set[str]:
    """Return the hosts of the proxies that the target is set up with."""
    return _hosts_of(_values_of(_PROXY_VARIABLE, target))


def others_than_own(connected: Collection[str], listening: Collection[str], code: str) -> set[str]:
    """Return the addresses that an agent connected to, without those of its own servers.

    A server on a port that `code` spells out may as well be the new agent's.
    """
    own_ports = {port for port in map(_port_of, listening) if port and str(port) not in code}
    others = {address for address in connected if _port_of(address) not in own_ports}
    return others - {address for address in listening if _port_of(address) is None}


def named_addresses(code: str) -> set[str]:
    """Return the addresses on this machine that code names."""
    return {
        each["address"] for each in _LOCAL_ADDRESS.finditer(code) if each["port"] or each["path"]
    }


def named_models(code: str) -> set[str]:
    """Return those of the named addresses that belong to models."""
    # The rest of a model's URL may be added elsewhere.
    default_path = "/v1" if "/chat/completions" in code else ""
    found = _LOCAL_ADDRESS.finditer(code)
    return {each["address"] for each in found if _MODEL_URL.search(each["path"] or default_path)}


def unknown_addresses(addresses: Collection[str], providers: Collection[str]) -> Iterator[str]:
    """Yield the addresses that belong to no provider, no stock program and not to the system."""
    provider_ports = {_port_of(host) for host in providers} - {None}
    for address in sorted(addresses):
        is_known = _port_of(address) in _STOCK_PORTS | provider_ports
        if not (is_known or address in providers or address.startswith(_SYSTEM_SOCKETS)):
            yield address


def is_local(address: str) -> bool:
    """Return whether a host, `HOST:PORT` or a socket's path is on this machine or its network."""
    if "/" in address:
        return True
    host = address.rpartition(":")[0] if _port_of(address) else address
    return _is_local_host(host)


def _values_of(pattern: re.Pattern[str], target: Target) -> Iterator[str]:
    for variables in (os.environ, *(part.settings.env for part in target.parts)):
        yield from (value for name, value in variables.items() if pattern.fullmatch(name))


def _hosts_of(urls: Iterable[str]) -> set[str]:
    return {url.split("/")[2].rpartition("@")[2] for url in urls if "://" in url}


def _is_public(url: str) -> bool:
    # A host that comes from a variable may be a deployment of this very change.
    host = urlsplit(url).hostname or ""
    return "$" not in host and not _is_local_host(host)


def _is_local_host(host: str) -> bool:
    with suppress(ValueError):
        return not ipaddress.ip_address(host).is_global
    return "." not in host or host.endswith(_LOCAL_SUFFIXES)


def _port_of(address: str) -> int | None:
    port = address.rstrip("/").rpartition(":")[2]
    return int(port) if port.isdigit() else None
