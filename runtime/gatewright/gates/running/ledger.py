"""The ledger of a check: which trial of the new agent is of which kind, and with what partner."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Protocol

from gatewright.gates.baselines.references import Origin, Reference
from gatewright.gates.comparing.repricing import repriced_trial
from gatewright.gates.confirming import fairness
from gatewright.gates.confirming.fairness import PairedCase
from gatewright.gates.confirming.pairing import OldAgents
from gatewright.gates.reruns.attempts import PAIR_KINDS, carried_partners
from gatewright.gates.rules.supply import Kind, NotRunnable
from gatewright.runtime.records.keeping import Keeper, RecordsByCase
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.records.trial_figures import TrialFigures
from gatewright.spec.gate import GateManifest

# Is told, ahead of some trials, their kind and how many trials their cases have had.
KindListener = Callable[[Kind, Mapping[str, int]], None]


class TrialSource(Protocol):
    """An open run, or a stored one that stands in for it."""

    @property
    def tally(self) -> Tally:
        """Return the trials so far."""

    @property
    def run(self) -> Run:
        """Return what is being run."""

    @property
    def folder(self) -> Path:
        """Return the folder in which the run is stored."""

    def measure(self, trials: Mapping[str, int]) -> None:
        """Add this many further trials of each case to the tally."""

    def finish(self, planned: Mapping[str, int] | None = None) -> Outcome:
        """Return the results. `planned` gives the trials of each case that were not reruns."""


class Entry(NamedTuple):
    """One trial of the new agent."""

    kind: Kind
    new: TrialFigures
    # The old agent's trial with the same number and seed, at the new run's prices.
    old: TrialFigures | None = None


# Those of one case.
Entries = tuple[Entry, ...]


class TrialLedger:
    """Runs the trials that a check's tests ask for. All the bars of the check share one."""

    def __init__(
        self,
        source: TrialSource,
        old_agents: OldAgents,
        on_kind: KindListener | None,
        *,
        has_max_trials: bool,
    ) -> None:
        """The trials that the source has had so far are replays, or those of earlier attempts."""
        self.source = source
        self._old_agents = old_agents
        self._on_kind = on_kind or (lambda kind, counts: None)
        self._keeper = Keeper[Entry]()
        # By the id of each case, in the order in which they were run.
        self.entries = _carried_entries(source, self._keeper)
        # How many of each case's first entries were carried over, unless none was.
        self._carried: dict[str, int] = {}
        self.carry_all()
        # The trials of each case that both agents together have had in this check, if any bar
        # limits them.
        self._spent: Counter[str] | None = Counter() if has_max_trials else None
        self._why_not_runnable: str | None = None

    def of_kind(self, case_id: str, kind: Kind) -> Entries:
        """Return a case's entries of one kind."""
        return tuple(entry for entry in self.entries[case_id] if entry.kind == kind)

    def carry_all(self) -> None:
        """Count every trial so far as carried over, so that the tests go on as in a re-run."""
        counts = ((id, self.entries.count(id)) for id in self.entries)
        self._carried = {id: count for id, count in counts if count}

    def carried(self, case_id: str) -> Entries:
        """Return a case's entries that were carried over."""
        return self.entries[case_id][: self._carried[case_id]] if case_id in self._carried else ()

    @property
    def has_added(self) -> bool:
        """Return whether any trial has been entered since those that were carried over."""
        return sum(map(self.entries.count, self.entries)) > sum(self._carried.values())

    def add_alone(self, trials: Mapping[str, int], rules: GateManifest) -> None:
        """Run this many further trials of each case, as far as `max_trials` allows."""
        trials = self._allowed(trials, rules, trials_each=1)
        if not trials:
            return
        self.source.measure(trials)
        for case_id, count in trials.items():
            self._spend(case_id, count)
            self._enter_alone(case_id, count)

    def add_pairs(
        self, kind: Kind, pairs: Mapping[str, int], reference: Reference, rules: GateManifest
    ) -> None:
        """Run further pairs with the agent behind each case of `reference`. Raise NotRunnable."""
        if self._why_not_runnable is not None:
            raise NotRunnable(self._why_not_runnable)
        by_origin: dict[Origin, dict[str, int]] = defaultdict(dict)
        for case_id, count in self._allowed(pairs, rules, trials_each=2).items():
            origin = reference.origins.get(case_id) or Origin.of(reference.results)
            by_origin[origin][case_id] = count
        try:
            for origin, batch in by_origin.items():
                self._add_batch(kind, origin, batch, reference, rules)
        except NotRunnable as reason:
            self._why_not_runnable = str(reason)
            raise

    def _allowed(
        self, wanted: Mapping[str, int], rules: GateManifest, trials_each: int
    ) -> Mapping[str, int]:
        """Return the counts, all above zero, cut to what is left after the trials for every bar."""
        if not rules.max_trials or self._spent is None:
            return wanted
        allowed = {}
        for case_id, count in wanted.items():
            room = (rules.max_trials - self._spent[case_id]) // trials_each
            if room > 0:
                allowed[case_id] = min(count, room)
        return allowed

    def _spend(self, case_id: str, trials: int) -> None:
        if self._spent is not None:
            self._spent[case_id] += trials

    def _add_batch(
        self,
        kind: Kind,
        origin: Origin,
        batch: Mapping[str, int],
        reference: Reference,
        rules: GateManifest,
    ) -> None:
        tally = self.source.tally
        counts_before = {case_id: tally.count(case_id) for case_id in batch}
        self._on_kind(kind, counts_before)
        try:
            old_tally = self._old_agents.measure_pairs(origin, batch)
            entries = RecordsByCase(self._keeper)
            for case_id, count in batch.items():
                entries.add(case_id, self._latest_pairs(kind, case_id, count, old_tally))
            self._require_fair(kind, entries, reference, rules, old_tally)
        except NotRunnable:
            # The new agent's trials are paid for, and are as good as any that it ran alone.
            self._on_kind("alone", counts_before)
            for case_id, count in counts_before.items():
                added = tally.count(case_id) - count
                self._spend(case_id, 2 * added)
                if not self.source.run.is_partly_touched(case_id):
                    self._enter_alone(case_id, added)
            raise
        for case_id in entries:
            self._spend(case_id, 2 * entries.count(case_id))
        self.entries.add_all(entries)

    def _enter_alone(self, case_id: str, count: int) -> None:
        latest = _latest(self.source.tally, case_id, count)
        self.entries.add(case_id, (Entry("alone", trial) for trial in latest))

    def _latest_pairs(self, kind: Kind, case_id: str, count: int, old_tally: Tally) -> Entries:
        tally = self.source.tally
        pairs = zip(_latest(tally, case_id, count), _latest(old_tally, case_id, count), strict=True)
        return tuple(
            Entry(kind, new, repriced_trial(old, old_tally.prices, tally.prices))
            for new, old in pairs
        )

    def _require_fair(
        self,
        kind: Kind,
        latest: Mapping[str, Entries],
        reference: Reference,
        rules: GateManifest,
        old_tally: Tally,
    ) -> None:
        """Raise NotRunnable unless the pairs of this kind, with the latest, are fit to count."""
        rows = chain(self.entries.values(), latest.values())
        if all(fairness.has_answered(entry.old) for row in rows for entry in row if entry.old):
            return
        cases = {}
        for case_id, case in self.source.tally.cases.items():
            entries = self.of_kind(case_id, kind) + latest.get(case_id, ())
            if not (entries or case_id in latest):
                continue
            recorded = reference.results.cases.get(case_id)
            cases[case_id] = PairedCase(
                recorded if recorded and recorded.fingerprint == case.fingerprint else None,
                old=tuple(entry.old for entry in entries if entry.old),
                new=tuple(entry.new for entry in entries),
            )
        latest_cases = [cases[case_id] for case_id in latest]
        fairness.require_measured(latest_cases, rules.min_coverage, old_tally)
        fairness.require_usual_errors(list(cases.values()), fairness.SUITE_LEVEL, old_tally)
        if kind == "case_pairs":
            for paired in latest_cases:
                fairness.require_usual_errors([paired], fairness.CASE_LEVEL, old_tally)


def _carried_entries(source: TrialSource, keeper: Keeper[Entry]) -> RecordsByCase[Entry]:
    """Return an entry for each trial in the source. One without a stored partner counts alone."""
    tally = source.tally
    old_tallies = {kind: Tally(tally.cases) for kind in PAIR_KINDS if source.run.carried}
    for kind, old_tally in old_tallies.items():
        for trial in carried_partners(source.folder, kind):
            old_tally.add(trial)

    entries = RecordsByCase(keeper)
    for case_id in tally.cases:
        own = tally.trial_figures(case_id)[source.run.replays_of(case_id) :]
        partners: dict[int, tuple[Kind, TrialFigures]] = {}
        for kind, old_tally in old_tallies.items():
            for old in old_tally.trial_figures(case_id):
                partners[old.number] = (kind, repriced_trial(old, old_tally.prices, tally.prices))
        row = []
        for new in own:
            if new.number in partners:
                kind, old = partners[new.number]
                row.append(Entry(kind, new, old))
            else:
                row.append(Entry("alone", new))
        entries.add(case_id, row)
    return entries


def _latest(tally: Tally, case_id: str, count: int) -> list[TrialFigures]:
    return tally.trial_figures(case_id)[tally.count(case_id) - count :]
