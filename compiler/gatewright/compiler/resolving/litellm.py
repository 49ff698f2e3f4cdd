"""Read model aliases from a LiteLLM proxy's configuration."""

import re
from dataclasses import dataclass, field
from typing import Any

from pydantic import JsonValue, ValidationError

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.source import Document, read_source
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.compiler.repository.paths import Paths
from gatewright.spec.diagnostics import Code
from gatewright.spec.models import LiteLlm, ModelSettings
from gatewright.spec.providers import PRESETS
from gatewright.spec.secrets import may_name_a_secret

# LiteLLM's names for providers, where ours differ.
_PROVIDERS = {"gemini": "google", "fireworks_ai": "fireworks", "together_ai": "together"}
_PROVIDERS |= {"nvidia_nim": "nvidia", "ollama_chat": "ollama", "hosted_vllm": "openai"}
_THEIR_KEYS = {"base_url": "api_base", "api_key_env": "api_key", "requests_per_minute": "rpm"}
_VARIABLE = "os.environ/"
# These change how often and how patiently a model is called, and not what it says.
_OPERATIONAL = re.compile(r"[rt]pm|.*timeout|.*retries|max_parallel_requests|.*cost_per.*|tags")
_REQUEST_KEYS = ["top_p", "seed", "stop", "reasoning_effort", "frequency_penalty"]
_REQUEST_KEYS += ["presence_penalty", "response_format", "max_completion_tokens"]


@dataclass
class ModelGroup:
    """The deployments that share a `model_name`."""

    name: str
    litellm: LiteLlm
    sources: set[str]
    parameters: list[dict[str, Any]] = field(default_factory=list)

    @property
    def deployments(self) -> JsonValue:
        """What shapes the answers, and no secret."""
        kept = [
            {k: v for k, v in each.items() if not (_OPERATIONAL.fullmatch(k) or _is_secret(k, v))}
            for each in self.parameters
        ]
        return [*sorted(kept, key=lambda each: repr(sorted(each.items())))]

    def model(self, place: Place, problems: Problems) -> ModelSettings | None:
        if url := self.litellm.base_url:
            return ModelSettings(name=self.name, base_url=url, api_key_env=self.litellm.api_key_env)
        try:
            return _direct(self.parameters)
        except ValueError as error:
            reason = str(error)
            if isinstance(error, ValidationError):
                key = str(error.errors()[0]["loc"][0])
                reason = f"its `{_THEIR_KEYS.get(key, key)}` is not a plain, valid value"
            message = f"cannot call `{self.name}` without LiteLLM: {reason}"
            hint = "set the Project's `litellm.base_url` to the proxy"
            problems.error(Code.BAD_VALUE, place, message, hint)
            return None


def _is_secret(key: str, value: object) -> bool:
    return isinstance(value, str) and may_name_a_secret(key)


def _direct(deployments: list[dict[str, Any]]) -> ModelSettings:
    if len(deployments) > 1:
        raise ValueError("it has several deployments")
    (given,) = deployments
    prefix, slash, name = str(given["model"]).partition("/")
    if not slash:
        prefix, name = "anthropic" if prefix.startswith("claude") else "openai", prefix
    provider, url, key = _PROVIDERS.get(prefix, prefix), given.get("api_base"), given.get("api_key")
    if provider not in PRESETS:
        raise ValueError(f"`{prefix}` has no preset")
    if (url and (provider != "openai" or _VARIABLE in str(url))) or (not url and "vllm" in prefix):
        raise ValueError("its `api_base` is not an OpenAI-compatible URL written in the file")
    settings = {
        "name": name,
        "provider": None if url else provider,
        "base_url": url,
        "api_key_env": str(key).removeprefix(_VARIABLE) if str(key).startswith(_VARIABLE) else None,
        "parameters": {k: given[k] for k in _REQUEST_KEYS if k in given},
        "requests_per_minute": given.get("rpm"),
        **{k: given.get(k) for k in ("temperature", "max_tokens")},
    }
    return ModelSettings.model_validate(settings)


def read_groups(litellm: LiteLlm, place: Place, paths: Paths) -> dict[str, ModelGroup] | None:
    """By alias. None if the file is in no state to say which there are."""
    problems, own = paths.problems, Paths(paths.repository, paths.folder, paths.problems)
    if (main := _read(litellm.config, place, own)) is None:
        return None
    config, beside = _mapping(main.value), own.beside(main.place.location.file)
    included = config.get("include") or []
    names = included if isinstance(included, list) else [included]
    files = [_read(str(name), main.place / "include" / n, beside) for n, name in enumerate(names)]

    groups: dict[str, ModelGroup] = {}
    for document in filter(None, [main, *files]):
        entries = _mapping(document.value).get("model_list")
        for index, entry in enumerate(entries if isinstance(entries, list) else ()):
            name = _mapping(entry).get("model_name")
            parameters = _mapping(_mapping(entry).get("litellm_params"))
            if name is None or not isinstance(parameters.get("model"), str):
                message = "a model needs `model_name` and `litellm_params.model`"
                at = document.place / "model_list" / index
                problems.error(Code.MISSING_KEY, at, message, "add what is missing")
                return None
            group = groups.setdefault(str(name), ModelGroup(str(name), litellm, own.named))
            group.parameters.append(parameters)
    if not groups and all(files):
        hint = "name the file that the LiteLLM proxy is started with"
        problems.error(Code.BAD_VALUE, place, "this file has no `model_list`", hint)

    aliases = _mapping(_mapping(config.get("router_settings")).get("model_group_alias"))
    for alias, meant in aliases.items():
        if found := groups.get(str(_mapping(meant).get("model", meant))):
            groups[alias] = ModelGroup(alias, litellm, own.named, found.parameters)
    return groups if groups and all(files) else None


def _read(name: str, place: Place, paths: Paths) -> Document | None:
    file = paths.existing(name, place)
    source = file and read_source(file, place, paths.problems)
    if not source:
        return None
    parsed = read_yaml(source, paths.problems)
    return None if parsed.broken else next(iter(parsed.documents), Document({}, place))


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
