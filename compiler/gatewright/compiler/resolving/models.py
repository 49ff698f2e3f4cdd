"""Resolve an agent's model, through the Project's aliases, into an endpoint."""

import re
from dataclasses import replace
from urllib.parse import urlsplit

from pydantic import JsonValue

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.plan import Endpoint
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.resolving.litellm import ModelGroup, read_groups
from gatewright.compiler.validating.literal_secrets import check_secret_name
from gatewright.spec.diagnostics import Code, suggest
from gatewright.spec.models import LiteLlm, ModelSettings
from gatewright.spec.project import ProjectManifest
from gatewright.spec.providers import PRESETS, Preset


class Aliases:
    def __init__(self, project: Declared[ProjectManifest] | None) -> None:
        self._declared = project.manifest.models if project else {}
        self._groups: dict[str, ModelGroup] = {}
        self._is_whole, self._project = True, project
        if project is None:
            return
        place, problems = project.place, project.paths.problems
        for name, model in self._declared.items():
            _check(model, place / "models" / name, problems)
        if litellm := project.manifest.litellm:
            _check(litellm, place / "litellm", problems)
            groups = read_groups(litellm, place / "litellm" / "config", project.paths)
            self._groups, self._is_whole = groups or {}, groups is not None
        self._is_whole &= not any(
            problems.explains_part_of(place / k) for k in ("models", "litellm")
        )
        for name in self._declared.keys() & self._groups.keys():
            message = f"the LiteLLM file declares `{name}` too"
            at = (place / "models" / name).key_location
            problems.error(Code.DUPLICATE_ID, at, message, "keep one")

    @property
    def key_variables(self) -> set[str | None]:
        """Return the `api_key_env` of each model that the Project declares."""
        return {model.api_key_env for model in self._declared.values()}

    def named(self, name: str) -> tuple[ModelSettings, Endpoint] | None:
        """None unless it is an alias. Raises BadInput for one that cannot be called."""
        if not (self._project and (name in self._declared or name in self._groups)):
            return None
        paths = replace(self._project.paths, problems=Problems(), named=set())
        found = self.resolve(name, self._project.place / "litellm", paths)
        paths.problems.finish()
        return found

    def resolve(
        self, written: str | ModelSettings | None, place: Place, paths: Paths
    ) -> tuple[ModelSettings, Endpoint] | None:
        """An agent's own settings win over those of the alias that they name."""
        if written is None:
            return None
        problems = paths.problems
        own = ModelSettings(name=written) if isinstance(written, str) else written
        _check(own, place, problems)
        alias, deployments = self._declared.get(own.name), None
        if group := self._groups.get(own.name):
            alias, deployments = group.model(place, problems), group.deployments
            paths.named.update(group.sources)
            if alias:
                _check(alias, place, problems)
        elif alias is None and isinstance(written, str) and self._is_whole:
            known = [*self._declared, *self._groups]
            hint = f"declare it under the Project's `models`, or write `{{name: {written}}}`"
            message = f"there is no model alias `{written}`"
            hint = suggest(written, known) if known else hint
            problems.error(Code.DANGLING_REFERENCE, place, message, hint)
        model = _over(alias, own) if alias else own
        return model, endpoint_of(model, deployments)


def _over(alias: ModelSettings, own: ModelSettings) -> ModelSettings:
    changes = {key: getattr(own, key) for key in own.model_fields_set - {"name"}}
    if own.base_url or own.provider:
        # The alias's key must not go to another endpoint.
        changes = dict.fromkeys(("base_url", "provider", "api_key_env")) | changes
    return alias.model_copy(update=changes | {"parameters": alias.parameters | own.parameters})


def _check(model: ModelSettings | LiteLlm, place: Place, problems: Problems) -> None:
    if model.base_url and not is_url(model.base_url):
        hint = "write a host, and a port in digits: `http://127.0.0.1:8080/v1`"
        problems.error(Code.BAD_VALUE, place / "base_url", "this is no URL", hint)
    if model.api_key_env:
        check_secret_name(model.api_key_env, place / "api_key_env", problems)


def is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        host = (parts.hostname or "").encode("idna").decode()
        return bool(re.fullmatch(r"[\w.:-]+", host)) and parts.port != 0 and text.isprintable()
    except ValueError:
        return False


def endpoint_of(model: ModelSettings, deployments: JsonValue) -> Endpoint:
    # A custom endpoint gets no key unless one is named, so that OpenAI's never goes elsewhere.
    provider = model.provider or (None if model.base_url else "openai")
    preset = PRESETS[provider] if provider else Preset("", None)
    settings: dict[str, JsonValue] = {**model.parameters, "model": model.name}
    if model.temperature is not None:
        settings["temperature"] = model.temperature
    if model.max_tokens is not None:
        # OpenAI's reasoning models refuse the older name, which is the one others all know.
        settings["max_completion_tokens" if provider == "openai" else "max_tokens"] = (
            model.max_tokens
        )
    key = model.api_key_env or preset.api_key_env
    return Endpoint(model.base_url or preset.base_url, key, settings, deployments)
