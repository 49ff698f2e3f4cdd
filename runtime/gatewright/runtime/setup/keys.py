"""Tell the keys of model providers from the secrets of an agent's tools."""

import re
from collections.abc import Iterable, Mapping

from gatewright.spec.patterns import lazy_regex
from gatewright.spec.providers import PRESETS
from gatewright.spec.secrets import may_name_a_secret

# What a client is given where it needs some key, and must not have a real one.
NO_KEY = "none"
# What an incremental check's replays have in its place, since agents check how these keys begin.
PREFIXED_DUMMIES = {"OPENAI_API_KEY": f"sk-{NO_KEY}", "ANTHROPIC_API_KEY": f"sk-ant-{NO_KEY}"}

KNOWN_KEY_NAMES = {
    *filter(None, (preset.api_key_env for preset in PRESETS.values())),
    "ANTHROPIC_AUTH_TOKEN",
    "AZURE_OPENAI_API_KEY",
    "GOOGLE_API_KEY",
    "AZURE_API_KEY",
    "AZURE_AD_TOKEN",
    "AZURE_AI_API_KEY",
    "AZURE_INFERENCE_CREDENTIAL",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CO_API_KEY",
    "PPLX_API_KEY",
}
_PROVIDER_IN_NAME = lazy_regex(
    r"(^|_)(OPEN_?AI|ANTHROPIC|CLAUDE|GEMINI|GENAI|GENERATIVE_AI|VERTEX(_?AI)?|BEDROCK|CEREBRAS"
    r"|COHERE|DASHSCOPE|DEEPINFRA|DEEPSEEK|FIREWORKS|GROK|GROQ|MISTRAL|MOONSHOT|NEBIUS|OLLAMA"
    r"|OPEN_?ROUTER|PORTKEY|SAMBANOVA|TOGETHER(AI)?|VLLM|VOYAGE|XAI|(LITE)?LLM|AI_GATEWAY)(_|$)"
    r"|(^|_)MODEL_((API|PROVIDER|GATEWAY|PROXY|SERVER)_)*(KEY|TOKEN|SECRET)",
    re.IGNORECASE,
)
# A bare `sk-` is left out, since Langfuse and others begin their keys with it too.
_ISSUED_BY_A_PROVIDER = lazy_regex(
    r"(sk-(ant|proj|svcacct|admin|or)-|sk-\w{20}T3BlbkFJ|gsk_|xai-|csk-|nvapi-)[\w-]{8,}"
)
_ISSUERS = {
    "sk-ant-": "anthropic",
    "sk-or-": "openrouter",
    "gsk_": "groq",
    "xai-": "xai",
    "csk-": "cerebras",
    "nvapi-": "nvidia",
    "AIza": "google",
}
_KEY_WORD = lazy_regex(r"(^|_)(KEYS?|TOKEN|SECRET)(_|\d|$)", re.IGNORECASE)
_KEY_SHAPE = lazy_regex(r"(?=.*[A-Za-z])[\w,.+=-]{16,}")
# Below this length a value is a placeholder, which two variables may share by chance.
SHORTEST_KEY = 8


def model_keys_in(variables: Mapping[str, str], declared: Iterable[str]) -> set[str]:
    """Return the names of the variables that hold a key to a model.

    `declared` are those that a manifest names as a model's `api_key_env`.
    """
    known = {*KNOWN_KEY_NAMES, *declared}
    holders = {
        name: value
        for name, value in variables.items()
        if name in known or _is_named_like_a_key(name, value) or _is_issued_by_a_provider(value)
    }
    keys = set(filter(_is_only_for_models, holders.values()))
    copies = {name for name, value in variables.items() if value in keys}
    return copies.union(holders)


def issuer_by_prefix(key: str) -> str | None:
    """Return the provider whose keys begin as this one does."""
    return next((issuer for prefix, issuer in _ISSUERS.items() if key.startswith(prefix)), None)


def issuer_of(key: str, variables: Mapping[str, str]) -> str | None:
    """Return the preset whose key this is, by its prefix or by the one variable that holds it."""
    issuer = issuer_by_prefix(key)
    if issuer:
        return issuer
    holders = [
        name for name, preset in PRESETS.items() if variables.get(preset.api_key_env or "") == key
    ]
    return holders[0] if len(holders) == 1 and len(key) >= SHORTEST_KEY else None


def _is_only_for_models(key: str) -> bool:
    """Return whether any other variable with this value must hold a key to a model too."""
    # A Google key opens Maps and Search too, so a tool keeps its own copy of one.
    return len(key) >= SHORTEST_KEY and issuer_by_prefix(key) != "google"


def _is_named_like_a_key(name: str, value: str) -> bool:
    if not _PROVIDER_IN_NAME.search(name):
        return False
    if may_name_a_secret(name.upper()):
        return True
    # Also OPENAI_API_KEY_2, but neither OPENAI_TOKEN_LIMIT nor the path of a key's file.
    return bool(_KEY_WORD.search(name) and _KEY_SHAPE.fullmatch(value))


def _is_issued_by_a_provider(value: str) -> bool:
    return bool(_ISSUED_BY_A_PROVIDER.fullmatch(value.strip()))
