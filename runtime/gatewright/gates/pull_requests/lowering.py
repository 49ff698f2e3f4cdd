"""The ways in which a change asks for less than its base commit, and their acceptance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import sqrt

from gatewright.compiler.plan import Eval, Gate
from gatewright.gates.bars import Bar, accept_command
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.comparing.staleness import Fingerprints, staleness
from gatewright.gates.evaluation.evaluate import evaluate
from gatewright.gates.evaluation.measurement import Measurement
from gatewright.gates.old_baselines.allowance import Allowance
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.pull_requests.costs import hidden_by_prices, understated_cost
from gatewright.gates.pull_requests.held_bar import keeps_bar
from gatewright.gates.pull_requests.scorer_files import has_changed_scorer_files, scorer_file_edits
from gatewright.gates.pull_requests.strictness import loosened_keys, loosened_rules
from gatewright.gates.pull_requests.target_edits import target_edits
from gatewright.gates.pull_requests.timeouts import hidden_by_timeout
from gatewright.gates.pull_requests.watch import matching_paths
from gatewright.gates.rules.baseline_size import first_baseline_trials, wanted_trials_of
from gatewright.gates.rules.prefix import excess_growth
from gatewright.gates.verdict import Finding, finding
from gatewright.runtime.records.arithmetic import EPSILON, mean
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.outcome import Outcome
from gatewright.spec.diagnostics import listed
from gatewright.spec.gate import GateManifest

# Stored amounts are rounded, and so may exceed an exact bound by this factor.
_ROUNDING_FACTOR = 1.01
# A budget does not always end at the same trial, so this share of the trials is enough.
_ENOUGH_SHARE = 2 / 3


@dataclass(frozen=True)
class Lowering:
    """How a change lowers the base commit's bar, and whether that is accepted."""

    ways: list[str] = field(default_factory=list)
    # The reason that the change gives, if its acceptance holds.
    accepted: str | None = None
    findings: list[Finding] = field(default_factory=list)


def review_lowering(gate: Gate, base: BaseCommit, base_bar: Bar, own_bar: Bar) -> Lowering:
    """Return how the change lowers the bar, with a finding that blocks unless that is accepted."""
    ways = ways_lowered(gate, base, base_bar, own_bar)
    reason = own_bar.acceptance_reason(base_bar)
    problem = base.baseline_problem(gate.id)
    if not (ways or problem):
        return Lowering(accepted=reason)
    baseline = own_bar.baseline
    if reason and baseline and not _has_moved_on(baseline, gate, base, base_bar):
        return Lowering(ways, accepted=reason)

    findings = []
    if ways:
        can_keep_trials = _can_keep_trials(gate, base, baseline)
        findings.append(unaccepted_lowering(gate.id, ways, base, can_keep_trials=can_keep_trials))
    if problem:
        findings.append(_unreadable_baseline(problem, base_bar))
    acceptance = baseline.acceptance if baseline else None
    inherited_acceptance = base_bar.baseline.acceptance if base_bar.baseline else None
    if acceptance and acceptance != inherited_acceptance:
        note = "its acceptance is void: the base commit or this change has moved on since"
        findings.append(finding("acceptance", "pass", note))
    return Lowering(ways, findings=findings)


def review_run(
    gate: Gate, base: BaseCommit, base_bar: Bar, outcome: Outcome, known_ways: Sequence[str]
) -> list[Finding]:
    """Return a failure if the trials show a way of lowering the bar that the files did not."""
    ways = list(understated_cost(base_bar, outcome.run))
    if not scorer_file_edits(gate, base, base_bar.baseline, None):
        ways += scorer_file_edits(gate, base, base_bar.baseline, outcome.run)
    old_target = base.target(base_bar.rules.target)
    if old_target:
        ways += hidden_by_prices(base_bar, old_target, gate.target, outcome.run)
        ways += hidden_by_timeout(base_bar, old_target, gate.target, outcome)
    ways = [way for way in ways if way not in known_ways]
    return [unaccepted_lowering(gate.id, ways, base)] if ways else []


def ways_lowered(gate: Gate, base: BaseCommit, base_bar: Bar, own_bar: Bar) -> list[str]:
    """Return a phrase for each way in which the rules, target, baseline or eval ask for less."""
    ways = _in_rules(gate, base, base_bar, own_bar)
    ways += [edit.phrase for edit in target_edits(gate, base, base_bar)]
    ways += scorer_file_edits(gate, base, base_bar.baseline, own_bar.baseline)
    if base_bar.baseline and own_bar.baseline and base_bar.baseline != own_bar.baseline:
        ways += _in_baseline(gate, base_bar, base_bar.baseline, own_bar.baseline)
    if any(matching_paths(gate.eval.sources | gate.sources | base.manifest_names, base.changes)):
        base_gate = base.gate(gate.id)
        if base_gate:
            ways += _in_eval(base_gate.eval, gate.eval)
        elif base_bar.baseline:
            # The base commit's cases cannot be read, but its baseline says what they were.
            ways += _lost_since(base_bar.baseline, gate.eval)
    return list(dict.fromkeys(ways))


def _can_keep_trials(gate: Gate, base: BaseCommit, baseline: Baseline | None) -> bool:
    """Return whether `--new-cases` would do. It needs the same scorers, and records no old case."""
    if baseline is None or scorer_file_edits(gate, base, baseline, None):
        return False
    base_rules = base.rules.get(gate.id)
    if gate.rules.incremental and not (base_rules and base_rules.incremental):
        return False
    return not staleness(baseline, Fingerprints.of_eval(gate.eval)).scorers.edited


def unaccepted_lowering(
    gate_id: str, ways: Sequence[str], base: BaseCommit, *, can_keep_trials: bool = False
) -> Finding:
    """Return the failure for a lower bar, with the command that accepts it."""
    command = accept_command(gate_id, base.short_commit)
    remedy = f"if that is intended, run `{command}`"
    if can_keep_trials:
        remedy += "; if the target is unchanged, --new-cases keeps the trials it has"
    message = f"this change lowers the base commit's bar: {'; '.join(ways)}; {remedy}"
    return finding("acceptance", "fail", message)


def _unreadable_baseline(problem: str, base_bar: Bar) -> Finding:
    message = (
        f"the base commit's baseline cannot be read ({problem}), and this change's own does not "
        "take its place; fetch it or set up its git filter here, or if it is damaged, run "
        f"`{base_bar.accept_command}`"
    )
    return finding("baseline", "unknown", message)


def _has_moved_on(baseline: Baseline, gate: Gate, base: BaseCommit, base_bar: Bar) -> bool:
    """Return whether the change lowered the bar further after the baseline was accepted."""
    if _lost_since(baseline, gate.eval) or has_changed_scorer_files(base, baseline):
        return True
    loosened = baseline.acceptance.loosened if baseline.acceptance else None
    # A fingerprint does not show a key that is set to its default of release 0.1.0.
    if loosened is not None and not set(loosened_keys(base_bar.rules, gate.rules)) <= set(loosened):
        return True
    if baseline.acceptance is None or baseline.is_from_0_1:
        # Release 0.1.0 did not record which edits of the target an acceptance was for.
        return False
    covered = baseline.acceptance.target_edits
    return any(edit.fingerprint not in covered for edit in target_edits(gate, base, base_bar))


def _lost_since(baseline: Baseline, eval: Eval) -> list[str]:
    """Return the cases and scorers that the baseline has, and the eval has lost or edited."""
    return staleness(baseline, Fingerprints.of_eval(eval)).losses


def _in_rules(gate: Gate, base: BaseCommit, base_bar: Bar, own_bar: Bar) -> list[str]:
    if gate.id in base.unreadable_gates:
        return ["the base commit's rules for it cannot be read"]
    base_rules = base_bar.rules
    if own_bar.baseline:
        allowance = Allowance.of(base_bar, own_bar.baseline)
        base_rules = allowance.refitted_rules(own_bar.baseline, own_bar.rules)
    return list(loosened_rules(base_rules, own_bar.rules))


def _in_baseline(gate: Gate, base_bar: Bar, old: Baseline, new: Baseline) -> Iterator[str]:
    # Adding to an eval lowers nothing.
    yield from staleness(old, new).losses
    yield from _in_prefix(base_bar.rules, old, new)
    if old.source == "stub" and new.source != "stub":
        if gate.rules.mode != "stub":
            # Real answers are not held to a stub's.
            return
        # The gate is still stubbed, but the agent no longer calls a model.
        new = new.model_copy(update={"source": "stub"})
    if new.source == "stub" and old.source != "stub":
        yield "its baseline is of the stub model"
        return
    if new.metering < old.metering:
        yield "its baseline is counted as release 0.1.0 did"
    worse_results = list(_in_results(base_bar, old, new))
    yield from worse_results or _in_held_results(base_bar, old, new)
    yield from understated_cost(base_bar, new)
    yield from _in_partial_credit(base_bar.rules, Comparison(old, new))
    if base_bar.rules.has_limits and (old.additions or new.cases.keys() - old.cases.keys()):
        # Imported late, since numpy and scipy take longer than many a deterministic gate.
        from gatewright.gates.rules.limits.dilution import forgotten_dilution

        yield from forgotten_dilution(base_bar.rules, old, new)
    if not base_bar.rules.deterministic:
        if _has_too_few_trials(gate, base_bar.rules, old, new):
            yield "its baseline has fewer trials"
        yield from _in_precision(Comparison(old, new))


def _in_prefix(rules: GateManifest, old: Baseline, new: Baseline) -> Iterator[str]:
    held = old.held_prefix
    if held is None:
        return
    if new.prefix is None:
        if rules.max_prefix_growth is not None:
            yield "its baseline no longer counts the prefix"
        return
    if held.method != new.prefix.method:
        yield "its baseline counts the prefix by another method"
        return
    excess = excess_growth(rules, held, new.prefix)
    if excess:
        yield f"in its baseline, {excess}"


def _in_results(base_bar: Bar, old: Baseline, new: Baseline) -> Iterator[str]:
    """Yield why the new baseline is worse, if it would fail the base commit's gate."""
    # No cases are given for `must_pass_tags`, since every run is held to that on its own.
    own_bar = Bar(base_bar.rules, new)
    failures = evaluate([base_bar], Measurement(new), own_bar).failures
    if not failures:
        return
    # Once this is accepted, the report's other figures are against the new baseline.
    held = old.mean_reference.results
    scores = f"score {held.summary.score or 0:.3f} → {new.summary.score or 0:.3f}"
    details = [scores, *Comparison(old, new).surfaces.describe("surface")]
    yield f"in its baseline, {failures[0].message} ({'; '.join(details)})"


def _in_held_results(base_bar: Bar, old: Baseline, new: Baseline) -> Iterator[str]:
    """Yield a phrase if the next change would be held to less than this one is."""
    if keeps_bar(base_bar.rules, old, new):
        return
    if new.acceptance and new.acceptance != old.acceptance:
        yield "its baseline resets the bar to its latest results"
        return
    command = f"gatewright baseline update {new.gate} --new-cases --base {base_bar.base_commit}"
    yield (
        "its baseline does not hold the earlier results that still set the bar "
        f"(`{command}` puts them back, which needs no acceptance)"
    )


def _in_partial_credit(rules: GateManifest, comparison: Comparison) -> Iterator[str]:
    """Yield a phrase if `min_average_score` holds only by the credit that added scorers give."""
    floor = rules.min_average_score
    added = comparison.scorers.added
    pairs = comparison.pairs.values()
    if floor is None or not added or not pairs:
        return
    former_scores = []
    for old, new in pairs:
        former_metrics = [new.metrics.get(name, 0) for name in old.metrics if "." not in name]
        if not former_metrics or new.metrics.keys().isdisjoint(added):
            former_scores.append(new.score)
        elif all(new.metrics.get(name) == value for name, value in old.metrics.items()):
            former_scores.append(old.score)
        else:
            # A baseline keeps no weights, so the former checks count alike.
            former_scores.append(mean(former_metrics))
    if mean(former_scores) < floor - EPSILON <= mean(new.score for _, new in pairs):
        yield f"`min_average_score` holds only with the credit for {listed(added)}"


def _has_too_few_trials(gate: Gate, base_rules: GateManifest, old: Baseline, new: Baseline) -> bool:
    """Return whether a case has lost trials that the new baseline's noise asks for."""
    # A change may let its baseline size itself, but may not fix a smaller size.
    rules = base_rules if gate.rules.baseline_trials else gate.rules
    first = first_baseline_trials(rules)
    wanted = first if gate.target.traces else wanted_trials_of(rules, new.cases.values())
    for before, after in Comparison(old, new).pairs.values():
        enough = max(first, min(before.trials, wanted) * _ENOUGH_SHARE)
        if after.trials < min(before.trials, enough):
            return True
    return False


def _in_precision(comparison: Comparison) -> Iterator[str]:
    """Yield the ways in which a statistical gate would see less with the new baseline."""
    pairs = comparison.pairs.values()
    if any(_has_impossible_spread(new) for _, new in pairs):
        yield "its baseline has an `sd` that no trials can have"
    # Pass rates would still show a fall, except in the partial credit of cases that fail.
    metrics_with_credit: set[str] = set()
    for old, new in pairs:
        if old.score > old.pass_rate:
            metrics_with_credit.update(new.metrics)
    added = [name for name in comparison.scorers.added if name in metrics_with_credit]
    if added:
        yield f"{listed(added)} is added to scores that are compared with the old ones"


def _has_impossible_spread(case: CaseResult) -> bool:
    """Return whether an amount varies more than it would if one trial had spent it all."""
    widest = sqrt(case.answered) * _ROUNDING_FACTOR
    return any((spread.sd or 0) > spread.mean * widest + EPSILON for spread in case.usage.values())


def _in_eval(old: Eval, new: Eval) -> Iterator[str]:
    yield from staleness(Fingerprints.of_eval(old), Fingerprints.of_eval(new)).losses
    if old.is_generated and not new.is_generated:
        yield "its eval no longer needs approval"
    with_fewer_trials = [
        case.id
        for case in new.cases
        if case.id in old.by_id and case.min_trials < old.by_id[case.id].min_trials
    ]
    if with_fewer_trials:
        yield f"it lowers `min_trials` of {listed(with_fewer_trials)}"
