"""The step that adds to a check's result what explains it. It never changes the verdict."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.references import Origin, Reference
from gatewright.gates.confirming.pairing import Pairing
from gatewright.gates.earlier_answer import EARLIER_RULE
from gatewright.gates.explaining.answers import earlier_answer
from gatewright.gates.explaining.earlier_runs import (
    keep_shown_trials,
    runs_of_agent,
    runs_of_check,
)
from gatewright.gates.explaining.old_trials import OldTrials
from gatewright.gates.explaining.request_parts import RequestReader
from gatewright.gates.explaining.requests import first_request
from gatewright.gates.explaining.trial_pairs import EarlierRun, TrialPair, choose_pair
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.running.gate_run import GateRun
from gatewright.gates.verdict import CaseChange, Finding, GateResult, finding
from gatewright.runtime.contract.usage import total_usage
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.runs import Spent
from gatewright.runtime.records.tally import as_example
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.records.trial_index import TrialIndex
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.diagnostics import listed

# As many as the summary of a pull request lists.
_MOST_CASES = 20


@dataclass(frozen=True)
class Check:
    """A check whose verdict is fixed, and how it was run."""

    plan: Plan
    gate: Gate
    bars: Sequence[Bar]
    base: BaseCommit | None
    gate_run: GateRun
    settings: RunSettings


def explain(check: Check, result: GateResult) -> GateResult:
    """Return the result of a check that did not pass, with its first broken cases explained."""
    broken = [case.id for case in islice(filter(_is_broken, result.cases), _MOST_CASES)]
    if not broken:
        return result
    finder = _PairFinder(check, result)
    pairs = finder.find(broken)
    reader = RequestReader(check.plan, check.gate.target, check.gate_run.outcome.run)
    cases = [
        _explained(case, pairs[case.id], check, reader) if case.id in pairs else case
        for case in result.cases
    ]
    helpers_spent = dict(result.helpers_spent)
    spent = _total(finder.old_trials.spent)
    if spent.tokens or spent.cost:
        helpers_spent["explaining"] = spent
    explanation = {
        "cases": cases,
        "findings": [*result.findings, *finder.notes(pairs)],
        "trials": result.trials + sum(each.trials_spent for each in finder.old_trials.outcomes),
        "helpers_spent": helpers_spent,
    }
    return result.model_copy(update=explanation)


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


def _is_broken(case: CaseChange) -> bool:
    """Return whether a case got worse, or fails now that it is edited or its agent crashes."""
    if case.after is None or not case.after.trials:
        return False
    if case.change == "edited":
        return case.after.passes < case.after.trials
    if case.change == "unknown":
        return not case.after.passes
    return case.change in ("regressed", "failing", "worse")


class _PairFinder:
    """Gets the pairs of one check from the cheapest source that has them."""

    def __init__(self, check: Check, result: GateResult) -> None:
        self._check = check
        self._result = result
        self._outcome = check.gate_run.outcome
        self._reference = check.bars[0].case_reference
        self._why_missing: str | None = None
        control = [result.control.spent] if result.control and result.control.spent else []
        spent = [self._outcome.run.spent, *result.helpers_spent.values(), *control]
        self.old_trials = OldTrials(
            check.plan, check.gate, check.base, self._outcome, check.settings, spent
        )

    def find(self, case_ids: Sequence[str]) -> dict[str, TrialPair]:
        """Return the pair of each case that has stored trials. Some may lack an earlier trial."""
        pairs: dict[str, TrialPair] = {}
        try:
            new_trials = self._new_trials(case_ids)
            pairs = {id: choose_pair(trials, (), {}) for id, trials in new_trials.items()}
            if self._reference:
                self._add_earlier_trials(pairs, new_trials, self._reference)
            befores = [pair.before for pair in pairs.values() if pair.before]
            keep_shown_trials(self._outcome.folder, befores)
        except Exception as error:
            # Nothing that goes wrong here may cost the check its verdict.
            self._why_missing = str(error) or type(error).__name__
        return pairs

    def notes(self, pairs: Mapping[str, TrialPair]) -> list[Finding]:
        """Return the one note that says why earlier answers are missing or in doubt, if any are."""
        known = self._reference.origins if self._reference else {}
        missing = [id for id, pair in pairs.items() if id in known and pair.before is None]
        doubt = self.old_trials.doubt
        why = self._why_missing or doubt or self.old_trials.why_missing
        if missing:
            cases = "" if len(missing) == len(pairs) else f" for {listed(missing)}"
            message = f"no earlier answer is shown{cases}, since the old agent gave none: {why}"
            if self._why_missing or doubt:
                message = f"no earlier answer is shown{cases}, since the old agent cannot be run"
                is_said = any(str(why) in each.message for each in self._result.findings)
                message += "" if is_said else f": {why}"
        elif doubt:
            message = f"the earlier answers may owe something to this change: {doubt}"
        else:
            return []
        return [finding(EARLIER_RULE, "pass", self._outcome.hide(message))]

    def _new_trials(self, case_ids: Sequence[str]) -> dict[str, list[Trial]]:
        index = TrialIndex(self._outcome.folder)
        trials = {id: list(index.read(index.lines_of(id))) for id in case_ids}
        return {id: each for id, each in trials.items() if each}

    def _add_earlier_trials(
        self,
        pairs: dict[str, TrialPair],
        new_trials: Mapping[str, Sequence[Trial]],
        reference: Reference,
    ) -> None:
        def draw_on(runs: Sequence[EarlierRun], case_ids: Sequence[str]) -> list[str]:
            """Take what these runs have, and return the cases that still lack a trial."""
            for id in case_ids:
                pairs[id] = choose_pair(new_trials[id], runs, reference.results.cases)
            return [id for id in case_ids if pairs[id].before is None]

        gate_run = self._check.gate_run
        folder = self._outcome.folder
        pairing = Pairing.of(gate_run.old_runs, gate_run.refusal)
        known = [id for id in pairs if id in reference.origins]
        lacking = draw_on(runs_of_check(folder, self._result, pairing), known)
        for origin, case_ids in _by_origin(lacking, reference).items():
            stored = runs_of_agent(folder.parent, reference.results, origin, folder.name)
            case_ids = draw_on(stored, case_ids)
            if case_ids:
                draw_on(self._run(origin, case_ids, reference), case_ids)

    def _run(self, origin: Origin, case_ids: list[str], reference: Reference) -> list[EarlierRun]:
        """Run an old agent if it may be run, and return the runs that came of it."""
        made_before = len(self.old_trials.runs)
        self._why_missing = self._why_missing or self._why_not_run()
        if self._why_not_run() is None:
            try:
                self.old_trials.run(origin, case_ids, reference)
            except Exception as error:
                self._why_missing = str(error) or type(error).__name__
        return self.old_trials.runs[made_before:]

    def _why_not_run(self) -> str | None:
        check = self._check
        if any(each.control is False for each in (check.gate.rules, check.bars[0].rules)):
            return "the gate says `control: false`"
        if not self._result.blocks:
            return "nothing is spent on a check that does not stop the merge"
        refusal = check.gate_run.refusal
        if refusal and not self._outcome.run.is_incremental:
            return refusal.reason
        return None


def _by_origin(case_ids: Sequence[str], reference: Reference) -> dict[Origin, list[str]]:
    grouped = defaultdict(list)
    for id in case_ids:
        grouped[reference.origins[id]].append(id)
    return grouped


def _total(parts: Sequence[Spent]) -> Spent:
    usage = total_usage(Usage(tokens=part.tokens, cost=part.cost) for part in parts)
    return Spent.of(usage.tokens, usage.cost, is_free=not parts)
