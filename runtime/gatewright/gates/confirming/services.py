"""Tell a service that may run the repository's code from a model, a database or someone's API."""

import ipaddress
import os
import re
from collections.abc import Collection, Iterator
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
    r"(?<![\w.])(?:localhost|127\.\d+\.\d+\.\d+|0\.0\.0\.0|\[::1\]|host\.docker\.internal)"
    r"(?::(?P<port>[\w${}]+))?(?P<path>/[^\s\"'`?]*)?"
)
_MODEL_URL = re.compile(rf"{MODEL_PATH}|/v1(/(messages|responses|completions|embeddings))?/?$")


def declared_services(target: Target) -> Iterator[str]:
    """Yield what the manifest has the target call, which may run the repository's code.

    Gatewright starts none of these, so both agents would call the same one. An adapter that
    calls a service belongs here too.
    """
    for part in target.parts:
        for server in part.enabled("mcp"):
            if server.url and (server.files or not _is_public(server.url)):
                yield f"the MCP server `{server.name}`"


def called_services(
    connected: Collection[str], listening: Collection[str], models: Collection[str], code: str
) -> Iterator[str]:
    """Yield the addresses that an agent connected to, but for models, stores and its own servers.

    A server on a port that `code` spells out may as well be the new agent's.
    """
    own_ports = {port for port in map(_port_of, listening) if str(port) not in code}
    proxies = [value for name, value in os.environ.items() if name.lower().endswith("_proxy")]
    model_ports = {_port_of(host) or port for host in models for port in (80, 443)}
    known_ports = _STOCK_PORTS | own_ports | model_ports | set(map(_port_of, proxies))
    for address in sorted(connected):
        port = _port_of(address)
        if port is None:
            if address not in listening and not address.startswith(_SYSTEM_SOCKETS):
                yield address
        elif port not in known_ports:
            yield address


def named_services(code: str) -> Iterator[str]:
    """Yield the addresses on this machine that code names, but for those of models and stores."""
    found = list(_LOCAL_ADDRESS.finditer(code))
    models = {each["port"] for each in found if _MODEL_URL.search(each["path"] or "")}
    known_ports = models | set(map(str, _STOCK_PORTS))
    for each in found:
        is_address = each["port"] or each["path"]
        is_model_base = not each["path"] and "/chat/completions" in code
        if is_address and each["port"] not in known_ports and not is_model_base:
            yield each[0].removesuffix(each["path"] or "")


def is_local(address: str) -> bool:
    """Return whether `HOST:PORT`, or the path of a socket, is on this machine or its network."""
    return _port_of(address) is None or _is_local_host(address.rpartition(":")[0])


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
