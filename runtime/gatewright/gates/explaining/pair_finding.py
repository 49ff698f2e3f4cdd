"""Getting the earlier trials of a check's broken cases, each from the cheapest source of one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from gatewright.gates.baselines.references import Origin, Reference
from gatewright.gates.confirming.pairing import Pairing
from gatewright.gates.explaining.earlier_runs import runs_of_agent, runs_of_check
from gatewright.gates.explaining.old_trials import FinishedCheck, OldTrials
from gatewright.gates.explaining.trial_pairs import EarlierRun, TrialPair, choose_pair
from gatewright.gates.verdict import GateResult
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.records.trial_index import TrialIndex
from gatewright.spec.diagnostics import listed


class PairFinder:
    """Finds the pairs of one check. What it has found stays in `pairs`, even after an error."""

    def __init__(self, check: FinishedCheck, result: GateResult) -> None:
        self._check = check
        self._result = result
        self._folder = check.gate_run.outcome.folder
        self._reference = check.bars[0].case_reference
        self._new_trials: dict[str, list[Trial]] = {}
        self.pairs: dict[str, TrialPair] = {}
        self.old_trials = OldTrials(check, result)

    def find(self, case_ids: Sequence[str]) -> None:
        """Find the pair of each case. Some may be left without an earlier trial."""
        self._read_new_trials(case_ids)
        reference = self._reference
        if reference is None:
            return
        lacking = self._draw_on(self._own_runs(), self._lacking(), reference)
        for origin, ids in _by_origin(lacking, reference).items():
            runs_dir = self._folder.parent
            stored = runs_of_agent(runs_dir, reference.results, origin, self._folder.name)
            unstored = self._draw_on(stored, ids, reference)
            if unstored:
                made = self.old_trials.run(origin, unstored, reference)
                self._draw_on(made, unstored, reference)

    def note(self) -> str | None:
        """Return why earlier answers are missing or in doubt, if any are."""
        lacking = self._lacking()
        doubt = self.old_trials.doubt
        if not lacking:
            return doubt and f"the earlier answers may owe something to this change: {doubt}"
        cases = f" for {listed(lacking)}" if len(lacking) < len(self.pairs) else ""
        note = f"no earlier answer is shown{cases}, since the old agent cannot be run"
        why = doubt or self.old_trials.why_missing
        if why is None or any(why in finding.message for finding in self._result.findings):
            return note
        return f"{note}: {why}"

    def _own_runs(self) -> list[EarlierRun]:
        """Return the runs of the old agent that the check has made for its verdict."""
        if not self._check.is_held_to_bars:
            return []
        gate_run = self._check.gate_run
        pairing = Pairing.of(gate_run.old_runs, gate_run.refusal)
        return runs_of_check(self._folder, self._result, pairing)

    def _lacking(self) -> list[str]:
        """Return the cases of the baseline that have no earlier trial yet."""
        known = self._reference.origins if self._reference else {}
        return [id for id, pair in self.pairs.items() if id in known and pair.before is None]

    def _read_new_trials(self, case_ids: Sequence[str]) -> None:
        index = TrialIndex(self._folder, only=set(case_ids))
        for id in case_ids:
            self._new_trials[id] = list(index.read(index.lines_of(id)))
            self.pairs[id] = choose_pair(self._new_trials[id], (), {})

    def _draw_on(
        self, runs: Sequence[EarlierRun], case_ids: Sequence[str], reference: Reference
    ) -> list[str]:
        """Take what some runs have of these cases, and return those that still lack a trial."""
        runs = [replace(run, case_ids=frozenset(case_ids)) for run in runs]
        for id in case_ids:
            self.pairs[id] = choose_pair(self._new_trials[id], runs, reference.results.cases)
        return [id for id in case_ids if self.pairs[id].before is None]


def _by_origin(case_ids: Sequence[str], reference: Reference) -> dict[Origin, list[str]]:
    grouped = defaultdict(list)
    for id in case_ids:
        grouped[reference.origins[id]].append(id)
    return grouped
