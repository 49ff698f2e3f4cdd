"""Choose the headers that go on with a call, and back with its reply."""

from collections.abc import Mapping

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.routing.upstream import Upstream
from gatewright.runtime.gateway.routing.variables import ProviderName
from gatewright.spec.providers import PRESETS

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
_ACCOUNT_VARIABLES = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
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


def account_headers(target: Target, variables: Mapping[str, str]) -> dict[str, str]:
    """Return what OpenAI's SDKs send from these variables, if it is meant for the target's model.

    The names are in lower case. The key is not among them.
    """
    if not _is_openai_account(target, variables):
        return {}
    headers = {}
    for name, variable in _ACCOUNT_VARIABLES.items():
        if variable in variables:
            headers[name] = variables[variable]
    for line in variables.get("OPENAI_CUSTOM_HEADERS", "").split("\n"):
        name, colon, value = line.partition(":")
        if colon:
            headers[name.strip().lower()] = value.strip()
    headers.pop("authorization", None)
    return headers


def _is_openai_account(target: Target, variables: Mapping[str, str]) -> bool:
    """Return whether the endpoint is the one that the SDK's own variables are meant for."""
    assert target.endpoint
    if target.model is not None and target.model.provider == "openai":
        return True
    sdk_url = variables.get("OPENAI_BASE_URL", "").rstrip("/")
    return target.endpoint.base_url.rstrip("/") in (PRESETS["openai"].base_url, sdk_url)
