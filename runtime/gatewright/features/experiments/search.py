"""`optimize`: successive halving, and then a fair test of the finalists."""

from collections.abc import Callable, Sequence

from gatewright.compiler.plan import Levels, arm_name
from gatewright.features.experiments.results import FALSE_ALARM_RATE, Analysis, ArmResult
from gatewright.features.experiments.runner import ArmNotMeasured, MeasureArm
from gatewright.features.experiments.search_plan import SearchPlan, SearchRound, survivor_count
from gatewright.runtime.records.pooling import pool_results
from gatewright.runtime.records.results import summarise
from gatewright.runtime.records.runs import Run

# Is given a finalist's levels, its run and the control's. It returns why the finalist may not be
# recommended, however well it scores, or None if it may.
Veto = Callable[[Levels, Run, Run], str | None]


def run_search(search: SearchPlan, measure: MeasureArm, veto: Veto) -> Analysis:
    """Narrow the candidates down, and recommend a finalist that is proven to beat the control."""
    halving = _SuccessiveHalving(search.candidates, measure)
    try:
        for number, search_round in enumerate(search.rounds, 1):
            halving.run_round(number, search_round)
        # The final has fresh trials, since those that chose the finalists flatter them.
        control, *final_runs = [
            measure(levels, search.final.trials, halving.next_trial, "final")
            for levels in ({}, *halving.survivors)
        ]
    except ArmNotMeasured as reason:
        return Analysis(arms=halving.dropped, unknown=str(reason))

    significance_level = FALSE_ALARM_RATE / len(final_runs)
    finalists = []
    for levels, run in zip(halving.survivors, final_runs, strict=True):
        arm = ArmResult.of(levels, run, control)
        objection = veto(levels, run, control)
        is_better = objection is None and _beats_control(arm, significance_level)
        finalists.append(arm.with_state("better" if is_better else "finalist", objection))
    finalists.sort(key=lambda arm: -arm.score_change)

    recommended = next((arm.name for arm in finalists if arm.state == "better"), None)
    return Analysis(
        arms=[ArmResult.of({}, control), *finalists, *halving.dropped],
        recommended=recommended,
        conclusion=_conclusion(search, finalists, recommended),
    )


class _SuccessiveHalving:
    """The candidates of a search, of which each round drops the worse half."""

    def __init__(self, candidates: Sequence[Levels], measure: MeasureArm) -> None:
        self._measure = measure
        # All the trials so far of each candidate, by its name.
        self._runs: dict[str, Run] = {}
        self.survivors = list(candidates)
        # Those that lasted longest come first.
        self.dropped: list[ArmResult] = []
        # No earlier round has used this trial number, or any higher one.
        self.next_trial = 0

    def run_round(self, number: int, search_round: SearchRound) -> None:
        """Run the survivors, and keep those that have done best over all rounds so far."""
        for levels in self.survivors:
            run = self._measure(levels, search_round.trials, self.next_trial, f"round-{number}")
            name = arm_name(levels)
            self._runs[name] = _pooled(self._runs[name], run) if name in self._runs else run
        self.next_trial += max(search_round.trials.values())

        ranked = sorted(self.survivors, key=lambda levels: _rank(self._run_of(levels)))
        kept = survivor_count(len(ranked))
        self.survivors = ranked[:kept]
        losers = [
            ArmResult.of(levels, self._run_of(levels)).with_state(f"out in round {number}")
            for levels in ranked[kept:]
        ]
        self.dropped = losers + self.dropped

    def _run_of(self, levels: Levels) -> Run:
        return self._runs[arm_name(levels)]


def _pooled(earlier: Run, later: Run) -> Run:
    """Return the later run, with the trials of the earlier one added."""
    cases = dict(earlier.cases)
    for case_id, case in later.cases.items():
        cases[case_id] = pool_results(cases[case_id], case) if case_id in cases else case
    return later.model_copy(update={"cases": cases, "summary": summarise(cases)})


def _rank(run: Run) -> tuple[float, float]:
    """Return a key that sorts the best first, and of equals the cheapest.

    Time does not count, since it is mostly noise.
    """
    usage = run.summary.usage
    spent = usage.get("cost") or usage.get("tokens") or 0
    return -(run.summary.score or 0), spent


def _beats_control(arm: ArmResult, significance_level: float) -> bool:
    p_value = arm.differences[0].p_value or 1
    return arm.score_change > 0 and p_value < significance_level


def _conclusion(search: SearchPlan, finalists: Sequence[ArmResult], recommended: str | None) -> str:
    if recommended:
        conclusion = f"`{recommended}` is better than the target as it stands"
    else:
        conclusion = "no candidate is better than the target as it stands by more than noise"
        if any(arm.note for arm in finalists):
            conclusion += ", and passes its gate"
    tried = len(search.candidates)
    if tried < search.possible_candidates:
        conclusion += f"; the budget covered {tried:,} of {search.possible_candidates:,}"
    return conclusion
