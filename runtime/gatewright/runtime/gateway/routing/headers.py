"""Choose the headers that go on with a call, and back with its reply."""

from collections.abc import Mapping

from gatewright.runtime.gateway.routing.upstream import Upstream
from gatewright.runtime.gateway.routing.variables import ProviderName

# These describe one connection, or the bytes on it, and not the message.
_HOP_BY_HOP = frozenset(
    {
        "accept-encoding",
        "connection",
        "content-encoding",
        "content-length",
        "expect",
        "host",
        "keep-alive",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
_KEY_HEADERS: dict[ProviderName, str] = {
    "openai": "authorization",
    "anthropic": "x-api-key",
    "google": "x-goog-api-key",
    "azure": "api-key",
}


def end_to_end_headers(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    """Return the headers that belong to the message, and not to one connection."""
    return [(name, value) for name, value in headers.items() if name.lower() not in _HOP_BY_HOP]


def upstream_headers(
    headers: Mapping[str, str],
    provider: ProviderName,
    upstream: Upstream,
    variables: Mapping[str, str],
) -> list[tuple[str, str]]:
    """Return a client's headers, with the upstream's key in place of its own if there is one."""
    forwarded = end_to_end_headers(headers)
    if upstream.key is None:
        return forwarded
    dropped = set(_KEY_HEADERS.values())
    if upstream.is_diverted:
        dropped.update(name.lower() for name in openai_account_headers(variables))
    forwarded = [(name, value) for name, value in forwarded if name.lower() not in dropped]
    if provider == "openai" or upstream.is_bearer:
        forwarded.append(("Authorization", f"Bearer {upstream.key}"))
    else:
        forwarded.append((_KEY_HEADERS[provider].title(), upstream.key))
    return forwarded


def client_key(headers: Mapping[str, str]) -> str:
    """Return the key in a client's request, or an empty string."""
    for name in _KEY_HEADERS.values():
        value = headers.get(name)
        if value:
            return value.removeprefix("Bearer ")
    return ""


def openai_account_headers(variables: Mapping[str, str]) -> list[str]:
    """Return the headers that OpenAI's SDKs fill from the environment, for any base URL."""
    names = ["OpenAI-Organization", "OpenAI-Project"]
    for line in variables.get("OPENAI_CUSTOM_HEADERS", "").split("\n"):
        name, colon, _ = line.partition(":")
        if colon:
            names.append(name.strip())
    return names
