"""The reading of model aliases from a LiteLLM proxy's configuration."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue, ValidationError

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.named_files import read_named_file
from gatewright.compiler.readers.source import Document
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.compiler.repository.paths import Paths
from gatewright.spec.diagnostics import Code
from gatewright.spec.models import LiteLlm, ModelSettings
from gatewright.spec.providers import PRESETS
from gatewright.spec.secrets import may_name_a_secret

# The `litellm_params` of one entry of a `model_list`.
_Deployment = dict[str, Any]

# Our name for each provider that LiteLLM calls something else.
_PROVIDERS = {
    "gemini": "google",
    "fireworks_ai": "fireworks",
    "together_ai": "together",
    "nvidia_nim": "nvidia",
    "ollama_chat": "ollama",
    "hosted_vllm": "openai",
}
# LiteLLM's name for each key that we call something else.
_LITELLM_KEYS = {"base_url": "api_base", "api_key_env": "api_key", "requests_per_minute": "rpm"}
_VARIABLE_PREFIX = "os.environ/"
# These change how often and how patiently a model is called, and not what it says.
_OPERATIONAL_KEY = re.compile(r"[rt]pm|.*timeout|.*retries|max_parallel_requests|.*cost_per.*|tags")
_REQUEST_KEYS = (
    "top_p",
    "seed",
    "stop",
    "reasoning_effort",
    "frequency_penalty",
    "presence_penalty",
    "response_format",
    "max_completion_tokens",
)


@dataclass(frozen=True)
class ModelGroup:
    """The deployments that share a `model_name`."""

    name: str
    litellm: LiteLlm
    # The configuration's files, from the repository's root.
    sources: set[str]
    parameters: list[_Deployment]

    @property
    def deployments(self) -> JsonValue:
        """Return what shapes each deployment's answers, in a stable order and with no secret."""
        deployments: list[Any] = [_answer_settings(deployment) for deployment in self.parameters]
        return sorted(deployments, key=lambda settings: repr(sorted(settings.items())))

    def model(self, place: Place, problems: Problems) -> ModelSettings | None:
        """Return how to call the group: through the proxy if there is one, or else directly."""
        proxy = self.litellm
        if proxy.base_url:
            return ModelSettings(
                name=self.name, base_url=proxy.base_url, api_key_env=proxy.api_key_env
            )
        try:
            return _direct_model(self.parameters)
        except ValidationError as error:
            key = str(error.errors()[0]["loc"][0])
            reason = f"its `{_LITELLM_KEYS.get(key, key)}` is not a plain, valid value"
        except ValueError as error:
            reason = str(error)
        message = f"cannot call `{self.name}` without LiteLLM: {reason}"
        hint = "set the Project's `litellm.base_url` to the proxy"
        problems.error(Code.BAD_VALUE, place, message, hint)
        return None


def read_groups(litellm: LiteLlm, place: Place, paths: Paths) -> dict[str, ModelGroup] | None:
    """Return the groups by alias, or None if the files are too broken to say which there are."""
    config_paths = Paths(paths.repository, paths.folder, paths.problems)
    config = _read_file(litellm.config, place, config_paths)
    if config is None:
        return None
    included = _read_included_files(config, config_paths)
    deployments = _read_model_lists([config, *filter(None, included)], paths.problems)
    if deployments is None or None in included:
        return None
    if not deployments:
        hint = "name the file that the LiteLLM proxy is started with"
        paths.problems.error(Code.BAD_VALUE, place, "this file has no `model_list`", hint)
        return None

    router_settings = _as_mapping(_as_mapping(config.value).get("router_settings"))
    for alias, written in _as_mapping(router_settings.get("model_group_alias")).items():
        name = str(_as_mapping(written).get("model", written))
        if name in deployments:
            deployments[alias] = deployments[name]
    return {
        name: ModelGroup(name, litellm, config_paths.named, parameters)
        for name, parameters in deployments.items()
    }


def _read_file(name: str, place: Place, paths: Paths) -> Document | None:
    source = read_named_file(name, place, paths)
    if source is None:
        return None
    parsed = read_yaml(source, paths.problems)
    if parsed.broken:
        return None
    return parsed.documents[0] if parsed.documents else Document({}, place)


def _read_included_files(config: Document, paths: Paths) -> list[Document | None]:
    """Return the files under `include`, with None for each that cannot be read."""
    written = _as_mapping(config.value).get("include") or []
    names = written if isinstance(written, list) else [written]
    beside_config = paths.beside(config.place.location.file)
    return [
        _read_file(str(name), config.place / "include" / index, beside_config)
        for index, name in enumerate(names)
    ]


def _read_model_lists(
    documents: Iterable[Document], problems: Problems
) -> dict[str, list[_Deployment]] | None:
    """Return the deployments by `model_name`, or None if an entry is incomplete."""
    deployments: dict[str, list[_Deployment]] = {}
    for document in documents:
        entries = _as_mapping(document.value).get("model_list")
        if not isinstance(entries, list):
            continue
        for index, entry in enumerate(entries):
            name = _as_mapping(entry).get("model_name")
            deployment = _as_mapping(_as_mapping(entry).get("litellm_params"))
            if name is None or not isinstance(deployment.get("model"), str):
                place = document.place / "model_list" / index
                message = "a model needs `model_name` and `litellm_params.model`"
                problems.error(Code.MISSING_KEY, place, message, "add what is missing")
                return None
            deployments.setdefault(str(name), []).append(deployment)
    return deployments


def _answer_settings(deployment: _Deployment) -> _Deployment:
    settings = {}
    for key, value in deployment.items():
        is_secret = isinstance(value, str) and may_name_a_secret(key)
        if not (is_secret or _OPERATIONAL_KEY.fullmatch(key)):
            settings[key] = value
    return settings


def _direct_model(deployments: list[_Deployment]) -> ModelSettings:
    """Return how to call a group without the proxy, or raise ValueError with why one cannot."""
    if len(deployments) > 1:
        raise ValueError("it has several deployments")
    deployment = deployments[0]
    prefix, name = _split_model(str(deployment["model"]))
    provider = _PROVIDERS.get(prefix, prefix)
    if provider not in PRESETS:
        raise ValueError(f"`{prefix}` has no preset")

    url = deployment.get("api_base")
    if url:
        is_reachable = provider == "openai" and _VARIABLE_PREFIX not in str(url)
    else:
        is_reachable = "vllm" not in prefix
    if not is_reachable:
        raise ValueError("its `api_base` is not an OpenAI-compatible URL written in the file")

    api_key = str(deployment.get("api_key"))
    names_a_variable = api_key.startswith(_VARIABLE_PREFIX)
    settings = {
        "name": name,
        "provider": None if url else provider,
        "base_url": url,
        "api_key_env": api_key.removeprefix(_VARIABLE_PREFIX) if names_a_variable else None,
        "parameters": {key: deployment[key] for key in _REQUEST_KEYS if key in deployment},
        "requests_per_minute": deployment.get("rpm"),
        "temperature": deployment.get("temperature"),
        "max_tokens": deployment.get("max_tokens"),
    }
    return ModelSettings.model_validate(settings)


def _split_model(model: str) -> tuple[str, str]:
    """Return the provider and the name in `provider/name`. A bare name implies its provider."""
    prefix, slash, name = model.partition("/")
    if slash:
        return prefix, name
    implied = "anthropic" if model.startswith("claude") else "openai"
    return implied, model


def _as_mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
