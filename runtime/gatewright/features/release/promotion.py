"""Make a stored run the baseline, unless something speaks against it."""

from collections.abc import Iterator
from dataclasses import replace

from gatewright.compiler.plan import Gate
from gatewright.compiler.repository.files import require_inside
from gatewright.features.health.readiness import concerns
from gatewright.gates.approval import why_unapproved
from gatewright.gates.baselines.baseline import Baseline, read_replaceable_baseline
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.comparing.staleness import Fingerprints, staleness
from gatewright.gates.refreshing.diff import BaselineDiff
from gatewright.gates.refreshing.measuring import build_baseline
from gatewright.gates.refreshing.refresh import replace_baseline
from gatewright.gates.stored.judged import read_judged
from gatewright.gates.stored.rejudging import judge_today
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.gates.verdict import Finding, finding
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.runs import Run
from gatewright.spec.diagnostics import listed

# Replacing the baseline is the cure for these.
_OF_THE_OLD_BASELINE = ("require_clean_benchmark", "baseline", "acceptance")


class Promotion(Record):
    run: str
    gate: str
    promoted: bool
    refusals: list[Finding]
    baseline: BaselineDiff | None = None


def promote(examined: StoredRun, gate: Gate) -> Promotion:
    plan, run, old = examined.plan, examined.run, read_replaceable_baseline(gate.baseline_file)
    refusals, outcome = [*_unfit(examined, gate)], None
    if not any(each.rule in ("smoke", "stale") for each in refusals):
        outcome, judged = judge_today(plan, gate, examined.folder, run)
        found = [*judged.result.findings]
        # The gate may have seen more, from its reruns or from the files.
        if (earlier := read_judged(examined.folder)) and earlier.own == judged.own:
            found = [*earlier.result.findings, *found]
        grave = (each for each in found if each.verdict in ("fail", "unknown"))
        refusals += {e.rule: e for e in grave if e.rule not in _OF_THE_OLD_BASELINE}.values()
        refusals += _hidden_by_edits(gate, old, run)
        if reason := outcome.why_unknown():
            refusals = [each for each in refusals if each.rule != "min_coverage"]
            refusals.append(finding("min_coverage", "unknown", reason))
    if refusals or outcome is None:
        return Promotion(run=run.id, gate=gate.id, promoted=False, refusals=refusals)

    require_inside(gate.baseline_file, plan.repository)
    # A gate reruns the cases that fail, which would bias a baseline.
    outcome = replace(outcome, run=outcome.run.without_reruns())
    new = build_baseline(plan, gate, outcome.run, outcome.run.cases)
    diff = replace_baseline(plan, gate, old, new, outcome).model_copy(update={"trials": 0})
    lacking = gate.rules.baseline_trials - min(case.trials for case in new.cases.values())
    if lacking > 0 and not gate.rules.deterministic:
        more = f"`gatewright baseline update {gate.id} --add-trials {lacking}`"
        diff = diff.model_copy(update={"warning": f"it has too few trials; add more with {more}"})
    return Promotion(run=run.id, gate=gate.id, promoted=True, refusals=[], baseline=diff)


def _hidden_by_edits(gate: Gate, old: Baseline | None, run: Run) -> Iterator[Finding]:
    """An edited case is compared with nothing, so it could hide what the target lost."""
    if old is None or old.surfaces == run.surfaces:
        return
    edited = Comparison(old, run).cases.edited
    if lost := [id for id in edited if run.cases[id].pass_rate < old.cases[id].pass_rate / 2]:
        message = f"{listed(lost)} were edited along with the target, and now fail"
        cure = f"if that is intended, run `gatewright baseline update {gate.id}`"
        yield finding("edited-cases", "fail", f"{message}; {cure}")


def _unfit(examined: StoredRun, gate: Gate) -> Iterator[Finding]:
    plan, run = examined.plan, examined.run
    if run.smoke or run.shard:
        yield finding("smoke", "fail", "it is a smoke run, and a baseline needs the full split")
    elif changed := staleness(run, Fingerprints.of_files(plan, gate)).changes:
        yield finding("stale", "fail", f"it is not of the present files: {'; '.join(changed)}")
    if (run.source == "stub") != (gate.rules.mode == "stub") and run.behaviour.model_calls:
        yield finding(
            "mode", "fail", f"it is {run.source}, and the gate's mode is {gate.rules.mode}"
        )
    if draft := why_unapproved(plan, gate.eval, gate.rules.require_approval):
        yield finding("require_approval", "fail", draft)
    for each in concerns(plan, [gate], examined.runs_dir):
        if each.severity == "critical" and each.code != "draft":
            where = f"{plan.name(at.file)}:{at.line}: " if (at := each.location) else ""
            yield finding(each.code, "fail", f"a critical finding: {where}{each.message}")
