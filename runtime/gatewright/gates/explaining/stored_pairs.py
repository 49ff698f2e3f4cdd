"""The pairs of a stored run, for a report that is made after the check."""

from collections.abc import Mapping, Sequence
from itertools import chain

from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.baselines.references import Origin, Reference
from gatewright.gates.earlier_answer import EarlierSource
from gatewright.gates.explaining.earlier_runs import runs_of_agent, runs_of_check, shown_trials
from gatewright.gates.explaining.trial_pairs import EarlierRun, TrialPair, choose_pair
from gatewright.gates.stored.judged import Judged, read_judged
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.runs import TRIALS_FILE, Run
from gatewright.runtime.records.trial import Trial


class StoredPairs:
    """Gives the pair that a check showed of a case, or else the one that stored runs allow."""

    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored
        self._results: Mapping[str, CaseResult] = {}
        self._reference: Reference | None = None
        self._shown: dict[str, tuple[Trial, EarlierSource]] = {}
        # Those that serve any case, and those of each agent behind the baseline.
        self._runs: list[EarlierRun] = []
        self._runs_by_origin: dict[Origin, list[EarlierRun]] = {}

        against = stored.against
        if against is None:
            baseline = stored.judged.bars[0].baseline if stored.judged else None
            if baseline:
                self._use_baseline(baseline, stored.judged)
        elif isinstance(against.results, Baseline):
            self._use_baseline(against.results, read_judged(stored.folder))
        elif isinstance(against.results, Run) and against.folder:
            self._results = against.results.cases
            if (against.folder / TRIALS_FILE).is_file():
                self._runs = [EarlierRun.of_stored(against.folder, against.results)]

    def of(self, new_trials: Sequence[Trial]) -> TrialPair:
        """Return the pair of a case, given all its trials in order."""
        case_id = new_trials[0].case
        if case_id in self._shown:
            before, source = self._shown[case_id]
            return choose_pair(new_trials, (), {})._replace(before=before, source=source)
        runs = self._runs
        if self._reference and case_id in self._reference.origins:
            runs = [*runs, *self._runs_of(self._reference, case_id)]
        return choose_pair(new_trials, runs, self._results)

    def was_shown(self, case_id: str) -> bool:
        """Return whether the check itself showed an earlier trial of a case."""
        return case_id in self._shown

    def _use_baseline(self, baseline: Baseline, judged: Judged | None) -> None:
        self._reference = baseline.case_reference
        self._results = self._reference.results.cases
        held_to = judged.bars[0].baseline if judged else None
        if not (judged and held_to and Origin.of(held_to).is_same_agent(Origin.of(baseline))):
            return
        self._runs = runs_of_check(self._stored.folder, judged.result, judged.pairing)
        cases = chain(judged.result.cases, judged.result.given_up)
        sources = {case.id: case.earlier for case in cases if case.earlier}
        for trial in shown_trials(self._stored.folder):
            if trial.case in sources:
                self._shown[trial.case] = (trial, sources[trial.case])

    def _runs_of(self, reference: Reference, case_id: str) -> list[EarlierRun]:
        origin = reference.origins[case_id]
        if origin not in self._runs_by_origin:
            stored = self._stored
            runs = runs_of_agent(stored.runs_dir, reference.results, origin, stored.run.id)
            self._runs_by_origin[origin] = runs
        return self._runs_by_origin[origin]
