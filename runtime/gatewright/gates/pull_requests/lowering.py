"""The ways in which a change asks for less than, or for something other than, its base commit."""

from collections.abc import Iterator, Mapping
from typing import Any, get_args

from gatewright.compiler.plan import Eval, Gate
from gatewright.gates.bars import NOT_RULES, Bar, judge_stored
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.comparing.comparison import Comparison, Drift
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.pull_requests.watch import covers, matching
from gatewright.gates.rules.prefix import overgrowth
from gatewright.runtime.scoring.score import scorer_fingerprints
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import listed
from gatewright.spec.gate import GateManifest, Mode, Trigger

_STRICTER_WHEN_HIGHER = {"false_alarm_rate", "max_trials", "baseline_trials"}
_STRICTER_WHEN_LOWER = {"tolerance", "drop_to_catch"}
_SWAPS = ("target", "eval", "prompt_variant", "deterministic", "attachment")


def lowering(gate: Gate, base: BaseCommit, held: Bar, own: Bar) -> list[str]:
    rules = held.rules
    if own.baseline:
        rules = held.allowance(own.baseline).refitted(own.baseline, own.rules)
    ways = [*loosened(rules, own.rules)]
    if gate.id in base.unreadable:
        ways = ["the base commit's rules for it cannot be read"]
    if held.baseline and own.baseline and held.baseline != own.baseline:
        ways += _in_baseline(held, held.baseline, own.baseline)
    if any(matching(gate.eval.sources | gate.sources, base.changes)):
        if earlier := base.gate(gate.id):
            ways += _in_eval(earlier.eval, gate.eval)
        elif held.baseline:
            ways += unrecorded(held.baseline, gate.eval)
    return list(dict.fromkeys(ways))


def unrecorded(baseline: Baseline, eval: Eval) -> Iterator[str]:
    """Cases and scorers that the baseline has, and the eval has lost or edited since."""
    recorded = {id: case.fingerprint for id, case in baseline.cases.items()}
    scorers = Drift.between(baseline.scorers, scorer_fingerprints(eval))
    return _losses(Drift.between(recorded, _cases(eval)), scorers)


def loosened(held: GateManifest, own: GateManifest) -> Iterator[str]:
    # These only limit what the base commit did not do at all.
    moot = {"watch": "pull_request" not in held.triggers, "fallback": held.mode != "live"}
    for key, old in held:
        new = getattr(own, key)
        if old != new and not (key in NOT_RULES or moot.get(key) or _is_stricter(key, old, new)):
            verb = "swaps" if key in _SWAPS else "narrows" if key == "watch" else "loosens"
            yield f"it {verb} `{key}` from {_shown(key, old)} to {_shown(key, new)}"


def _in_baseline(bar: Bar, held: Baseline, own: Baseline) -> Iterator[str]:
    rules = bar.rules
    comparison = Comparison(held, own)
    yield from _losses(comparison.cases, comparison.scorers)
    if held.prefix and own.prefix and held.prefix.method != own.prefix.method:
        yield "its baseline counts the prefix by another method"
    elif held.prefix and own.prefix and (excess := overgrowth(rules, held.prefix, own.prefix)):
        yield f"in its baseline, {excess}"
    if "stub" in (held.source, own.source) and held.source != own.source:
        yield from ["its baseline is of the stub model"] * (own.source == "stub")
        return
    if own.metering < held.metering:
        yield "its baseline is counted as release 0.1.0 did"
    findings = judge_stored(rules, held, own, bar.base_surfaces).findings
    if failure := next((each for each in findings if each.verdict == "fail"), None):
        # Once this is accepted, the other figures are against the new baseline.
        scores = " → ".join(f"{each.summary.score or 0:.3f}" for each in (held, own))
        told = "; ".join([f"score {scores}", *comparison.surfaces.describe("surface")])
        yield f"in its baseline, {failure.message} ({told})"
    if rules.deterministic:
        return
    pairs = comparison.pairs.values()
    if any(now.trials < min(was.trials, rules.baseline_trials) for was, now in pairs):
        yield "its baseline has fewer trials"
    # Pass rates would still show a fall, except in the partial credit of cases that fail.
    graded = [now for was, now in pairs if was.score > was.pass_rate]
    if added := [
        name for name in comparison.scorers.added if any(name in c.metrics for c in graded)
    ]:
        yield f"{listed(added)} is added to scores that are compared with the old ones"


def _in_eval(earlier: Eval, eval: Eval) -> Iterator[str]:
    scorers = Drift.between(scorer_fingerprints(earlier), scorer_fingerprints(eval))
    yield from _losses(Drift.between(_cases(earlier), _cases(eval)), scorers)
    if earlier.is_generated and not eval.is_generated:
        yield "its eval no longer needs approval"
    if fewer := [c.id for c in eval.cases if c.min_trials < earlier.by_id.get(c.id, c).min_trials]:
        yield f"it lowers `min_trials` of {listed(fewer)}"


def _cases(eval: Eval) -> Mapping[str, str]:
    return {case.id: case.fingerprint for case in eval.cases}


def _losses(cases: Drift, scorers: Drift) -> Iterator[str]:
    """Adding to an eval lowers nothing."""
    for noun, drift in (("case", cases), ("scorer", scorers)):
        yield from drift.model_copy(update={"added": []}).describe(noun)


def _is_stricter(key: str, old: Any, new: Any) -> bool:
    if key == "trigger":
        was, now = ({get_args(Trigger).index(each) for each in as_list(t)} for t in (old, new))
        # Any gate can be started by hand.
        return max(now) > max(was) or was - {0} <= now
    if key == "attachment":
        return old is None
    if key == "mode":
        return bool(stronger_mode(old, new) == new)
    if key == "watch":
        return not new or (bool(old) and all(covers(new, pattern) for pattern in old))
    if isinstance(old, list):
        return set(old) <= set(new)
    if isinstance(old, dict):
        return all(
            k in new and (new[k] == v or _is_stricter(key, v, new[k])) for k, v in old.items()
        )
    if key.startswith(("min_", "require_")) or key in _STRICTER_WHEN_HIGHER:
        return old is None or (new is not None and new > old)
    if key.startswith("max_") or key in _STRICTER_WHEN_LOWER:
        return old is None or (new is not None and new < old)
    return (key, new) in (("on_inconclusive", "fail"), ("fallback", None))


def stronger_mode(*modes: Mode) -> Mode:
    return max(modes, key=get_args(Mode).index)


def _shown(key: str, value: object) -> str:
    if value in (None, [], {}):
        return "every file" if key == "watch" else "none"
    if isinstance(value, dict):
        return listed(f"{k}: {floor}" for k, floor in value.items())
    if isinstance(value, bool | int | float):
        return str(value).lower()
    return listed(map(str, as_list(value)))
