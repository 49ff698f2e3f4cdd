"""Collect a run's trials as they arrive, keeping their numbers and not their outputs."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import cycle, islice

from gatewright.compiler.plan import Case
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.bare_trials import PlainPass
from gatewright.runtime.records.behaviour import Behaviour, BehaviourCounter
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.charges import Rates
from gatewright.runtime.records.end_state import ChangedFile, EndState
from gatewright.runtime.records.examples import MOST_IN_MEMORY, Examples, ExampleTrial
from gatewright.runtime.records.failure_details import (
    failure_details,
    reasons_in_brief,
    rests_on_output,
)
from gatewright.runtime.records.folding import fold_cases, fold_trials
from gatewright.runtime.records.keeping import Keeper
from gatewright.runtime.records.survey import SurveyedCase, SurveyedCases
from gatewright.runtime.records.trial import Answer, Source, Status, Trial
from gatewright.runtime.records.trial_figures import (
    TrialFigures,
    figures_of,
    with_grades_in_0_1,
)
from gatewright.runtime.records.workspace_diffs import changes_in_brief
from gatewright.spec.cuts import keep_start

# How much is kept of an output, or of a reason, for reports.
_KEPT_CHARACTERS = 400
_MOST_REASONS = 3
_FEW_TRIALS = 6
# Reports show the trial of each case that ranks highest here.
_BADNESS: dict[Status, int] = {"passed": 0, "unknown": 1, "failed": 2, "error": 3}


class Tally:
    """The trials of a run so far, from which its results can be had at any time.

    Every trial passes through `add`, so it must stay cheap.
    """

    def __init__(self, cases: dict[str, Case]) -> None:
        self.cases = cases
        # The first of each case's worst trials.
        self.examples = Examples()
        # Why trials are unknown, and how many for each reason.
        self.unknown_reasons: Counter[str] = Counter()
        # The first rates that were met for each model, by their key.
        self.prices: dict[str, Rates] = {}
        # What answered the model calls, where that was not live.
        self.source: Source | None = None
        self._keeper = Keeper[TrialFigures]()
        self._figures: dict[str, list[TrialFigures | int]] = {}
        self._behaviour = BehaviourCounter()

    @property
    def has_steps(self) -> bool:
        """Return whether any trial has reported its steps."""
        return self._behaviour.has_steps

    def add(self, trial: Trial) -> None:
        """Take in one finished trial."""
        cost = self._cost_at_run_prices(trial) if trial.charges else trial.usage.cost
        figures = figures_of(trial, cost)
        if (trial.charges or trial.newly_seen) and any(score.in_0_1 for score in trial.scores):
            figures = with_grades_in_0_1(figures, self.cases[trial.case], trial.scores)
        kept = self._keeper.keep(figures)
        earlier = self._figures.get(trial.case)
        if earlier is None:
            self._figures[trial.case] = [kept]
        elif len(earlier) < _FEW_TRIALS:
            # Appending would reserve room for eight.
            self._figures[trial.case] = earlier + [kept]
        else:
            earlier.append(kept)
        self._behaviour.add(trial)

        if trial.source != "live":
            self.source = trial.source
        if trial.fault and trial.status == "unknown":
            self.unknown_reasons[keep_start(trial.fault.message, _KEPT_CHARACTERS)] += 1
        may_be_worse = trial.status != "passed" or trial.sightings
        if not earlier or (may_be_worse and _is_worse(trial, self.examples[trial.case])):
            self.examples[trial.case] = as_example(trial)

    def add_passes(self, passes: Iterable[PlainPass]) -> None:
        """Do what `add` does for the trials of plain passes."""
        for case, number, _, output, latency, reason, _ in passes:
            figures = _figures_of_pass(number, latency)
            if case.id in self._figures:
                self._figures[case.id].append(figures)
                continue
            self._figures[case.id] = [figures]
            if len(reason) > _KEPT_CHARACTERS:
                reason = reasons_in_brief([reason], _KEPT_CHARACTERS)
            if len(output) > _KEPT_CHARACTERS:
                output = keep_start(output, _KEPT_CHARACTERS)
            self.examples[case.id] = ExampleTrial("passed", output, reason, False)

    def commonest_unknown_reasons(self) -> list[str]:
        """Return the main reasons why trials are unknown, whichever of them ended first."""
        counts = self.unknown_reasons
        return sorted(counts, key=lambda reason: (-counts[reason], reason))[:_MOST_REASONS]

    def count(self, case: str) -> int:
        """Return the number of trials that a case has had."""
        return len(self._figures.get(case, ()))

    def trial_figures(self, case: str) -> list[TrialFigures]:
        """Return a case's trials by their numbers, an order that their outcomes do not affect."""
        return sorted(self._as_they_came(case))

    def results(self) -> dict[str, CaseResult]:
        """Return the result of every case, also of those that have had no trial."""
        return fold_cases(self.cases, self._as_they_came, self.has_steps)

    def results_without_reruns(
        self,
        results: Mapping[str, CaseResult],
        planned: Mapping[str, int] | None,
        survey: SurveyedCases | None = None,
    ) -> dict[str, CaseResult]:
        """Return the result of only the planned trials, for each case that ran more than those."""
        without_reruns = {}
        for id, trials in (planned or {}).items():
            surveyed = survey[id] if survey else None
            if surveyed and surveyed.is_partly_touched:
                counted = _in_proportion(surveyed, self.trial_figures(id)[:trials])
            elif trials < results[id].trials:
                counted = self.trial_figures(id)[:trials]
            else:
                continue
            without_reruns[id] = fold_trials(self.cases[id], counted, self.has_steps)
        return without_reruns

    def behaviour(self, steps_visible: bool = True) -> Behaviour:
        """Return what the target did over all trials."""
        return self._behaviour.behaviour(self.cases.values(), steps_visible)

    @staticmethod
    def abridge(trial: Trial) -> Trial:
        """Drop from the trial itself all the text that `add` does not read, and return it."""
        if trial.answer:
            output = keep_start(trial.answer.output, _KEPT_CHARACTERS)
            trial.answer = Answer(output, finish_reason=trial.answer.finish_reason)
        if trial.trajectory:
            trial.trajectory = [
                Event(step.kind, step.name, usage=step.usage) for step in trial.trajectory
            ]
        if trial.end_state:
            names = [ChangedFile(file.path, file.kind) for file in trial.end_state.changes]
            trial.end_state = EndState(names, trial.end_state.unlisted)
        trial.log = ""
        trial.conversation = None
        return trial

    def _as_they_came(self, case: str) -> list[TrialFigures]:
        return self._keeper.records(self._figures.get(case, ()))

    def _cost_at_run_prices(self, trial: Trial) -> float | None:
        """Return the trial's cost, and note the rates of models that the run has not met yet.

        A run has one price for each model, though a trial that it resumes may have had another.
        """
        cost = trial.usage.cost
        for charge in trial.charges or ():
            rates = self.prices.setdefault(charge.rates.key, charge.rates)
            if cost is not None and rates != charge.rates:
                cost = max(cost + rates.cost(charge.tokens) - charge.cost, 0)
        return cost


@lru_cache(maxsize=MOST_IN_MEMORY)
def _figures_of_pass(number: int, latency: float) -> TrialFigures:
    return TrialFigures(number, "passed", score=1.0, values=(1.0,), usage=(None, None, latency, 0))


def _in_proportion(case: SurveyedCase, trials: list[TrialFigures]) -> list[TrialFigures]:
    """Return the first replays of a case, and a live trial for each touched recording."""
    first_replays = trials[: len(case.recorded) - len(case.touched)]
    live = trials[len(case.replays) :]
    return first_replays + list(islice(cycle(live), len(case.touched)))


def _is_worse(trial: Trial, example: ExampleTrial) -> bool:
    """Return whether a trial is the one to show. Nothing is worse than doing what is forbidden."""
    if _has_sighting(trial) != example.has_sighting:
        return not example.has_sighting
    return _BADNESS[trial.status] > _BADNESS[example.status]


def _has_sighting(trial: Trial) -> bool:
    return trial.sightings is not None and any(trial.sightings.values())


def as_example(trial: Trial) -> ExampleTrial:
    """Return what reports show of a trial."""
    files = changes_in_brief(trial.end_state) if trial.end_state else None
    return ExampleTrial(
        status=trial.status,
        output=keep_start(trial.answer.output, _KEPT_CHARACTERS) if trial.answer else None,
        reason=reasons_in_brief(trial.reasons, _KEPT_CHARACTERS),
        has_only_thoughts=bool(trial.fault and trial.fault.reasoning),
        has_sighting=_has_sighting(trial),
        files=files and keep_start(files, _KEPT_CHARACTERS),
        details=failure_details(trial),
        needs_output=trial.status == "failed" and any(map(rests_on_output, trial.scores)),
    )
