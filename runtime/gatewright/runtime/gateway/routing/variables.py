"""The environment variables from which model clients take their base URL."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from gatewright.compiler.plan import Target
from gatewright.compiler.repository.modules import is_python
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.providers import PRESETS

ProviderName = Literal["openai", "anthropic", "google", "azure"]


class UrlVariable(NamedTuple):
    """A variable that holds the base URL for one provider's clients."""

    name: str
    provider: ProviderName
    # Whether every agent gets it. The others are replaced only where they are set.
    is_always_set: bool


URL_VARIABLES = (
    UrlVariable("OPENAI_BASE_URL", "openai", is_always_set=True),
    # LlamaIndex reads only this one, and LangChain prefers it.
    UrlVariable("OPENAI_API_BASE", "openai", is_always_set=True),
    UrlVariable("ANTHROPIC_BASE_URL", "anthropic", is_always_set=True),
    UrlVariable("GOOGLE_GEMINI_BASE_URL", "google", is_always_set=True),
    UrlVariable("AZURE_OPENAI_ENDPOINT", "azure", is_always_set=False),
    # LiteLLM reads no other for Gemini.
    UrlVariable("GEMINI_API_BASE", "google", is_always_set=True),
    # LangChain's and LiteLLM's own names, which they prefer.
    UrlVariable("ANTHROPIC_API_URL", "anthropic", is_always_set=False),
    UrlVariable("ANTHROPIC_API_BASE", "anthropic", is_always_set=False),
    UrlVariable("AZURE_API_BASE", "azure", is_always_set=False),
)
# A loopback URL names its variable by the index in this list.
VARIABLE_NAMES = [variable.name for variable in URL_VARIABLES]
# A client for Azure will not start without its endpoint.
AZURE_VARIABLES = {variable.name for variable in URL_VARIABLES if variable.provider == "azure"}
# Clients that read both of a pair take the other where their first choice is unset.
FALLBACK_VARIABLES = {"OPENAI_BASE_URL": "OPENAI_API_BASE", "OPENAI_API_BASE": "OPENAI_BASE_URL"}
# Where clients go if no variable is set.
PROVIDER_URLS: dict[ProviderName, str] = {
    "openai": PRESETS["openai"].base_url,
    "anthropic": "https://api.anthropic.com",
    "google": "https://generativelanguage.googleapis.com",
}

_PYTHON_PROGRAM = re.compile(r"(.*[/\\])?(python[\d.]*(\.exe)?|uv|uvx|poetry|pdm|pipenv|.*\.py)")


def variables_to_route(setup: RunSetup, variables: Mapping[str, str]) -> list[UrlVariable]:
    """Return the URL variables that the gateway sets for an agent which has these variables."""
    harmful_names = _names_that_break_azure_clients(setup, variables)
    routed = []
    for variable in URL_VARIABLES:
        is_added = variable.is_always_set and variable.name not in harmful_names
        if is_added or variables.get(variable.name):
            routed.append(variable)
    return routed


def _names_that_break_azure_clients(setup: RunSetup, variables: Mapping[str, str]) -> set[str]:
    """Return the variables that an agent on Azure must not be handed.

    LangChain's `AzureChatOpenAI` refuses OPENAI_API_BASE. Node's `AzureOpenAI` refuses
    OPENAI_BASE_URL, or follows it with Azure's key.
    """
    if not setup.own_settings.names_an_azure_client:
        names = [*variables, *setup.target.secrets]
        if not any(name.startswith("AZURE_OPENAI_") for name in names):
            return set()
        if setup.own_settings.has_sources:
            return {"OPENAI_API_BASE"}
    if _runs_python(setup.target):
        return {"OPENAI_API_BASE"}
    return {"OPENAI_API_BASE", "OPENAI_BASE_URL"}


def _runs_python(target: Target) -> bool:
    command = target.settings.command
    if not command or any(_PYTHON_PROGRAM.fullmatch(word) for word in command):
        return True
    return any(is_python(file) for file in target.entry_files)
