"""The step that adds to a check's result what explains it. It never changes the verdict."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from gatewright.gates.case_changes import with_texts
from gatewright.gates.earlier_answer import EARLIER_RULE
from gatewright.gates.explaining.answers import earlier_answer
from gatewright.gates.explaining.earlier_runs import keep_shown_trials
from gatewright.gates.explaining.old_trials import FinishedCheck, OldTrials
from gatewright.gates.explaining.pair_finding import PairFinder
from gatewright.gates.explaining.request_parts import RequestReader
from gatewright.gates.explaining.requests import first_request
from gatewright.gates.explaining.trial_pairs import TrialPair
from gatewright.gates.verdict import CaseChange, GateResult, finding
from gatewright.runtime.contract.spending import total_spent
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.runs import Spent
from gatewright.runtime.records.tally import as_example
from gatewright.runtime.records.trial import Trial

# As many as the summary of a pull request lists.
_MOST_CASES = 20


def explain(check: FinishedCheck, result: GateResult) -> GateResult:
    """Return a result with its first broken cases explained, and those that it has given up."""
    explanation = _Explanation(result)
    if result.verdict != "pass":
        explanation.add_broken_cases(check)
    if result.lowered_results:
        explanation.add_given_up_cases(check, result.lowered_results.cases)
    return explanation.result


class _Explanation:
    """A result, to which the earlier answers are added with their notes and what they cost."""

    def __init__(self, result: GateResult) -> None:
        self.result = result
        self._shown: dict[str, Trial] = {}
        self._spent: list[Spent] = []

    def add_broken_cases(self, check: FinishedCheck) -> None:
        """Explain the first cases that fell short of the check's own bar."""
        result = self.result
        broken = (case for case in result.cases if _is_broken(case, result))
        explained = self._explain(check, list(islice(broken, _MOST_CASES)))
        if not explained:
            return
        cases = [explained.get(case.id, case) for case in result.cases]
        self.result = self.result.model_copy(update={"cases": cases})
        others = sum(1 for _ in broken)
        if others and self._shown:
            self._add_note(
                f"to bound the cost, earlier answers were sought for the first {_MOST_CASES} "
                f"broken cases, and not for the other {others:,}"
            )

    def add_given_up_cases(self, check: FinishedCheck, cases: Sequence[CaseChange]) -> None:
        """Explain the first cases that passed in the base commit, and whose failure is accepted."""
        bar = check.base.bar(check.gate.id, check.gate.rules) if check.base else None
        if bar is None:
            return
        outcome = check.gate_run.outcome
        listed = {case.id for case in cases}.intersection(case.id for case in self.result.cases)
        failing = (case for case in cases if case.id not in listed and _fails(case.id, outcome))
        first = [with_texts(case, outcome, in_detail=True) for case in islice(failing, _MOST_CASES)]
        explained = self._explain(replace(check, bars=[bar], is_held_to_bars=False), first)
        self.result = self.result.model_copy(update={"given_up": list(explained.values())})

    def _explain(self, check: FinishedCheck, cases: Sequence[CaseChange]) -> dict[str, CaseChange]:
        """Return the cases by their ids, with what their pairs show. The run keeps those trials."""
        explained = {case.id: case for case in cases}
        if not cases:
            return explained
        outcome = check.gate_run.outcome
        finder = PairFinder(check, self.result)
        try:
            finder.find(list(explained))
            self._shown |= {id: pair.before for id, pair in finder.pairs.items() if pair.before}
            keep_shown_trials(outcome.folder, list(self._shown.values()), Redactor(check.plan))
            reader = RequestReader(check.plan, check.gate.target, outcome.run)
            for case in cases:
                explained[case.id] = _explained(case, finder.pairs[case.id], check, reader)
            note = finder.note()
        except Exception as error:
            # Nothing that goes wrong here may cost the check its verdict.
            cause = f"{type(error).__name__}: {error}"
            note = f"no earlier answer is shown, because of an error: {cause}"
        if note:
            self._add_note(outcome.hide(note))
        self._add_cost(finder.old_trials)
        return explained

    def _add_note(self, note: str) -> None:
        findings = [*self.result.findings, finding(EARLIER_RULE, "pass", note)]
        self.result = self.result.model_copy(update={"findings": findings})

    def _add_cost(self, old_trials: OldTrials) -> None:
        self._spent += old_trials.spent
        cost = {
            "trials": self.result.trials + old_trials.trials,
            "helpers_spent": self.result.helpers_spent | _spent_on_explaining(self._spent),
        }
        self.result = self.result.model_copy(update=cost)


def _fails(case_id: str, outcome: Outcome) -> bool:
    case = outcome.run.cases.get(case_id)
    return case is not None and case.passes < case.measured


def _explained(
    case: CaseChange, pair: TrialPair, check: FinishedCheck, reader: RequestReader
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
    return {"explaining": total_spent(paid)}
