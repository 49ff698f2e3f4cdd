"""After a live gate has failed: run the base commit's target, to see what is at fault."""

from dataclasses import replace

from gatewright.compiler.plan import Plan
from gatewright.gates.bars import Bar, judge_stored
from gatewright.gates.judging import run_and_judge
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.verdict import RELATIVE_RULES, ControlResult, worst
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.copies import with_own_code
from gatewright.runtime.running.session import RunSettings


def run_control(
    plan: Plan, id: str, base: BaseCommit, run: Run, settings: RunSettings
) -> ControlResult:
    """The base commit's own gate, as it would be judged today."""
    earlier, baseline = base.plan, base.baseline(id)
    if not (earlier and baseline and (gate := earlier.gates.get(id))):
        message = "the base commit has no such gate and baseline that load, so no control was run"
        return ControlResult(fault="unknown", message=message)
    settings = replace(
        settings,
        runs_dir=settings.runs_dir or plan.runs_dir,
        merge=(),
        record=False,
        executor="local",
    )
    bar = Bar(gate.rules, baseline)
    outcome, judgement = run_and_judge(
        earlier,
        replace(gate, target=with_own_code(gate.target, earlier.repository, plan)),
        [bar],
        settings,
        "control",
    )
    verdict = worst(each.verdict for each in judgement.findings)

    if (reason := outcome.why_unknown(gate.rules.min_coverage)) or verdict not in ("pass", "fail"):
        fault, message = "unknown", f"the control cannot tell: {reason or f'it is {verdict}'}"
    elif verdict == "pass":
        fault, message = (
            "change",
            "this change is at fault: the base commit still meets the baseline",
        )
    else:
        fault = "baseline"
        message = (
            "the baseline no longer holds (provider drift, or luck): the base commit fails it too"
        )
        against = judge_stored(gate.rules, outcome.run.without_reruns(), run.without_reruns())
        if any(f.verdict == "fail" and f.rule in RELATIVE_RULES for f in against.findings):
            fault, message = "both", f"{message}, and this change does worse still"
        message += "; refresh the baseline on the base branch"
    return ControlResult.model_validate(
        {
            "fault": fault,
            "message": message,
            "trials": outcome.trials_spent,
            "summary": outcome.run.summary,
            "spent": outcome.run.spent,
            "run": str(outcome.folder),
        }
    )
