"""Saying what came of running the old agent beside the new one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gatewright.compiler.repository.git import short_hash
from gatewright.gates.confirming.pairing import OldRun
from gatewright.gates.running.gate_run import GateRun
from gatewright.gates.verdict import ControlResult, Fault, Verdict
from gatewright.runtime.contract.spending import total_spent
from gatewright.runtime.records.results import summarise
from gatewright.runtime.records.runs import Spent
from gatewright.spec.diagnostics import counted, listed

if TYPE_CHECKING:
    from gatewright.gates.rules.sequential.decision import Decision

_CONCLUSIONS: dict[Fault, str] = {
    "change": "this change is at fault",
    "both": "this change is at fault, on top of drift",
    "baseline": "this change is not at fault",
    "unknown": "the pairs do not tell what is at fault",
}


def confirmation_result(gate_run: GateRun) -> ControlResult | None:
    """Return the report on the old agents, or None if none was asked to run."""
    if not (gate_run.old_runs or gate_run.refusal):
        return None
    decisions = [stop.decision for stop in gate_run.stops]
    # A second bar may have asked for pairs though the first had no need of them.
    decision = next(filter(_has_asked, decisions), decisions[0])
    old_runs = sorted(gate_run.old_runs, key=lambda old: -old.outcome.trials_spent)
    if not old_runs:
        return ControlResult(fault="unknown", message=_refusal_message(decision))

    fault = _fault(decision)
    conclusion = _CONCLUSIONS[fault]
    if (
        fault == "baseline"
        and decision.confirmation
        and decision.confirmation.drift_verdict != "pass"
    ):
        conclusion = "the baseline no longer holds for either agent"
    message = f"{conclusion}: {_describe_runs(old_runs)}"
    if decision.why_unconfirmed:
        message = _refusal_message(decision)
    main = old_runs[0]
    results = {
        f"{old.outcome.run.id}/{case_id}": case
        for old in old_runs
        for case_id, case in old.outcome.run.cases.items()
        if case.trials
    }
    return ControlResult(
        fault=fault,
        message=message,
        commit=main.commit,
        trials=sum(old.outcome.trials_spent for old in old_runs),
        summary=summarise(results),
        spent=_spent(old_runs),
        run=str(main.outcome.folder),
    )


def _has_asked(decision: "Decision") -> bool:
    has_pairs = decision.confirmation or decision.cases.is_confirmed
    has_tried_prohibition = any(ruling.is_paired for ruling in decision.prohibitions)
    return bool(has_pairs or has_tried_prohibition or decision.why_unconfirmed)


def _refusal_message(decision: "Decision") -> str:
    return f"the old agent cannot tell what is at fault: {decision.why_unconfirmed}"


def _fault(decision: "Decision") -> Fault:
    if decision.why_unconfirmed or not _has_asked(decision):
        return "unknown"
    confirmation = decision.confirmation
    has_drifted = bool(decision.cases.drifted)
    verdicts: list[Verdict] = []
    if decision.cases.is_confirmed:
        verdicts.append(_verdict_of_paired_cases(decision))
    verdicts += [ruling.verdict for ruling in decision.prohibitions if ruling.is_paired]
    if confirmation:
        has_drifted |= confirmation.old_agent_fall.is_evident
        verdicts.append(confirmation.verdict)
    if "fail" in verdicts:
        return "both" if has_drifted else "change"
    if confirmation and confirmation.drift_verdict == "fail":
        return "baseline"
    return "baseline" if set(verdicts) == {"pass"} else "unknown"


def _verdict_of_paired_cases(decision: "Decision") -> Verdict:
    """Return what the pairs say of single cases. One that the gate allows to break still broke."""
    if decision.cases.broken - decision.cases.unproven:
        return "fail"
    return "inconclusive" if decision.cases.broken else decision.single_cases


def _describe_runs(old_runs: Sequence[OldRun]) -> str:
    commits = listed(dict.fromkeys(short_hash(old.commit) for old in old_runs))
    pairs = counted(sum(old.outcome.trials_spent for old in old_runs), "pair")
    text = f"the old agent of commit {commits} ran beside the new one in {pairs}"
    locks = sorted({name for old in old_runs for name in old.own_locks})
    if locks:
        text += f", in its own environment, built from its {listed(locks)}"
    return text


def _spent(old_runs: Sequence[OldRun]) -> Spent:
    """Return what the old agents spent, with the judging of their answers."""
    parts = []
    for old in old_runs:
        parts += [old.outcome.run.spent, *old.outcome.run.helpers_spent.values()]
    return total_spent(parts)
