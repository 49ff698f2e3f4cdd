"""A resolved model, the endpoint that serves it, and the project's table of aliases."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import JsonValue

from gatewright.spec.diagnostics import BadInput, Diagnostic
from gatewright.spec.models import ModelSettings
from gatewright.spec.providers import PRESETS, Preset

# A custom endpoint gets no key unless one is named, so that OpenAI's never goes elsewhere.
_NO_PRESET = Preset(base_url="", api_key_env=None)


@dataclass(frozen=True, slots=True)
class Endpoint:
    """Where the requests for a model go, and what each of them carries."""

    base_url: str
    api_key_env: str | None
    # The request body, apart from messages and tools.
    settings: dict[str, JsonValue]
    # What a proxy serves under the model's name, where that is known.
    deployments: JsonValue = None
    # Whether `response_format` is Gatewright's own choice, which a provider's refusal may change.
    is_format_optional: bool = False
    # Whether it serves an eval and is not under test, so that it may do without a refused setting.
    is_helper: bool = False

    @classmethod
    def of(cls, model: ModelSettings, deployments: JsonValue) -> "Endpoint":
        """Return the endpoint that a model's settings and its provider's preset give."""
        provider = model.provider
        if not provider and not model.base_url:
            provider = "openai"
        preset = PRESETS[provider] if provider else _NO_PRESET

        settings: dict[str, JsonValue] = {**model.parameters, "model": model.name}
        if model.temperature is not None:
            settings["temperature"] = model.temperature
        if model.max_tokens is not None:
            # OpenAI's reasoning models refuse the older name, which is the one others all know.
            limit_key = "max_completion_tokens" if provider == "openai" else "max_tokens"
            settings[limit_key] = model.max_tokens
        return cls(
            base_url=model.base_url or preset.base_url,
            api_key_env=model.api_key_env or preset.api_key_env,
            settings=settings,
            deployments=deployments,
        )

    def chat(self, messages: object, **settings: object) -> dict[str, object]:
        """Return the body of a chat request, with `settings` over the endpoint's own."""
        return {**self.settings, **settings, "messages": messages}


class ResolvedModel(NamedTuple):
    """A model's settings, with any alias filled in, and its endpoint."""

    settings: ModelSettings
    endpoint: Endpoint


@dataclass(frozen=True)
class ModelAliases:
    """The models that the Project names, itself or through its LiteLLM file."""

    models: Mapping[str, ResolvedModel]
    # For each alias that cannot be called, why not. That is an error only where it is used.
    unusable: Mapping[str, tuple[Diagnostic, ...]]
    # The `api_key_env` of each model that the Project itself declares.
    key_variables: frozenset[str]

    def get(self, name: str) -> ResolvedModel | None:
        """Return the model, or None if the name is no alias. Raise BadInput if it is unusable."""
        if name in self.unusable:
            raise BadInput(*self.unusable[name])
        return self.models.get(name)
