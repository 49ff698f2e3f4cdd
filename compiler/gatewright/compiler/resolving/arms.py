"""Make the arms of an experiment: a target with some of its settings or surfaces changed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from pydantic import JsonValue, ValidationError

from gatewright.compiler.plan import Eval, Prompt, Target
from gatewright.compiler.problems import Place
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.resolving.models import Aliases, endpoint_of
from gatewright.spec.base import VARIABLE_PATTERN, as_text
from gatewright.spec.diagnostics import Code, closest, suggest
from gatewright.spec.experiment import ExperimentManifest
from gatewright.spec.models import ModelSettings
from gatewright.spec.secrets import names_a_secret, secrets_in

Levels = Mapping[str, JsonValue]

_SETTINGS = ("target", "model", "prompt_variant", "temperature", "max_tokens")
_AS_DECLARED = "default"
_SWITCHES = {"on": True, "true": True, "off": False, "false": False}
_MOST_ARMS = {"optimize": 100_000}
_MOST_ARMS_OTHERWISE = 256


class _Unfit(Exception):
    def __init__(self, message: str, hint: str) -> None:
        self.message, self.hint = message, hint


@dataclass(frozen=True)
class Experiment:
    manifest: ExperimentManifest
    target: Target
    eval: Eval
    # Those that `ablate` switches off.
    surfaces: tuple[str, ...]
    _targets: Mapping[str, Target]
    _aliases: Aliases

    def arm(self, levels: Levels) -> Target:
        target = self.target
        for factor in sorted(levels, key=lambda f: _SETTINGS.index(f) if f in _SETTINGS else 9):
            target = self._at(target, factor, levels[factor])
        return replace(target, arm=arm_name(levels)) if levels else target

    def _at(self, target: Target, factor: str, level: JsonValue) -> Target:
        text, (group, _, key) = str(as_text(level)), factor.partition(".")
        if factor == "target":
            return self._targets[_among("target", text, self._targets)]
        if factor == "prompt_variant":
            name = _among("prompt variant", text, [*target.prompt_variants, _AS_DECLARED])
            return target.with_prompt_variant(name if name in target.prompt_variants else None)
        if secrets_in(text) or (group == "env" and names_a_secret(key)):
            hint = "give each secret an Agent of its own, and vary `target`"
            raise _Unfit(f"`{factor}` is a secret, and levels are printed and stored", hint)
        if group == "env" and re.fullmatch(VARIABLE_PATTERN, key) and "\0" not in text:
            return target.with_env(lambda env: env | {key: text})
        if factor in _SETTINGS or (group == "parameters" and key):
            if not any(part.model for part in target.parts):
                raise _Unfit(f"`{target.id}` has no `model` to vary", "give it one, or use `env.`")
            return target.with_parts(lambda part: self._with_model(part, factor, level))
        if factor not in switches(target):
            hint = suggest(factor, [*_SETTINGS, "parameters.KEY", "env.NAME", *switches(target)])
            raise _Unfit(f"`{target.id}` has no factor `{factor}`", hint)
        return _switched(target, factor, _SWITCHES[_among("state", text.lower(), _SWITCHES)])

    def _with_model(self, part: Target, factor: str, level: JsonValue) -> Target:
        if not (part.model and part.endpoint):
            return part
        if factor == "model" and (found := self._aliases.named(str(level))):
            return replace(part, model=found[0], endpoint=found[1])
        changes: dict[str, Any] = {factor: level}
        if factor == "model":
            name = str(as_text(level))
            changes = {"name": name, "price": part.model.price if name == part.model.name else None}
        elif factor not in _SETTINGS:
            changes = {"parameters": part.model.parameters | {factor.partition(".")[2]: level}}
        try:
            model = ModelSettings.model_validate({**dict(part.model), **changes})
        except ValidationError as error:
            raise _Unfit(f"`{factor}` cannot be `{level}`", error.errors()[0]["msg"]) from None
        return replace(part, model=model, endpoint=endpoint_of(model, part.endpoint.deployments))


def arm_name(levels: Levels) -> str:
    return ", ".join(f"{factor}={as_text(level)}" for factor, level in levels.items()) or "control"


def switches(target: Target) -> dict[str, bool]:
    """The surfaces that can be switched off, and whether each is on."""
    found: dict[str, bool] = {}
    for part in target.parts:
        within = "" if part is target else f"{part.id}/"
        found |= {f"prompt:{within}{name}": True for name in part.prompts}
        found |= {f"{c.kind}:{within}{c.name}": c.enabled for c in part.capabilities}
    return found


def _switched(target: Target, surface: str, is_on: bool) -> Target:
    owner, kind, name = target.owner_of(surface)

    def switch(part: Target) -> Target:
        if part.id != owner:
            return part
        if kind == "prompt":
            # Empty and not absent, since code that looks it up should not crash for that.
            blank = Prompt("{input}" if name == "user" else "", None)
            return part if is_on else replace(part, prompts={**part.prompts, name: blank})
        each = (
            replace(c, enabled=is_on) if (c.kind, c.name) == (kind, name) else c
            for c in part.capabilities
        )
        return replace(part, capabilities=tuple(each))

    return target.with_parts(switch)


def _among(noun: str, name: str, choices: Any) -> str:
    if name not in choices:
        raise _Unfit(f"there is no {noun} `{name}`", suggest(name, choices))
    return name


def resolve_experiment(
    manifest: ExperimentManifest,
    place: Place,
    paths: Paths,
    known: tuple[Mapping[str, Target], Mapping[str, Eval], Aliases],
) -> Experiment | None:
    (targets, evals, aliases), problems = known, paths.problems
    for key, choices in (("target", targets), ("eval", evals)):
        if (name := getattr(manifest, key)) not in choices:
            message = f"there is no {key} `{name}`"
            problems.error(Code.DANGLING_REFERENCE, place / key, message, suggest(name, choices))
    if manifest.target not in targets or manifest.eval not in evals:
        return None
    target, eval = targets[manifest.target], evals[manifest.eval]
    if manifest.split not in eval.splits:
        message, hint = (
            f"there is no split `{manifest.split}`",
            suggest(manifest.split, eval.splits),
        )
        problems.error(Code.DANGLING_REFERENCE, place / "split", message, hint)
    surfaces = _surfaces(manifest, target, place, paths)
    experiment = Experiment(manifest, target, eval, surfaces, targets, aliases)
    _check_design(experiment, place, paths)
    for factor, levels in manifest.vary.items():
        for index, level in enumerate(levels):
            try:
                for id in manifest.vary.get("target", [manifest.target]):
                    experiment.arm({"target": id, factor: level})
                if level in levels[:index]:
                    raise _Unfit(f"the level `{level}` of `{factor}` is given twice", "keep one")
            except _Unfit as unfit:
                at = place / "vary" / factor / index
                problems.error(Code.BAD_VALUE, at, unfit.message, unfit.hint)
                break
    return experiment


def _surfaces(
    manifest: ExperimentManifest, target: Target, place: Place, paths: Paths
) -> tuple[str, ...]:
    on = [name for name, is_on in switches(target).items() if is_on]
    chosen = [] if manifest.surfaces else on
    for index, written in enumerate(manifest.surfaces):
        found = [s for s in on if written.removesuffix("s") == s.partition(":")[0] or written == s]
        chosen += found
        if not found:
            near = closest(written, on) or next((s for s in on if s.endswith(f":{written}")), None)
            hint = f"did you mean `{near}`?" if near else suggest(written, on)
            message = f"`{target.id}` has no surface `{written}` that is switched on"
            paths.problems.error(Code.DANGLING_REFERENCE, place / "surfaces" / index, message, hint)
    return tuple(dict.fromkeys(chosen))


def _check_design(experiment: Experiment, place: Place, paths: Paths) -> None:
    manifest, problems = experiment.manifest, paths.problems
    design, sizes = manifest.design, [len(levels) for levels in manifest.vary.values()]
    unused = {"surfaces": design != "ablate", "budget": design != "optimize"}
    unused |= {"vary": design == "ablate", "trials": design == "optimize"}
    for key in (key for key in unused if unused[key] and getattr(manifest, key)):
        message = f"the design `{design}` does not use `{key}`"
        problems.error(Code.UNUSED_KEY, (place / key).key_location, message, "remove it")

    like = "vary a factor, such as `temperature` over 0 and 0.7"
    has_options = experiment.surfaces or experiment.target.prompt_variants
    most = _MOST_ARMS.get(design, _MOST_ARMS_OTHERWISE)
    if design == "matrix" and prod(sizes) < 2:
        problems.error(Code.MISSING_KEY, place, "a matrix needs at least two arms", like)
    elif design == "factorial" and (len(sizes) < 2 or min(sizes) < 2):
        message = "a factorial needs two or more factors, each with two or more levels"
        problems.error(Code.MISSING_KEY, place / "vary", message, like)
    elif design == "optimize" and not (sizes or has_options):
        problems.error(Code.MISSING_KEY, place, "there is nothing to search among", like)
    elif design == "ablate" and not (experiment.surfaces or manifest.surfaces):
        message = f"`{manifest.target}` has no surface to switch off"
        hint = "declare its `prompts`, `tools`, `skills`, `plugins` or `mcps`"
        problems.error(Code.MISSING_KEY, place / "target", message, hint)
    elif prod(sizes) > most:
        message = f"{prod(sizes):,} arms are over the limit of {most:,}"
        problems.error(Code.OVER_LIMIT, place / "vary", message, "use fewer levels")
