"""The step that adds to a check's result what explains it. It never changes the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from gatewright.gates.earlier_answer import EARLIER_RULE
from gatewright.gates.explaining.answers import earlier_answer
from gatewright.gates.explaining.earlier_runs import (
    keep_shown_trials,
)
from gatewright.gates.explaining.old_trials import Check
from gatewright.gates.explaining.pair_finding import PairFinder
from gatewright.gates.explaining.request_parts import RequestReader
from gatewright.gates.explaining.requests import first_request
from gatewright.gates.explaining.trial_pairs import TrialPair
from gatewright.gates.verdict import CaseChange, GateResult, finding
from gatewright.runtime.contract.usage import total_usage
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.runs import Spent
from gatewright.runtime.records.tally import as_example

# As many as the summary of a pull request lists.
_MOST_CASES = 20


def explain(check: Check, result: GateResult) -> GateResult:
    """Return the result of a check that did not pass, with its first broken cases explained."""
    broken = (case.id for case in result.cases if _is_broken(case, result))
    case_ids = list(islice(broken, _MOST_CASES))
    if not case_ids:
        return result
    finder = PairFinder(check, result)
    try:
        finder.find(case_ids)
        cases = _with_pairs(result.cases, finder.pairs, check)
        note = finder.note()
    except Exception as error:
        # Nothing that goes wrong here may cost the check its verdict.
        cases = result.cases
        note = f"no earlier answer is shown, because of an error: {type(error).__name__}: {error}"

    findings = list(result.findings)
    if note:
        findings.append(finding(EARLIER_RULE, "pass", check.gate_run.outcome.hide(note)))
    explanation = {
        "cases": cases,
        "findings": findings,
        "trials": result.trials + finder.old_trials.trials,
        "helpers_spent": result.helpers_spent | _spent_on_explaining(finder.old_trials.spent),
    }
    return result.model_copy(update=explanation)


def _with_pairs(
    cases: Sequence[CaseChange], pairs: Mapping[str, TrialPair], check: Check
) -> list[CaseChange]:
    """Return the cases with what their pairs show, and keep those earlier trials in the run."""
    outcome = check.gate_run.outcome
    keep_shown_trials(outcome.folder, [pair.before for pair in pairs.values() if pair.before])
    reader = RequestReader(check.plan, check.gate.target, outcome.run)
    return [
        _explained(case, pairs[case.id], check, reader) if case.id in pairs else case
        for case in cases
    ]


def _explained(
    case: CaseChange, pair: TrialPair, check: Check, reader: RequestReader
) -> CaseChange:
    """Return a case with what its two trials show. `pair.before` may be None."""
    example = as_example(pair.after)
    return replace(
        case,
        output=example.output,
        reason=example.reason,
        files=example.files,
        details=example.details,
        earlier=earlier_answer(pair, check.gate_run.outcome.hide),
        request=first_request(pair, reader),
    )


def _is_broken(case: CaseChange, result: GateResult) -> bool:
    """Return whether a case got worse, or fails now that it is edited or its agent only crashes."""
    if case.after is None or not case.after.trials:
        return False
    if case.change == "edited":
        return case.after.passes < case.after.trials
    if case.change == "unknown":
        return result.summary is not None and result.summary.errors == result.summary.trials
    return case.change in ("regressed", "failing", "worse")


def _spent_on_explaining(parts: Sequence[Spent]) -> dict[str, Spent]:
    """Return the total of those that report any spending, as an entry of `helpers_spent`."""
    paid = [part for part in parts if part.tokens or part.cost]
    if not paid:
        return {}
    usage = total_usage(Usage(tokens=part.tokens, cost=part.cost) for part in paid)
    return {"explaining": Spent.of(usage.tokens, usage.cost, is_free=False)}
