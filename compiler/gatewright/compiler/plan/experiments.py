"""A resolved experiment, and its arms: the target with some settings or surfaces changed."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pydantic import JsonValue, ValidationError

from gatewright.compiler.plan.evals import Eval
from gatewright.compiler.plan.models import Endpoint, ModelAliases
from gatewright.compiler.plan.targets import Prompt, Target
from gatewright.spec.base import VARIABLE_PATTERN, as_text
from gatewright.spec.diagnostics import suggest
from gatewright.spec.models import ModelSettings
from gatewright.spec.secrets import names_a_secret, secrets_in

if TYPE_CHECKING:
    from gatewright.spec.experiment import ExperimentManifest

# The level of each factor that one arm sets.
Levels = Mapping[str, JsonValue]

# These are applied in this order and before any other factor, as one may replace what the next
# changes.
_NAMED_FACTORS = ("target", "model", "prompt_variant", "temperature", "max_tokens")
_DECLARED_PROMPTS = "default"
_SWITCH_STATES = {"on": True, "true": True, "off": False, "false": False}


class InvalidLevel(Exception):
    """A factor cannot be set to a level."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


@dataclass(frozen=True)
class Experiment:
    """A target to vary, and the eval that each of its arms runs on."""

    manifest: "ExperimentManifest"
    target: Target
    eval: Eval
    # The surfaces that `ablate` switches off.
    surfaces: tuple[str, ...]
    # What the levels of the factors `target` and `model` may name.
    targets: Mapping[str, Target]
    aliases: ModelAliases

    def arm(self, levels: Levels) -> Target:
        """Return the target with each factor at its level. Raise InvalidLevel if one cannot be."""
        if not levels:
            return self.target
        target = self.target
        for factor in sorted(levels, key=_factor_order):
            target = self._with_level(target, factor, levels[factor])
        return replace(target, arm=arm_name(levels))

    def _with_level(self, target: Target, factor: str, level: JsonValue) -> Target:
        text = str(as_text(level))
        if factor == "target":
            _require_choice("target", text, self.targets)
            return self.targets[text]
        if factor == "prompt_variant":
            return _with_variant(target, text)

        group, _, key = factor.partition(".")
        if secrets_in(text) or (group == "env" and names_a_secret(key)):
            hint = "give each secret an Agent of its own, and vary `target`"
            raise InvalidLevel(f"`{factor}` is a secret, and levels are printed and stored", hint)
        if group == "env" and re.fullmatch(VARIABLE_PATTERN, key) and "\0" not in text:
            return target.with_env(lambda env: env | {key: text})
        if factor in _NAMED_FACTORS or (group == "parameters" and key):
            return self._with_model_level(target, factor, level)
        return _with_switch(target, factor, text.lower())

    def _with_model_level(self, target: Target, factor: str, level: JsonValue) -> Target:
        """Return the target with the level set in each of its parts that has a model."""
        if not any(part.model for part in target.parts):
            message = f"`{target.id}` has no `model` to vary"
            raise InvalidLevel(message, "give it one, or use `env.`")

        def change_part(part: Target) -> Target:
            if not (part.model and part.endpoint):
                return part
            alias = self.aliases.get(str(level)) if factor == "model" else None
            if alias:
                return replace(part, model=alias.settings, endpoint=alias.endpoint)
            model = _changed_model(part.model, factor, level)
            endpoint = Endpoint.of(model, part.endpoint.deployments)
            return replace(part, model=model, endpoint=endpoint)

        return target.with_parts(change_part)


def arm_name(levels: Levels) -> str:
    """Return what reports call the arm with these levels."""
    if not levels:
        return "control"
    return ", ".join(f"{factor}={as_text(level)}" for factor, level in levels.items())


def switches(target: Target) -> dict[str, bool]:
    """Return the surfaces that can be switched off, and whether each is on."""
    states: dict[str, bool] = {}
    for part in target.parts:
        prefix = "" if part is target else f"{part.id}/"
        for name in part.prompts:
            states[f"prompt:{prefix}{name}"] = True
        for capability in part.capabilities:
            states[f"{capability.kind}:{prefix}{capability.name}"] = capability.enabled
    return states


def _factor_order(factor: str) -> int:
    return _NAMED_FACTORS.index(factor) if factor in _NAMED_FACTORS else len(_NAMED_FACTORS)


def _require_choice(noun: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        raise InvalidLevel(f"there is no {noun} `{name}`", suggest(name, choices))


def _with_variant(target: Target, name: str) -> Target:
    _require_choice("prompt variant", name, [*target.prompt_variants, _DECLARED_PROMPTS])
    if name in target.prompt_variants:
        return target.with_prompt_variant(name)
    return target


def _changed_model(model: ModelSettings, factor: str, level: JsonValue) -> ModelSettings:
    settings = dict(model)
    if factor == "model":
        settings["name"] = str(as_text(level))
        if settings["name"] != model.name:
            settings["price"] = None
    elif factor in _NAMED_FACTORS:
        settings[factor] = level
    else:
        settings["parameters"] = model.parameters | {factor.removeprefix("parameters."): level}
    try:
        return ModelSettings.model_validate(settings)
    except ValidationError as error:
        raise InvalidLevel(f"`{factor}` cannot be `{level}`", error.errors()[0]["msg"]) from None


def _with_switch(target: Target, surface: str, state: str) -> Target:
    """Return the target with one surface switched on or off."""
    surfaces = switches(target)
    if surface not in surfaces:
        hint = suggest(surface, [*_NAMED_FACTORS, "parameters.KEY", "env.NAME", *surfaces])
        raise InvalidLevel(f"`{target.id}` has no factor `{surface}`", hint)
    _require_choice("state", state, _SWITCH_STATES)
    is_on = _SWITCH_STATES[state]
    owner = target.owner_of(surface)

    def change_part(part: Target) -> Target:
        if part.id != owner.part_id:
            return part
        if owner.kind != "prompt":
            return _with_capability(part, owner.kind, owner.name, is_on)
        return part if is_on else _with_blank_prompt(part, owner.name)

    return target.with_parts(change_part)


def _with_blank_prompt(part: Target, name: str) -> Target:
    # The prompt is empty and not absent, since code that looks it up should not crash for that.
    blank = Prompt(text="{input}" if name == "user" else "", file=None)
    return replace(part, prompts={**part.prompts, name: blank})


def _with_capability(part: Target, kind: str, name: str, is_on: bool) -> Target:
    capabilities = list(part.capabilities)
    for index, capability in enumerate(part.capabilities):
        if capability.kind == kind and capability.name == name:
            capabilities[index] = replace(capability, enabled=is_on)
    return replace(part, capabilities=tuple(capabilities))
