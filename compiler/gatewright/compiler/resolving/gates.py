"""Resolve a Gate manifest."""

import glob
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.loading.load import Declared, Manifests
from gatewright.compiler.plan import Eval, Gate, Target
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.paths import BASELINES, any_depth
from gatewright.compiler.resolving.evals import check_tags
from gatewright.compiler.resolving.tool_names import check_declared_names
from gatewright.spec.diagnostics import Code, counted, suggest
from gatewright.spec.gate import GateManifest
from gatewright.spec.trajectories import TrajectoryWeights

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
    rules, place, problems = gate_rules(declared, root), declared.place, declared.paths.problems
    _check_watch(declared)
    _check_tier(rules, place, problems)
    _check_trials(rules, place, problems)
    _check_audit(rules, place, problems)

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
        _check_prefix(rules, target, place, problems)
        if rules.attachment:
            attached = [each.name for each in target.attachments]
            refers("attachment", rules.attachment, attached, place / "attachment")
    if refers("eval", rules.eval, evals, place / "eval") and (eval := evals[rules.eval]):
        check_tags(eval.cases, rules.must_pass_tags, place / "must_pass_tags", problems)
        _check_metrics(rules, eval, place, problems)
        if rules.shards > len(eval.cases):
            message = f"{rules.shards} shards are too many for {counted(len(eval.cases), 'case')}"
            problems.error(Code.BAD_VALUE, place / "shards", message, "use fewer")
    if not (target and eval):
        return None
    check_declared_names(target, eval.cases, problems)
    sources = frozenset(declared.paths.named)
    return Gate(rules, target, eval, baseline_file(root, rules.id), sources, place)


def baseline_file(root: Path, gate: str) -> Path:
    return root / BASELINES / f"{gate}.json"


def gate_rules(declared: Declared[GateManifest], root: Path) -> GateManifest:
    """With `watch` relative to `root`, so that it means the same wherever the manifest moves."""
    if not declared.manifest.watch:
        return declared.manifest
    folder = declared.paths.folder
    watch = {
        Path(os.path.relpath(folder / pattern.replace("\\", "/"), root)).as_posix()
        for pattern in declared.manifest.watch
    }
    return declared.manifest.model_copy(update={"watch": sorted(watch)})


def _check_watch(declared: Declared[GateManifest]) -> None:
    """A pattern that is misspelt would skip the gate for good."""
    paths = replace(declared.paths, named=set())
    for index, pattern in enumerate(declared.manifest.watch):
        at = declared.place / "watch" / index
        if (path := paths.inside(pattern, at)) is None or os.path.lexists(path):
            continue
        wanted = any_depth(pattern.replace("\\", "/"))
        found = glob.iglob(wanted, root_dir=paths.folder, recursive=True, include_hidden=True)
        # For `a/**` it gives `a/`, whether or not there is one.
        if not any(os.path.lexists(paths.folder / name) for name in found):
            hint = "paths are relative to the file that names them"
            if pattern.startswith("!") or "{" in pattern:
                hint = "list each path to watch; `!` and `{a,b}` have no meaning here"
            paths.problems.error(Code.MISSING_FILE, at, f"`{pattern}` matches no file", hint)


def _check_metrics(rules: GateManifest, eval: Eval, place: Place, problems: Problems) -> None:
    """Which parts a metric has is known only once it is scored."""
    for key in ("min_metrics", "max_metric_drops"):
        for name in getattr(rules, key):
            if name.partition(".")[0] not in eval.scoring:
                at, message = (place / key / name).key_location, f"the eval has no metric `{name}`"
                hint = suggest(name, eval.scoring)
                if name in TrajectoryWeights.model_fields:
                    hint = f"did you mean `trajectory.{name}`?"
                problems.error(Code.DANGLING_REFERENCE, at, message, hint)


def _check_prefix(rules: GateManifest, target: Target, place: Place, problems: Problems) -> None:
    for key in ("max_prefix_tokens", "max_prefix_growth"):
        if getattr(rules, key) is not None and not target.prefix:
            message = f"`{target.id}` declares no prompt or skill, so it has no prefix to count"
            hint = "give it a `definition`, `prompts` or `skills`, or remove the rule"
            problems.error(Code.MISSING_KEY, (place / key).key_location, message, hint)


def _check_tier(rules: GateManifest, place: Place, problems: Problems) -> None:
    is_live, is_on_changes = rules.mode == "live", "pull_request" in rules.triggers
    for key, applies, needs in (
        ("fallback", is_live, "`mode: live`"),
        ("control", is_live, "`mode: live`"),
        ("watch", is_on_changes, "the trigger `pull_request`"),
    ):
        if getattr(rules, key) and not applies:
            at, message = (place / key).key_location, f"`{key}` does nothing without {needs}"
            problems.warning(Code.UNUSED_KEY, at, message, "remove it")


def _check_audit(rules: GateManifest, place: Place, problems: Problems) -> None:
    is_named = rules.attachment or problems.is_explained(place / "attachment")
    if rules.max_overhead is not None and not is_named:
        at, hint = (place / "max_overhead").key_location, "name the tool under test in `attachment`"
        problems.error(Code.MISSING_KEY, at, "`max_overhead` has no attachment to limit", hint)
    if rules.attachment and rules.shards > 1:
        message = "runs with and without an attachment must share a machine"
        problems.error(Code.BAD_VALUE, place / "shards", message, "remove `shards`")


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
