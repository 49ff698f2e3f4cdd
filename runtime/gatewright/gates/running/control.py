"""The advisory control: after a live failure, run the base commit to see what is at fault.

It is for failures that no confirmation can explain: a deterministic gate's, and a crash.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gatewright.compiler.plan import Plan
from gatewright.gates.bars import Bar
from gatewright.gates.cause_result import CheckCause
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.evaluation.evaluate import evaluate
from gatewright.gates.evaluation.measurement import Measurement
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.running.gate_run import GateRun
from gatewright.gates.running.trials import run_trials
from gatewright.gates.verdict import ControlResult, Fault
from gatewright.runtime.dependencies.loaded import changed_between
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.copies import NotBuilt, OtherLocks, RepositoryCopy
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.diagnostics import listed
from gatewright.spec.gate import GateManifest

# The rules that compare the scores of two results, and hold neither to a fixed figure.
_SCORE_RULES = ("tolerance", "drop_to_catch", "max_regressed_cases")


class _ControlConclusion(NamedTuple):
    fault: Fault
    message: str


def run_control(
    plan: Plan,
    gate_id: str,
    base: BaseCommit,
    failed_run: Run,
    cause: CheckCause | None,
    settings: RunSettings,
) -> ControlResult:
    """Run the base commit's own gate as it would be judged today, and say what is at fault."""
    base_gate = base.gate(gate_id)
    baseline = base.baseline(gate_id)
    if not (base.plan and base_gate and baseline):
        message = "the base commit has no such gate and baseline that load, so no control was run"
        return ControlResult(fault="unknown", message=message)

    bar = Bar(base_gate.rules.model_copy(update={"control": False}), baseline)
    settings = replace(settings, merge=(), record=False, executor="local")
    locks = OtherLocks(base.plan, base_gate.target.installs)
    copy = RepositoryCopy(base.plan, locks=locks)
    try:
        control = run_trials(plan, base_gate, [bar], settings, purpose="control", copy=copy)
    except NotBuilt as error:
        return ControlResult(fault="unknown", message=f"the control cannot tell: {error}")
    conclusion = _conclude(bar, control, failed_run, _merged_edits(baseline, control, cause))
    outcome = control.outcome
    return ControlResult(
        fault=conclusion.fault,
        message=conclusion.message + _environment_note(plan, locks),
        trials=outcome.trials_spent,
        summary=outcome.run.summary,
        spent=outcome.run.spent,
        run=str(outcome.folder),
    )


def prepare_control(plan: Plan, gate_id: str, base: BaseCommit) -> None:
    """Fill the cache with the environments that a gate's control would need. Raises NotBuilt."""
    from gatewright.runtime.running.environments.providing import environments_in_place

    base_gate = base.gate(gate_id)
    if base.plan and base_gate:
        with environments_in_place(plan, RepositoryCopy(base.plan), base_gate.target):
            pass


def _merged_edits(baseline: Results, control: GateRun, cause: CheckCause | None) -> list[str]:
    """Return the files or surfaces in which the base commit is not the baseline's agent."""
    files = [edit.file for edit in cause.edits if edit.is_merged] if cause else []
    run = control.outcome.run
    surfaces = Comparison(baseline, run).surfaces.names
    return files or surfaces or changed_between(baseline.loaded, run.loaded)


def _conclude(
    bar: Bar, control: GateRun, failed_run: Run, merged_edits: Sequence[str]
) -> _ControlConclusion:
    # Only the rules count here. That the base commit's baseline is stale, say, blames nobody.
    verdict = evaluate([bar], control.measurement).judgement.verdict
    why_unknown = control.outcome.why_unknown(bar.rules.min_coverage)
    if why_unknown or verdict not in ("pass", "fail"):
        reason = why_unknown or f"it is {verdict}"
        return _ControlConclusion("unknown", f"the control cannot tell: {reason}")
    if verdict == "pass":
        message = "this change is at fault: the base commit still meets the baseline"
        return _ControlConclusion("change", message)

    cause = "the base commit fails it too, so the provider or the data may have drifted"
    remedy = "refresh the baseline on the base branch"
    if merged_edits:
        changed = listed(merged_edits)
        cause = f"the base commit fails it too, with {changed} changed since the baseline"
        remedy = f"mend that, or {remedy}"
    if control.outcome.run.out_of_sync:
        remedy = f"install the packages of its lock first, and if it still fails, {remedy}"
    if _scores_worse(failed_run, control.outcome.run, bar.rules):
        return _ControlConclusion("both", f"{cause}, and this change does worse still; {remedy}")
    return _ControlConclusion("baseline", f"{cause}; {remedy}")


def _environment_note(plan: Plan, locks: OtherLocks) -> str:
    """Return the end of a message, if the base commit did not run on this checkout's packages."""
    from gatewright.runtime.running.environments.providing import differing_recipes

    names = [recipe.lock_name for recipe in differing_recipes(plan, locks).values()]
    if not names:
        return ""
    return f"; the base commit ran in its own environment, built from its {listed(names)}"


def _scores_worse(run: Run, control_run: Run, rules: GateManifest) -> bool:
    """Return whether the run would regress even with the control's results as its baseline."""
    bar = Bar.from_results(rules, control_run.without_reruns())
    failures = evaluate([bar], Measurement(run)).failures
    return any(failure.rule in _SCORE_RULES for failure in failures)
