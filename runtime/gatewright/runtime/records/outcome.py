"""A finished run, with what a report shows beside its figures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gatewright.compiler.plan import Case
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.examples import ExampleTrial
from gatewright.runtime.records.folding import fold_trials
from gatewright.runtime.records.replay_totals import ReplayTotals
from gatewright.runtime.records.results import summarise
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.setup.environment import BASE_URL_VARIABLES
from gatewright.spec.diagnostics import counted, listed

# So that a share which is met exactly is not missed through rounding.
_ROUNDING = 1e-9
_MOST_SHARED_RESULTS = 5000


def edited_files_message(names: Sequence[str]) -> str:
    """Say that a run is of no one version of its target, since these files changed."""
    return f"{listed(names)} changed during the run; run it again, and edit nothing meanwhile"


def results_after(tally: Tally, run: Run) -> dict[str, CaseResult] | None:
    """Return the result of each case without its carried trials, or None if there are none.

    They have no fingerprints, so that the many equal ones of a large eval can be one object.
    """
    if not run.carried:
        return None
    results = {}
    shared: dict[str, CaseResult] = {}
    for id, case in tally.cases.items():
        trials = tally.trial_figures(id)
        first_carried = run.replays_of(id)
        del trials[first_carried : first_carried + run.carried.get(id, 0)]
        result = fold_trials(case._replace(fingerprint=""), trials, tally.has_steps)
        if len(shared) > _MOST_SHARED_RESULTS:
            shared.clear()
        results[id] = shared.setdefault(repr(result), result)
    return results


@dataclass(frozen=True)
class Outcome:
    """A run's stored record, with its cases and the reasons behind its figures."""

    run: Run
    folder: Path
    cases: Mapping[str, Case]
    # One trial of each case, to show as an example.
    samples: Mapping[str, ExampleTrial]
    # The commonest reasons why trials are unknown, in that order.
    unknown_reasons: Sequence[str]
    # Why it was cut short, which no coverage floor excuses.
    why_cut_short: str | None
    # The addresses of model calls that went round the gateway, where the run was not live.
    bypassed: Sequence[str] = ()
    # Hides the secrets in a text of `cases`. Those of a stored run are hidden already.
    hide: Callable[[str], str] = str
    # The results of the run's own trials, if it carries over others.
    own_cases: dict[str, CaseResult] | None = None
    # How the tear-down failed, for each trial after which it did.
    teardown_faults: Sequence[str] = ()
    # What its trials replayed and ran live, if it is of an incremental check.
    replay_totals: ReplayTotals = field(default_factory=ReplayTotals)

    @property
    def own_run(self) -> Run:
        """Return the run without the trials that it carries over from earlier attempts."""
        if self.own_cases is None:
            return self.run
        own = {"cases": self.own_cases, "summary": summarise(self.own_cases), "planned": {}}
        return self.run.model_copy(update=own)

    # Why a baseline's run, which is whole, has fewer trials than its noise asks for.
    why_small: str | None = None

    def why_unknown(self, min_coverage: float = 1) -> str | None:
        """Return why the run does not count as a measurement, or None if it does."""
        if self.run.edited_files:
            return edited_files_message(self.run.edited_files)
        # Trials that are carried over make up for none that this run lacks.
        summary = self.own_run.summary
        if self.run.carried and not summary.trials:
            return "no new trial was run"
        measured = summary.trials - summary.unknown
        # No further trial would show more, so no coverage floor excuses it.
        if self.run.behaviour.unseen and not self.why_cut_short:
            return self.run.behaviour.unseen
        # Nor does one excuse a broken environment.
        is_excusable = not (self.why_cut_short or self.run.behaviour.faults.get("environment"))
        # Replays make up for no live trial either.
        live_trials = summary.trials - sum(map(self.run.replays_of, self.run.survey or ()))
        if not is_excusable or summary.unknown > live_trials * (1 - min_coverage) + _ROUNDING:
            scored = f"{measured:,} of {counted(summary.trials, 'trial')} scored"
            return f"{scored}: {self.why_cut_short or self.unknown_reasons[0]}"
        if measured == summary.errors:
            samples = (self.samples[id] for id in self.cases if id in self.samples)
            first = next(sample for sample in samples if sample.status == "error")
            return f"no trial produced an answer: {first.reason}"
        return None

    @property
    def trials_spent(self) -> int:
        """Return the number of trials that were begun."""
        cases = self.run.cases if self.own_cases is None else self.own_cases
        trials = sum(case.trials for case in cases.values())
        return trials - self.run.behaviour.faults.get("not-run", 0)

    @property
    def warnings(self) -> dict[str, str]:
        """Return the run's warnings, by the rule that a gate reports each under."""
        warnings = {
            "mode": self.bypass_warning,
            "routes": self.review_warning,
            "oracle": self._oracle_warning,
            "environment": self.run.out_of_sync,
            "workspace": self._teardown_warning,
        }
        return {rule: warning for rule, warning in warnings.items() if warning}

    @property
    def baseline_warning(self) -> str | None:
        """Warn of all that makes the run a doubtful one to record as a baseline."""
        warnings = [self.bypass_warning, self.run.out_of_sync, self.why_small]
        return "; ".join(filter(None, [*warnings, self._teardown_warning])) or None

    @property
    def bypass_warning(self) -> str | None:
        """Warn of a run that was meant to record or stand in for a model, and missed its calls."""
        run = self.run
        if self.bypassed:
            return (
                f"model calls to {listed(self.bypassed)} went round the gateway, so this is no "
                f"replay; their client must take its URL from {BASE_URL_VARIABLES}"
            )
        needs_the_gateway = run.mode != "live" or run.recorded
        if not needs_the_gateway or run.behaviour.model_calls or run.source != "live":
            return None
        return (
            "no model call came through Gatewright, so none was recorded, replayed or stubbed; "
            f"if the agent makes any, its client must take its URL from {BASE_URL_VARIABLES}"
        )

    @property
    def review_warning(self) -> str | None:
        """Warn of dialogues that took a route which no one has reviewed."""
        cases = self.run.behaviour.novel_routes
        if not cases:
            return None
        return (
            f"{listed(cases)} took a novel route, which passes until it is reviewed: "
            "see `gatewright path-compare`"
        )

    @property
    def _teardown_warning(self) -> str | None:
        if not self.teardown_faults:
            return None
        trials = counted(len(self.teardown_faults), "trial")
        return (
            f"after {trials}, {self.teardown_faults[0]}; the grades stand, but what the set-up "
            "made outside the workspace may still be there"
        )

    @property
    def _oracle_warning(self) -> str | None:
        if not self.run.oracle:
            return None
        return f"the workload uses {listed(self.run.oracle)}, which a real system would not know"
