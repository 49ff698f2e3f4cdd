"""Judge a stored run from its trials: as it was judged before, or by today's gate."""

from pathlib import Path

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import Baseline, how_to_record
from gatewright.gates.baselines.refresh import replaceable_baseline
from gatewright.gates.check import concluded
from gatewright.gates.judging import judge_whole, settled
from gatewright.gates.stored.judged import Judged, Rerun, read_judged
from gatewright.gates.verdict import GateResult, finding
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.stored_cases import Cases, cases_of
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, listed


def rejudge(folder: Path, run: Run, judged: Judged, cases: Cases) -> tuple[Outcome, GateResult]:
    """Nothing of the stored verdict is believed but the findings that came from elsewhere."""
    source, bars = Rerun(folder, run, cases, judged.stopped), judged.bars
    if judged.most_trials is None:
        outcome = source.whole()
        judgements = [judge_whole(bar, outcome) for bar in bars]
    else:
        from gatewright.gates.rules import statistical

        outcome, judgements = statistical.judge_as_it_runs(source, bars, judged.most_trials)
    judgement = settled(bars, outcome, judgements)
    return outcome, concluded(judged.result, bars, judged.own, outcome, judgement, judged.given)


def gates_of(plan: Plan, run: Run) -> list[Gate]:
    """Those that judge this target on this eval. The one that made the run comes first."""
    same = [
        gate
        for gate in plan.gates.values()
        if (gate.target.id, gate.eval.id) == (run.target, run.eval)
        and gate.target.prompt_variant == run.prompt_variant
    ]
    own = run.purpose.partition(":")[2]
    return sorted(same, key=lambda gate: (gate.id != own, gate.rules.mode != run.mode))


def only_gate(plan: Plan, run: Run, id: str | None) -> Gate:
    gates = [gate for gate in gates_of(plan, run) if id in (None, gate.id)]
    if id:
        plan.select_gates([id])
    if not gates:
        message = f"no gate{f' `{id}`' if id else ''} judges `{run.target}` on `{run.eval}`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, "name another run, or add one"))
    if gates[1:] and run.purpose.partition(":")[2] != gates[0].id:
        message = f"the gates {listed(gate.id for gate in gates)} all judge this run"
        raise BadInput(Diagnostic(Code.USAGE, message, "choose one with --gate"))
    return gates[0]


def judge_today(plan: Plan, gate: Gate, folder: Path, run: Run) -> tuple[Outcome, Judged]:
    """By the gate's rules and baseline as they are now."""
    baseline: Baseline | None = replaceable_baseline(gate)
    bar, earlier = Bar(gate.rules, baseline), read_judged(folder)
    given = [] if baseline else [finding("baseline", "unknown", how_to_record(gate.id))]
    if run.smoke:
        given.append(finding("split", "unknown", "a smoke run leaves cases out"))
        bar = Bar(gate.rules.model_copy(update={"require_clean_benchmark": False}), baseline)
    blank = GateResult(id=gate.id, runs=True, reason="it is stored", verdict="unknown")
    stopped = earlier.stopped if earlier else None
    judged = Judged(
        format=1, bars=[bar], own=bar, most_trials=None, given=given, stopped=stopped, result=blank
    )
    outcome, result = rejudge(folder, run, judged, cases_of(folder, run, plan))
    return outcome, judged.model_copy(update={"result": result})


def judged_of(plan: Plan | None, folder: Path, run: Run) -> Judged | None:
    """The verdict that the run got. For one that no gate made, the one that it would get now."""
    if judged := read_judged(folder):
        return judged
    if plan and (gates := gates_of(plan, run)):
        is_intact = cases_of(folder, run, plan).cases.keys() == run.cases.keys()
        return judge_today(plan, gates[0], folder, run)[1] if is_intact else None
    return None
