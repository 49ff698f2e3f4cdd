"""The checks on a gate's rules that its schema cannot make."""

import glob
import os
import re
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.plan import Eval, Target
from gatewright.compiler.plan.services import describe_outside, outside_service
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.paths import any_depth_glob
from gatewright.compiler.resolving.splits import check_tags
from gatewright.spec.diagnostics import Code, counted, listed, suggest
from gatewright.spec.gate import GateManifest
from gatewright.spec.trajectories import TrajectoryWeights

_STATISTICAL_KEYS = {
    "baseline_trials",
    "drop_to_catch",
    "false_alarm_rate",
    "max_trials",
    "on_inconclusive",
}
_TRIAL_COUNT = "[1-9][0-9]{0,8}"
_TRIALS_FOR_A_DEVIATION = 2


def check_rules(rules: GateManifest, place: Place, problems: Problems) -> None:
    """Report the keys of a gate that contradict each other, or that do nothing."""
    _warn_of_idle_keys(rules, place, problems)
    _check_trials(rules, place, problems)
    _check_attachment(rules, place, problems)


def check_rules_fit_target(
    rules: GateManifest, target: Target, place: Place, problems: Problems
) -> None:
    """Report the rules that limit something that the target does not have."""
    service = outside_service(target)
    if service and rules.mode != "live":
        message = f"{describe_outside(service)}, so it cannot {rules.mode} its model calls"
        hint = "remove `mode`, or give it a `start` command so that they pass the gateway"
        problems.error(Code.BAD_VALUE, place / "mode", message, hint)
    if rules.checks_incrementally:
        _warn_of_nothing_to_replay(rules, target, place, problems)
    for key in ("max_prefix_tokens", "max_prefix_growth"):
        if getattr(rules, key) is not None and not target.prefix:
            message = f"`{target.id}` declares no prompt or skill, so it has no prefix to count"
            hint = "give it a `definition`, `prompts` or `skills`, or remove the rule"
            problems.error(Code.MISSING_KEY, (place / key).key_location, message, hint)


def check_rules_fit_eval(rules: GateManifest, eval: Eval, place: Place, problems: Problems) -> None:
    """Report the rules that need tags, metrics or more cases than the eval has."""
    check_tags(eval.cases, rules.must_pass_tags, place / "must_pass_tags", problems)
    for key in ("min_metrics", "max_metric_drops"):
        for name in getattr(rules, key):
            _check_metric(name, eval, place / key / name, problems)
    _check_min_trials(rules, eval, place, problems)
    if rules.shards > len(eval.cases):
        message = f"{rules.shards} shards are too many for {counted(len(eval.cases), 'case')}"
        problems.error(Code.BAD_VALUE, place / "shards", message, "use fewer")


def check_watch(declared: Declared[GateManifest]) -> None:
    """Report each `watch` pattern that matches nothing, as it would skip the gate for good."""
    paths = replace(declared.paths, named=set())
    for index, pattern in enumerate(declared.manifest.watch):
        place = declared.place / "watch" / index
        path = paths.inside(pattern, place)
        if path is None or os.path.lexists(path) or _matches_any_file(pattern, paths.folder):
            continue
        if pattern.startswith("!") or "{" in pattern:
            hint = "list each path to watch; `!` and `{a,b}` have no meaning here"
        else:
            hint = "paths are relative to the file that names them"
        paths.problems.error(Code.MISSING_FILE, place, f"`{pattern}` matches no file", hint)


def _matches_any_file(pattern: str, folder: Path) -> bool:
    pattern = any_depth_glob(pattern.replace("\\", "/"))
    names = glob.iglob(pattern, root_dir=folder, recursive=True, include_hidden=True)
    # For `a/**`, glob gives `a/` whether or not there is such a folder.
    return any(os.path.lexists(folder / name) for name in names)


def _check_min_trials(rules: GateManifest, eval: Eval, place: Place, problems: Problems) -> None:
    """Report a `max_trials` that leaves some cases fewer trials than they ask for."""
    if rules.max_trials is None or rules.deterministic:
        return
    above = [case for case in eval.cases if case.min_trials > rules.max_trials]
    if not above:
        return
    most = max(above, key=lambda case: case.min_trials)
    message = (
        f"`{most.id}` has `min_trials: {most.min_trials}`, and the gate runs at most "
        f"{counted(rules.max_trials, 'trial')} of a case"
    )
    names = listed(case.id for case in above)
    hint = f"raise `max_trials` to {most.min_trials} or remove it, or lower `min_trials` of {names}"
    problems.error(Code.BAD_VALUE, place / "max_trials", message, hint)


def _check_metric(name: str, eval: Eval, place: Place, problems: Problems) -> None:
    # Which parts a metric has is known only once it is scored.
    metric = name.partition(".")[0]
    if metric in eval.scoring:
        return
    if name in TrajectoryWeights.model_fields:
        hint = f"did you mean `trajectory.{name}`?"
    else:
        hint = suggest(name, eval.scoring)
    message = f"the eval has no metric `{name}`"
    problems.error(Code.DANGLING_REFERENCE, place.key_location, message, hint)


def _warn_of_idle_keys(rules: GateManifest, place: Place, problems: Problems) -> None:
    """Warn of the keys that do nothing in the gate's mode, or with its triggers."""
    missing_by_key = {}
    if rules.mode != "live":
        missing_by_key["fallback"] = "`mode: live`"
        missing_by_key["incremental"] = "`mode: live`"
        missing_by_key["control"] = "`mode: live`"
    if "pull_request" not in rules.triggers:
        missing_by_key["watch"] = "the trigger `pull_request`"
    for key, missing in missing_by_key.items():
        if getattr(rules, key):
            message = f"`{key}` does nothing without {missing}"
            problems.warning(Code.UNUSED_KEY, (place / key).key_location, message, "remove it")


def _warn_of_nothing_to_replay(
    rules: GateManifest, target: Target, place: Place, problems: Problems
) -> None:
    """Warn of `incremental` where the manifests show that every check runs as usual."""
    service = outside_service(target)
    if service:
        reason = f"{describe_outside(service)}, so its model calls cannot be replayed"
        hint = "remove it, or give the service a `start` command so that they pass the gateway"
    elif target.traces:
        reason = f"`{target.id}` has only recorded traces, and calls no model"
        hint = "remove it"
    elif rules.limits_latency:
        reason = "the gate limits latency, which only live calls show"
        hint = "remove it, or move that limit to a scheduled gate"
    else:
        return
    message = f"`incremental` does nothing: {reason}"
    problems.warning(Code.UNUSED_KEY, (place / "incremental").key_location, message, hint)


def _check_attachment(rules: GateManifest, place: Place, problems: Problems) -> None:
    is_named = rules.attachment or problems.is_explained(place / "attachment")
    if rules.max_overhead is not None and not is_named:
        key = (place / "max_overhead").key_location
        hint = "name the tool under test in `attachment`"
        problems.error(Code.MISSING_KEY, key, "`max_overhead` has no attachment to limit", hint)
    if rules.attachment and rules.shards > 1:
        message = "runs with and without an attachment must share a machine"
        problems.error(Code.BAD_VALUE, place / "shards", message, "remove `shards`")


def _check_trials(rules: GateManifest, place: Place, problems: Problems) -> None:
    """Report each rule that needs more trials of a case than the gate will run."""
    needed_trials = _trials_needed_by_rule(rules, place, problems)
    if rules.deterministic:
        max_trials = 1
        hint = "remove it, or remove `deterministic`"
        for key in _STATISTICAL_KEYS & rules.model_fields_set:
            message = f"a deterministic gate does not use `{key}`"
            problems.warning(Code.UNUSED_KEY, (place / key).key_location, message, hint)
    else:
        max_trials = rules.most_trials
        hint = "raise `max_trials`" if rules.max_trials else "ask for fewer"
    for rule_place, trials in needed_trials.items():
        if trials > max_trials:
            message = (
                f"this needs {trials} trials of a case, and the gate runs at most {max_trials}"
            )
            problems.error(Code.BAD_VALUE, rule_place.key_location, message, hint)


def _trials_needed_by_rule(
    rules: GateManifest, place: Place, problems: Problems
) -> dict[Place, int]:
    needed = {place / "min_stability_runs": rules.min_stability_runs}
    if rules.max_average_score_stddev is not None:
        needed[place / "max_average_score_stddev"] = _TRIALS_FOR_A_DEVIATION
    for key in ("min_pass_at_k", "min_pass_hat_k"):
        for k in getattr(rules, key):
            k_place = place / key / k
            if re.fullmatch(_TRIAL_COUNT, k):
                needed[k_place] = int(k)
            else:
                message = f"`{k}` is not a number of trials"
                hint = "map each k to a share: `{3: 0.9}`"
                problems.error(Code.BAD_VALUE, k_place.key_location, message, hint)
    return needed
