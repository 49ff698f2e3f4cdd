"""Work out where the calls that come by each URL variable go on to.

A variable that the agent has leads where it did. One that is unset leads to the declared model if
that may speak the client's protocol, and otherwise to the client's own provider.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from gatewright.compiler.plan import Target
from gatewright.compiler.repository.paths import relative_path
from gatewright.runtime.gateway.routing.upstream import Upstream, declared_upstream
from gatewright.runtime.gateway.routing.variables import (
    FALLBACK_VARIABLES,
    PROVIDER_URLS,
    ProviderName,
    UrlVariable,
    variables_to_route,
)
from gatewright.runtime.setup.environment import is_given, values_in_rival_files
from gatewright.runtime.setup.keys import NO_KEY, issuer_by_prefix
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.diagnostics import listed
from gatewright.spec.models import ModelSettings

# What the base URL of a declared model ends in, and these providers' own clients add themselves.
_VERSION_IN_BASE = re.compile(r"/v1(beta|alpha)?(/openai)?/?$")
_USUAL_VERSIONS: dict[ProviderName, str] = {"anthropic": "/v1", "google": "/v1beta"}
_KEY_VARIABLES = {
    "anthropic": {"ANTHROPIC_API_KEY"},
    "google": {"GOOGLE_API_KEY", "GEMINI_API_KEY"},
}


@dataclass(frozen=True)
class GatewayRoute:
    """One URL variable that the agent is handed, and where its calls go on to."""

    variable: str
    provider: ProviderName
    upstream: Upstream
    # The end of the loopback URL. It is that of the URL it replaces, since clients look at it.
    base_path: str = ""
    # Where the agent may be calling two providers: its declared model, and the way for all others.
    declared_model: str | None = None
    other_upstream: Upstream | None = None
    # Whether release 0.1.0, which set OPENAI_BASE_URL alone, saw the calls that come this way.
    was_seen_by_first_release: bool = False

    def upstream_for(self, model: str | None) -> Upstream:
        """Return where a call for this model goes."""
        if self.other_upstream and model != self.declared_model:
            return self.other_upstream
        return self.upstream


def agent_routes(setup: RunSetup, variables: Mapping[str, str]) -> list[GatewayRoute]:
    """Return the routes of an agent that would see these variables without Gatewright."""
    routed = variables_to_route(setup, variables)
    return [_route_for_variable(variable, setup, variables) for variable in routed]


def route_to_url(
    url: str, variable: UrlVariable, target: Target, variables: Mapping[str, str]
) -> GatewayRoute:
    """Return the route of a variable that holds this URL."""
    upstream = _upstream_at(url.strip(), target, variables)
    return GatewayRoute(variable.name, variable.provider, upstream, _path_of(url))


def _route_for_variable(
    variable: UrlVariable, setup: RunSetup, variables: Mapping[str, str]
) -> GatewayRoute:
    name = variable.name
    source = _source_variable(name, setup.target, variables)
    if source in variables:
        route = route_to_url(variables[source], variable, setup.target, variables)
        upstream = route.upstream._replace(ambiguity=_ambiguity(source, setup))
        route = replace(route, upstream=upstream)
    else:
        route = _route_where_unset(variable, setup, variables)
        if setup.is_incremental and not {name, source}.isdisjoint(setup.target.required_env):
            # A fork gets no variables, so the URL is not known, as if it were a missing secret.
            route = replace(route, upstream=Upstream(NO_KEY), other_upstream=None)
    if _is_read_by_program(variable, setup.target):
        upstream = _with_program_key(route.upstream, setup.target, variables)
        route = replace(route, upstream=upstream, other_upstream=None)
    was_seen = name == "OPENAI_BASE_URL" or (name == "OPENAI_API_BASE" and name not in variables)
    return replace(route, was_seen_by_first_release=was_seen)


def _is_read_by_program(variable: UrlVariable, target: Target) -> bool:
    """Return whether the target is a coding agent whose own calls come by this variable."""
    program = target.settings.program
    return program is not None and program.url_variable == variable.name


def _with_program_key(upstream: Upstream, target: Target, variables: Mapping[str, str]) -> Upstream:
    """Return the upstream with the key that a coding agent would send, which has only a dummy."""
    program = target.settings.program
    assert program
    names = program.key_variables
    if target.model and target.endpoint and not target.program_keys:
        has_own_endpoint = target.model.base_url or target.model.provider != program.provider
        if upstream.is_declared or not has_own_endpoint:
            names = (target.endpoint.api_key_env or "",)
    name = next((name for name in names if variables.get(name, "").strip()), "")
    key = variables.get(name, "").strip() or NO_KEY
    return upstream._replace(key=key, is_bearer=name == "ANTHROPIC_AUTH_TOKEN")


def _source_variable(name: str, target: Target, variables: Mapping[str, str]) -> str:
    """Return the variable whose value says where the calls that come by this one go."""
    if name in variables:
        return name
    # OPENAI_API_BASE may be meant for some other client, so it does not outrank the `model`.
    if name == "OPENAI_BASE_URL" and target.model is not None:
        return name
    return FALLBACK_VARIABLES.get(name, name)


def _route_where_unset(
    variable: UrlVariable, setup: RunSetup, variables: Mapping[str, str]
) -> GatewayRoute:
    provider = variable.provider
    target = setup.target
    default = _default_upstream(variable, setup)
    route = GatewayRoute(variable.name, provider, default, _path_of(default.base_url))
    if target.model is None:
        return route
    is_served = _is_served_by_declared_model(provider, target.model)
    if not (is_served or _is_read_by_program(variable, target)):
        return route

    declared = declared_upstream(target, variables)
    declared = declared._replace(is_diverted=target.model.provider not in (None, provider))
    if provider != "openai":
        root_url = _VERSION_IN_BASE.sub("", declared.base_url)
        declared = declared._replace(base_url=root_url, version=_USUAL_VERSIONS.get(provider, ""))
    other = default if _is_second_provider(provider, target, variables) else None
    return replace(route, upstream=declared, declared_model=target.model.name, other_upstream=other)


def _default_upstream(variable: UrlVariable, setup: RunSetup) -> Upstream:
    """Return the default that the agent's code gives the variable, or else the provider's URL."""
    default_url = setup.own_settings.default_urls.get(variable.name)
    if default_url:
        return Upstream(default_url)
    version = _USUAL_VERSIONS.get(variable.provider, "")
    return Upstream(PROVIDER_URLS[variable.provider], version=version, is_assumed=True)


def _is_served_by_declared_model(provider: ProviderName, model: ModelSettings) -> bool:
    """Return whether the declared model's endpoint may speak this provider's protocols."""
    if provider == "openai" or model.provider == provider:
        return True
    return model.provider is None and bool(model.base_url)


def _is_second_provider(
    provider: ProviderName, target: Target, variables: Mapping[str, str]
) -> bool:
    """Return whether the agent has a key of its own for a provider beside its declared model."""
    assert target.model and target.endpoint
    if provider == "openai":
        return target.model.provider in _USUAL_VERSIONS and "OPENAI_API_KEY" in variables
    if target.model.provider is not None:
        return False
    key_names = _KEY_VARIABLES[provider] - {target.endpoint.api_key_env}
    return any(issuer_by_prefix(variables.get(name, "")) == provider for name in key_names)


def _ambiguity(name: str, setup: RunSetup) -> str | None:
    """Return what to say where the agent's code names files that give a variable two URLs."""
    if is_given(name, setup):
        return None
    urls_by_file = values_in_rival_files(name, setup)
    if len(set(urls_by_file.values())) < 2:
        return None
    files = listed(relative_path(file, setup.root) for file in urls_by_file)
    return f"{files} give {name} different URLs; set it under `env` in the agent's manifest"


def _upstream_at(url: str, target: Target, variables: Mapping[str, str]) -> Upstream:
    """Return the upstream at a URL, with the declared model's key if the URL is that model's."""
    if target.endpoint is None or url.rstrip("/") != target.endpoint.base_url.rstrip("/"):
        return Upstream(url)
    key = declared_upstream(target, variables).key
    return Upstream(url, None if key == NO_KEY else key, is_declared=True)


def _path_of(url: str) -> str:
    if "://" not in url:
        return ""
    try:
        return urlsplit(url.strip()).path
    except ValueError:
        return ""
