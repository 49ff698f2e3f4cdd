"""Judging a stored run from its trials: as it was judged before, or by today's gate."""

from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import missing_baseline_message, read_replaceable_baseline
from gatewright.gates.confirming.pairing import Pairing
from gatewright.gates.earlier_answer import EARLIER_RULE
from gatewright.gates.evaluation.evaluate import evaluate
from gatewright.gates.evaluation.held_results import own_bar_alone
from gatewright.gates.old_baselines.locks import with_baseline_locks
from gatewright.gates.result import FollowUpRuns, ResultContext, result_of_run
from gatewright.gates.rules.vacuous import judge_vacuous
from gatewright.gates.running.gate_run import GateRun
from gatewright.gates.stored.earlier_verdicts import check_earlier_verdict, is_by_earlier_method
from gatewright.gates.stored.judged import Judged, read_confirming_runs, read_judged
from gatewright.gates.stored.lookup import gate_that_made, judges
from gatewright.gates.stored.stored_trials import StoredTrials
from gatewright.gates.verdict import GateResult, Preflight, finding
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.stored_cases import Cases, cases_of
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, listed


def rejudge(folder: Path, run: Run, judged: Judged, cases: Cases) -> GateResult:
    """Return the result that a run's trials give by the bars that it had.

    Nothing of the stored verdict is believed but the findings that came from elsewhere. A verdict
    that an earlier method reached can only be checked.
    """
    trials = StoredTrials(folder, run, cases, judged.stopped)
    if is_by_earlier_method(run, judged):
        return check_earlier_verdict(trials, judged)
    gate_run = _draw_again(folder, trials, judged, cases)
    evaluation = evaluate(judged.bars, gate_run.measurement, judged.own).including(judged.given)
    stored = judged.result
    context = ResultContext(stored, stored.base, stored.position, stored.command)
    old_runs = read_confirming_runs(folder, judged)
    follow_ups = FollowUpRuns(
        stored.control,
        is_stored=True,
        old_runs=old_runs,
        carried=stored.carried,
        incremental=stored.incremental,
        cause=stored.cause,
    )
    result = result_of_run(context, gate_run.outcome, evaluation, follow_ups)
    return _with_explanation(result, stored)


def judge_today(plan: Plan, gate: Gate, folder: Path, run: Run) -> tuple[Outcome, Judged]:
    """Judge a stored run by the gate's rules and baseline as they are now.

    If a check chose its trials for this very bar, that is judged again with its pairs and reruns.
    """
    bar = Bar(gate.rules, read_replaceable_baseline(gate.baseline_file))
    bar, findings = own_bar_alone(bar, trigger=None)
    findings += judge_vacuous([bar])
    if bar.baseline is None:
        findings.append(finding("baseline", "unknown", missing_baseline_message(gate.id)))
    if run.smoke:
        findings.append(finding("split", "unknown", "a smoke run leaves cases out"))
        # The cases that it lacks do not make the baseline stale.
        bar = Bar(gate.rules.model_copy(update={"require_clean_benchmark": False}), bar.baseline)
    bar = with_baseline_locks(plan, gate, bar)

    earlier = read_judged(folder)
    stopped = earlier.stopped if earlier else None
    cases = cases_of(folder, run, plan)
    gate_run = GateRun(StoredTrials(folder, run, cases, stopped).recounted_outcome())
    if earlier and earlier.most_trials and earlier.own == bar:
        result = rejudge(folder, run, earlier, cases)
        return gate_run.outcome, earlier.model_copy(update={"result": result})
    evaluation = evaluate([bar], gate_run.measurement).including(findings)
    context = ResultContext(Preflight(id=gate.id, runs=True, reason="it is stored"))
    result = result_of_run(context, gate_run.outcome, evaluation, FollowUpRuns())
    return gate_run.outcome, Judged.of(gate_run, evaluation, bar, result)


def stored_or_new_verdict(plan: Plan | None, folder: Path, run: Run) -> Judged | None:
    """Return the verdict that a run got or, if no gate made it, the one that it would get now."""
    judged = read_judged(folder)
    if judged or plan is None:
        return judged
    gates = gates_of(plan, run)
    if not gates or cases_of(folder, run, plan).cases.keys() != run.cases.keys():
        return None
    _, judged = judge_today(plan, gates[0], folder, run)
    return judged


def gates_of(plan: Plan, run: Run) -> list[Gate]:
    """Return the gates that judge a run: first the one that made it, then those of its mode."""
    gates = [gate for gate in plan.gates.values() if judges(gate, run)]
    maker = gate_that_made(run)
    return sorted(gates, key=lambda gate: (gate.id != maker, gate.rules.mode != run.mode))


def choose_gate(plan: Plan, run: Run, gate_id: str | None) -> Gate:
    """Return the named gate, or else the one that a run belongs to. Raise BadInput if unclear."""
    gates = gates_of(plan, run)
    if gate_id is not None:
        gates = [gate for gate in gates if gate.id == gate_id]
    if gate_id:
        # This refuses an id that no gate has, with a hint.
        plan.select_gates([gate_id])
    if not gates:
        subject = f"no gate `{gate_id}`" if gate_id else "no gate"
        message = f"{subject} judges `{run.target}` on `{run.eval}`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, "name another run, or add one"))
    if len(gates) > 1 and gates[0].id != gate_that_made(run):
        message = f"the gates {listed(gate.id for gate in gates)} all judge this run"
        raise BadInput(Diagnostic(Code.USAGE, message, "choose one with --gate"))
    return gates[0]


def _with_explanation(result: GateResult, stored: GateResult) -> GateResult:
    """Return a result with the earlier answers that its check found, which decide nothing."""
    explained = {case.id: case for case in stored.cases if case.earlier}
    cases = [
        replace(explained[case.id], change=case.change, before=case.before, after=case.after)
        if case.id in explained
        else case
        for case in result.cases
    ]
    notes = [each for each in stored.findings if each.rule == EARLIER_RULE]
    findings = [*result.findings, *notes]
    explanation = {"cases": cases, "given_up": stored.given_up, "findings": findings}
    return result.model_copy(update=explanation)


def _draw_again(folder: Path, trials: StoredTrials, judged: Judged, cases: Cases) -> GateRun:
    """Take the stored trials in the way in which the gate first chose them."""
    if judged.most_trials is None:
        return GateRun(trials.recounted_outcome())
    # Imported late, since scipy takes longer than many a deterministic gate.
    from gatewright.gates.running.sampling import SequentialSampler
    from gatewright.gates.stored.stored_pairs import StoredOldAgents

    sampler = SequentialSampler(judged.bars, waives_drift=judged.waives_drift)
    old_agents = StoredOldAgents(folder, trials, cases, judged.pairing or Pairing())
    trials.measure({id: trials.run.replays_of(id) for id in trials.run.survey or ()})
    trials.measure(trials.run.carried)
    outcome = sampler.sample(trials, old_agents)
    return GateRun(outcome, judged.most_trials, sampler.stops)
