"""Resolve a Gate manifest."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from gatewright.compiler.evals import check_tags
from gatewright.compiler.load import Declared, Manifests
from gatewright.compiler.plan import Eval, Gate, Target
from gatewright.compiler.problems import Place, Problems
from gatewright.spec.diagnostics import Code, suggest
from gatewright.spec.gate import GateManifest

_STATISTICAL_KEYS = {
    "baseline_trials",
    "drop_to_catch",
    "false_alarm_rate",
    "max_trials",
    "on_inconclusive",
}


def resolve_gate(
    declared: Declared[GateManifest],
    root: Path,
    targets: Mapping[str, Target],
    evals: Mapping[str, Eval | None],
    manifests: Manifests,
) -> Gate | None:
    rules, place, problems = declared.manifest, declared.place, declared.paths.problems
    _check_trials(rules, place, problems)

    def refers(noun: str, name: str, known: Collection[str], at: Place) -> bool:
        if name not in known and name not in manifests.broken_ids:
            message = f"there is no {noun} `{name}`"
            problems.error(Code.DANGLING_REFERENCE, at, message, suggest(name, known))
        return name in known and not problems.is_explained(at)

    target, eval = None, None
    if refers("target", rules.target, targets, place / "target"):
        target, variant = targets[rules.target], rules.prompt_variant
        at = place / "prompt_variant"
        if variant is not None and refers("prompt variant", variant, target.prompt_variants, at):
            target = target.with_prompt_variant(variant)
    if refers("eval", rules.eval, evals, place / "eval") and (eval := evals[rules.eval]):
        check_tags(eval.cases, rules.must_pass_tags, place / "must_pass_tags", problems)
    return (
        Gate(rules, target, eval, root / "baselines" / f"{rules.id}.json")
        if target and eval
        else None
    )


def _check_trials(rules: GateManifest, place: Place, problems: Problems) -> None:
    """No rule may need more trials of a case than the gate will run."""
    needs = {place / "min_stability_runs": rules.min_stability_runs}
    if rules.max_average_score_stddev is not None:
        needs[place / "max_average_score_stddev"] = 2
    for key in ("min_pass_at_k", "min_pass_hat_k"):
        for k in getattr(rules, key):
            if re.fullmatch("[1-9][0-9]{0,8}", k):
                needs[place / key / k] = int(k)
            else:
                where, hint = (place / key / k).key_location, "map each k to a share: `{3: 0.9}`"
                problems.error(Code.BAD_VALUE, where, f"`{k}` is not a number of trials", hint)

    most, hint = rules.max_trials, "raise `max_trials`"
    if rules.deterministic:
        most, hint = 1, "remove it, or remove `deterministic`"
        for key in _STATISTICAL_KEYS & rules.model_fields_set:
            message = f"a deterministic gate does not use `{key}`"
            problems.warning(Code.UNUSED_KEY, (place / key).key_location, message, hint)
    for at, trials in needs.items():
        if trials > most:
            message = f"this needs {trials} trials of a case, and the gate runs at most {most}"
            problems.error(Code.BAD_VALUE, at.key_location, message, hint)
