"""The variables that lead an agent's clients to the gateway, and where their calls go on to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from gatewright.compiler.plan import Target
from gatewright.compiler.repository.modules import is_python
from gatewright.compiler.repository.paths import relative_path
from gatewright.runtime.setup.environment import is_given, values_in_rival_files
from gatewright.runtime.setup.keys import NO_KEY, issuer_by_prefix
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.diagnostics import listed
from gatewright.spec.providers import PRESETS

Provider = Literal["openai", "anthropic", "google", "azure"]


class _Variable(NamedTuple):
    name: str
    provider: Provider
    # Whether every agent gets it. The others are replaced only where they are set.
    is_always_set: bool


_VARIABLES = (
    _Variable("OPENAI_BASE_URL", "openai", True),
    # LlamaIndex reads only this one, and LangChain prefers it.
    _Variable("OPENAI_API_BASE", "openai", True),
    _Variable("ANTHROPIC_BASE_URL", "anthropic", True),
    _Variable("GOOGLE_GEMINI_BASE_URL", "google", True),
    _Variable("AZURE_OPENAI_ENDPOINT", "azure", False),
    # LiteLLM reads no other for Gemini.
    _Variable("GEMINI_API_BASE", "google", True),
    # LangChain's and LiteLLM's own names, which they prefer.
    _Variable("ANTHROPIC_API_URL", "anthropic", False),
    _Variable("ANTHROPIC_API_BASE", "anthropic", False),
    _Variable("AZURE_API_BASE", "azure", False),
)
# A loopback URL names its variable by the place in this list.
VARIABLE_NAMES = [each.name for each in _VARIABLES]
# A client for Azure will not start without its endpoint.
AZURE_VARIABLES = {each.name for each in _VARIABLES if each.provider == "azure"}
# Clients that read both of a pair take the other where their first choice is unset.
STANDS_IN = {"OPENAI_BASE_URL": "OPENAI_API_BASE", "OPENAI_API_BASE": "OPENAI_BASE_URL"}
PROVIDER_URLS: dict[Provider, str] = {
    "openai": PRESETS["openai"].base_url,
    "anthropic": "https://api.anthropic.com",
    "google": "https://generativelanguage.googleapis.com",
}
# What the base URL of a declared model ends in, and these providers' own clients add themselves.
_VERSION_IN_BASE = re.compile(r"/v1(beta|alpha)?(/openai)?/?$")
_VERSION_IN_PATH = re.compile(r"(/upload)?/v1")
_USUAL_VERSIONS: dict[Provider, str] = {"anthropic": "/v1", "google": "/v1beta"}
_KEY_VARIABLES = {
    "anthropic": ["ANTHROPIC_API_KEY"],
    "google": ["GOOGLE_API_KEY", "GEMINI_API_KEY"],
}
_PYTHON_PROGRAM = re.compile(r"(.*[/\\])?(python[\d.]*(\.exe)?|uv|uvx|poetry|pdm|pipenv|.*\.py)")


class Upstream(NamedTuple):
    """Where a call goes on to."""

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
    doubt: str | None = None

    def at(self, path: str, query: str = "") -> str:
        """Return the URL of a path below the base URL, which may have a query of its own."""
        base = urlsplit(self.base_url)
        version = "" if _VERSION_IN_PATH.match(path) else self.version
        whole_path = base.path.rstrip("/") + version + path
        # Gemini takes a key in the query too.
        pairs = [pair for pair in query.split("&") if not (self.key and pair.startswith("key="))]
        whole_query = "&".join(filter(None, [base.query, *pairs]))
        return base._replace(path=whole_path, query=whole_query).geturl()


@dataclass(frozen=True)
class GatewayRoute:
    """One variable that the agent is handed."""

    variable: str
    provider: Provider
    upstream: Upstream
    # The end of the loopback URL. It is that of the URL it replaces, since clients look at it.
    base_path: str = ""
    # Where the agent may be calling two providers: its declared model, and the way for all others.
    declared_model: str | None = None
    other_upstream: Upstream | None = None
    # Whether release 0.1.0, which set OPENAI_BASE_URL alone, saw the calls that come this way.
    was_seen_by_first_release: bool = False

    def upstream_for(self, model: str | None) -> Upstream:
        if self.other_upstream and model != self.declared_model:
            return self.other_upstream
        return self.upstream


def routes_of(setup: RunSetup, variables: Mapping[str, str]) -> list[GatewayRoute]:
    """Return the routes of an agent that would see these variables without Gatewright."""
    left_out = _would_break_the_client(setup, variables)
    return [
        _route(variable, setup, variables)
        for variable in _VARIABLES
        if variables.get(variable.name)
        or (variable.is_always_set and variable.name not in left_out)
    ]


def declared_upstream(target: Target, variables: Mapping[str, str]) -> Upstream:
    """Return the endpoint of the agent's `model`. An SDK demands a key even of local servers."""
    assert target.endpoint
    key = variables.get(target.endpoint.api_key_env or "", "").strip()
    return Upstream(target.endpoint.base_url, key or NO_KEY, is_declared=True)


def route_to(url: str, name: str, setup: RunSetup, variables: Mapping[str, str]) -> GatewayRoute:
    """Return the route of a variable that holds this URL."""
    provider = _VARIABLES[VARIABLE_NAMES.index(name)].provider
    upstream = _earlier_upstream(url.strip(), setup.target, variables)
    return GatewayRoute(name, provider, upstream, _path_of(url))


def _route(variable: _Variable, setup: RunSetup, variables: Mapping[str, str]) -> GatewayRoute:
    name = variable.name
    source = name
    # OPENAI_API_BASE may be meant for some other client, so it does not outrank the `model`.
    if name not in variables and (name != "OPENAI_BASE_URL" or setup.target.model is None):
        source = STANDS_IN.get(name, name)
    if source in variables:
        route = route_to(variables[source], name, setup, variables)
        route = replace(route, upstream=route.upstream._replace(doubt=_doubt(source, setup)))
    else:
        route = _route_where_unset(variable, setup, variables)
    was_seen = name == "OPENAI_BASE_URL" or (name == "OPENAI_API_BASE" and name not in variables)
    return replace(route, was_seen_by_first_release=was_seen)


def _route_where_unset(
    variable: _Variable, setup: RunSetup, variables: Mapping[str, str]
) -> GatewayRoute:
    name, provider, _ = variable
    model = setup.target.model
    version = _USUAL_VERSIONS.get(provider, "")
    own = Upstream(PROVIDER_URLS[provider], version=version, is_assumed=True)
    if default_url := setup.own_settings.default_urls.get(name):
        own = Upstream(default_url)
    route = GatewayRoute(name, provider, own, _path_of(own.base_url))
    if not (model and _is_served_by_declared_model(provider, setup.target)):
        return route

    declared = declared_upstream(setup.target, variables)
    declared = declared._replace(is_diverted=model.provider not in (None, provider))
    if provider != "openai":
        root = _VERSION_IN_BASE.sub("", declared.base_url)
        declared = declared._replace(base_url=root, version=version)
    other = own if _is_second_provider(provider, setup.target, variables) else None
    return replace(route, upstream=declared, declared_model=model.name, other_upstream=other)


def _is_second_provider(provider: Provider, target: Target, variables: Mapping[str, str]) -> bool:
    """Return whether the agent has a key of its own for a provider beside its declared model."""
    assert target.model and target.endpoint
    if provider == "openai":
        return target.model.provider in _USUAL_VERSIONS and "OPENAI_API_KEY" in variables
    names = {*_KEY_VARIABLES[provider]} - {target.endpoint.api_key_env}
    is_issued = any(issuer_by_prefix(variables.get(name, "")) == provider for name in names)
    return is_issued and target.model.provider is None


def _doubt(name: str, setup: RunSetup) -> str | None:
    """Return what to say where the agent's code names files that give a variable two URLs."""
    if is_given(name, setup):
        return None
    values = values_in_rival_files(name, setup)
    if len(set(values.values())) < 2:
        return None
    files = listed(relative_path(file, setup.root) for file in values)
    return f"{files} give {name} different URLs; set it under `env` in the agent's manifest"


def _earlier_upstream(url: str, target: Target, variables: Mapping[str, str]) -> Upstream:
    """Return the URL that a variable held, with the declared model's key if it is that one's."""
    if target.endpoint is None or url.rstrip("/") != target.endpoint.base_url.rstrip("/"):
        return Upstream(url)
    key = declared_upstream(target, variables).key
    return Upstream(url, None if key == NO_KEY else key, is_declared=True)


def _is_served_by_declared_model(provider: Provider, target: Target) -> bool:
    """Return whether the declared model's endpoint may speak this provider's protocols."""
    assert target.model
    if provider == "openai" or target.model.provider == provider:
        return True
    return target.model.provider is None and bool(target.model.base_url)


def _path_of(url: str) -> str:
    try:
        return urlsplit(url.strip()).path if "://" in url else ""
    except ValueError:
        return ""


def _would_break_the_client(setup: RunSetup, variables: Mapping[str, str]) -> set[str]:
    """Return the variables that an agent on Azure must not be handed.

    LangChain's `AzureChatOpenAI` refuses OPENAI_API_BASE. Node's `AzureOpenAI` refuses
    OPENAI_BASE_URL, or follows it with Azure's key.
    """
    target = setup.target
    own = setup.own_settings
    has_variable = any(name.startswith("AZURE_OPENAI_") for name in [*variables, *target.secrets])
    if not own.names_an_azure_client:
        if not has_variable:
            return set()
        if own.has_sources:
            return {"OPENAI_API_BASE"}
    command = target.settings.command
    if not command or any(map(_PYTHON_PROGRAM.fullmatch, command)):
        return {"OPENAI_API_BASE"}
    if any(is_python(file) for file in target.entry_files):
        return {"OPENAI_API_BASE"}
    return {"OPENAI_API_BASE", "OPENAI_BASE_URL"}
