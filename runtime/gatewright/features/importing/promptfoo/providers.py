"""Turn promptfoo's providers into Agents."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import ValidationError

from gatewright.compiler.drafts import DraftMapping, as_id, without_empty_values
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.conversion import Conversion
from gatewright.features.importing.documents import child, child_text, mapping_of, text_of
from gatewright.spec.models import ModelSettings
from gatewright.spec.providers import PRESETS
from gatewright.spec.secrets import secrets_in

# For each key of a provider's `config`, the key of an Agent's `model`.
_MODEL_KEYS = {
    "temperature": "temperature",
    "max_tokens": "max_tokens",
    "apiBaseUrl": "base_url",
    "apiKeyEnvar": "api_key_env",
}
_PRESETS_BY_VENDOR = {"togetherai": "together"}
# As in `openai:chat:gpt-4o`.
_API_PREFIX = re.compile("^(chat|messages|completion|responses):")
_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/]*@")


class ProviderAgent(NamedTuple):
    """The Agent that was drafted for a provider."""

    id: str
    model: DraftMapping


def add_agents(
    conversion: Conversion, providers: Sequence[Document], prompts: Sequence[str]
) -> list[ProviderAgent]:
    """Draft an Agent for each provider whose vendor has a preset here."""
    taken_ids = list(conversion.drafts.plan.targets)
    agents = []
    for provider in providers:
        model = _convert_model(conversion, provider)
        if model is None:
            continue
        agent_id = as_id(child_text(provider, "label") or str(model["name"]), taken_ids)
        taken_ids.append(agent_id)
        manifest: DraftMapping = {
            "kind": "Agent",
            "id": agent_id,
            "adapter": "provider",
            "model": model,
        }
        conversion.add_manifests("agents", provider.place, manifest | _prompt_keys(prompts))
        agents.append(ProviderAgent(agent_id, model))
    return agents


def _prompt_keys(prompts: Sequence[str]) -> DraftMapping:
    """Return the first prompt as the Agent's own, and the others as its variants."""
    if not prompts:
        return {}
    first, *others = [{"user": {"text": text}} for text in prompts]
    variants = {f"prompt-{number}": other for number, other in enumerate(others, start=2)}
    return {"prompts": first, "prompt_variants": variants}


def _convert_model(conversion: Conversion, provider: Document) -> DraftMapping | None:
    provider_id = text_of(child(provider, "id").value or provider.value)
    vendor, _, remainder = provider_id.partition(":")
    preset = _PRESETS_BY_VENDOR.get(vendor, vendor)
    name = _API_PREFIX.sub("", remainder)
    if preset not in PRESETS or not name:
        hint = "declare it as an Agent with the python or the command adapter"
        conversion.warn(provider.place, f"the provider `{provider_id}` is not carried over", hint)
        return None

    conversion.warn_of_other_keys(provider, ("id", "label", "config"))
    settings = _convert_settings(conversion, child(provider, "config"))
    return {"name": name, "provider": preset, **settings}


def _convert_settings(conversion: Conversion, config: Document) -> DraftMapping:
    conversion.warn_of_other_keys(config, _MODEL_KEYS)
    settings: DraftMapping = {}
    for config_key, value in without_empty_values(mapping_of(config.value)).items():
        if config_key not in _MODEL_KEYS:
            continue
        model_key = _MODEL_KEYS[config_key]
        place = config.place / config_key

        if model_key == "base_url":
            url = _without_credentials(text_of(value))
            if url != value:
                hint = "keep the key in a variable, and name that as `api_key_env`"
                conversion.warn(place, "the credentials in this URL are not copied", hint)
            value = url

        if _is_valid_setting(model_key, value):
            settings[model_key] = value
        else:
            hint = f"set `{model_key}` in the Agent's `model`, before you run it"
            conversion.warn(place, f"this value of `{config_key}` is not carried over", hint)
    return settings


def _is_valid_setting(key: str, value: object) -> bool:
    try:
        ModelSettings.model_validate({"name": "any", key: value})
    except ValidationError:
        return False
    return True


def _without_credentials(url: str) -> str:
    address, _, query = _USER_AND_PASSWORD.sub("", url).partition("?")
    safe_query = "&".join(pair for pair in query.split("&") if not secrets_in(f"?{pair}"))
    return f"{address}?{safe_query}" if safe_query else address
