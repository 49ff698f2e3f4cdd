"""Letting a statistical gate's sequential test choose the trials of a run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from gatewright.gates.bars import Bar
from gatewright.gates.baselines.references import Reference
from gatewright.gates.comparing.repricing import repriced
from gatewright.gates.confirming.pairing import OldAgents
from gatewright.gates.evaluation.measurement import SequentialStop
from gatewright.gates.old_baselines.allowance import Allowance
from gatewright.gates.rules.limits.dilution import undiluted_limits
from gatewright.gates.rules.prohibitions.precedents import Precedents
from gatewright.gates.rules.sequential.rule import SequentialRule
from gatewright.gates.rules.sequential.terms import BarTerms, CheckTerms
from gatewright.gates.rules.supply import Kind, NotRunnable, Replays, TrialCounts
from gatewright.gates.running.ledger import Entries, KindListener, TrialLedger, TrialSource
from gatewright.gates.running.recovery import is_recovering
from gatewright.gates.running.replay_arrays import replay_arrays
from gatewright.gates.running.trial_arrays import TrialArrays
from gatewright.gates.stats.samples import Counts, OrderedTrials, Sample, baseline_sample
from gatewright.gates.verdict import verdict_of
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import Run
from gatewright.spec.gate import GateManifest


class SequentialSampler:
    """Draws the trials of one run for each bar in turn. The bars share the false-alarm rate."""

    def __init__(self, bars: Sequence[Bar], *, waives_drift: bool) -> None:
        self._bars = bars
        self._waives_drift = waives_drift
        # Where the test of each bar stopped, once the run has been sampled.
        self.stops: list[SequentialStop] = []

    def sample(
        self, source: TrialSource, old_agents: OldAgents, on_kind: KindListener | None = None
    ) -> Outcome:
        """Draw trials until every bar's test has stopped, and finish the new agent's run."""
        has_max_trials = any(bar.rules.max_trials for bar in self._bars)
        # The ledger is freed before the results are made, which need its memory.
        planned = self._draw(
            TrialLedger(source, old_agents, on_kind, has_max_trials=has_max_trials)
        )
        return source.finish(planned)

    def _draw(self, ledger: TrialLedger) -> dict[str, int]:
        """Draw all the trials, and return how many of each case were not reruns."""
        source = ledger.source
        self._test_all(ledger)
        while self._should_go_on(ledger):
            ledger.carry_all()
            self._test_all(ledger)
        counted = zip(ledger.entries, self.stops[0].decision.counted.tolist(), strict=True)
        planned = {}
        for id, count in counted:
            planned[id] = source.run.replays_of(id) + count
            if not source.run.is_partly_touched(id):
                # Pairs for the mean are no reruns of failures, so they count for the run's own.
                planned[id] += len(ledger.of_kind(id, "suite_pairs"))
        return planned

    def _test_all(self, ledger: TrialLedger) -> None:
        """Test the trials against every bar.

        Untouched cases go live for a baseline that the change recorded only if it would otherwise
        block the check.
        """
        self.stops = []
        for bar in self._bars:
            spares_untouched = bool(self.stops) and bar.is_recorded_by_change
            stop = self._test(bar, ledger, may_widen=not spares_untouched)
            is_incremental = ledger.source.run.is_incremental
            if spares_untouched and is_incremental and self._is_only_blocker(stop):
                # The provider may have got better between the recordings and that baseline.
                stop = self._test(bar, ledger, may_widen=True)
            self.stops.append(stop)

    def _is_only_blocker(self, stop: SequentialStop) -> bool:
        """Return whether only the second bar blocks the check. Doubt about its scores does not."""
        blocks = stop.decision.verdict == "fail" or verdict_of(stop.decision.limits) != "pass"
        return blocks and self.stops[0].decision.verdict == "pass"

    def _should_go_on(self, ledger: TrialLedger) -> bool:
        """Return whether this re-run should add further trials, since a collapse seems to be over.

        Otherwise the user would need several re-runs to outweigh the earlier failures.
        """
        decisions = [stop.decision for stop in self.stops]
        carried = ledger.source.run.carried
        if not carried or all(decision.verdict == "pass" for decision in decisions):
            return False
        for bar, decision in zip(self._bars, decisions, strict=True):
            has_sighting = any(ruling.verdict == "fail" for ruling in decision.prohibitions)
            if has_sighting or decision.is_cut_short or bar.rules.max_trials:
                return False
        return ledger.has_added and is_recovering(ledger.entries, carried, self._bars[0].rules)

    def _test(self, bar: Bar, ledger: TrialLedger, *, may_widen: bool) -> SequentialStop:
        source = ledger.source
        allowance = Allowance.of(bar, source.run)
        rules = self._rules_of(allowance)
        supply = _Supply(ledger, bar, allowance, self._why_unpaired(bar, source.run))
        reference = bar.mean_reference
        held = bar.baseline.held if bar.baseline else None
        bar_terms = BarTerms(
            protected=supply.sample_of(bar.case_reference) if held and held.protected else None,
            for_limits=None if rules.max_cost_growth is None else supply.repriced_reference,
            more_limits=undiluted_limits(bar, supply.fingerprints),
            precedents=self._precedents(bar, supply),
            figures_apart=reference.figures_apart if reference else (),
            is_unchanged_since_0_1=allowance.is_granted,
            is_recorded_by_change=bar.is_recorded_by_change,
            is_of_checked_agent=bar.is_of_checked_agent,
        )
        least = np.array([case.min_trials for case in source.tally.cases.values()])
        test = SequentialRule(
            rules,
            supply.sample_of(reference),
            bar=bar_terms,
            check=CheckTerms(least, waives_drift=self._waives_drift, may_widen=may_widen),
            replays=supply.replays(self._bars[0]),
        )
        return SequentialStop(test.decide(supply), allowance)

    def _precedents(self, bar: Bar, supply: "_Supply") -> Precedents:
        """Return what a bar holds prohibitions to. Only the first bar can ask the old agent."""
        first_bar = self._bars[0]
        if bar is first_bar:
            return supply.precedents_of(bar)
        return replace(supply.precedents_of(bar), earlier=supply.precedents_of(first_bar))

    def _rules_of(self, allowance: Allowance) -> GateManifest:
        """Return a bar's rules, with its share of false alarms."""
        rules = allowance.rules_in_force
        false_alarm_rate = rules.false_alarm_rate / len(self._bars)
        return rules.model_copy(update={"false_alarm_rate": false_alarm_rate})

    def _why_unpaired(self, bar: Bar, run: Run) -> str | None:
        """Return why a bar gets no pairs, or None if it may. An empty reason is not reported."""
        # No provider drifts in a replay, nor since a baseline that the change itself records.
        if run.mode != "live" or bar.baseline != self._bars[0].baseline:
            return ""
        if any(each.rules.control is False for each in self._bars):
            return "the gate says `control: false`"
        return None


@dataclass
class _LatePairs:
    """Pairs that are laid out only once the caller has let go of the large arrays before them."""

    lay_out_old: Callable[[], OrderedTrials]
    lay_out_new: Callable[[], OrderedTrials]

    @cached_property
    def old(self) -> OrderedTrials:
        return self.lay_out_old()

    @cached_property
    def new(self) -> OrderedTrials:
        return self.lay_out_new()


@dataclass
class _Supply:
    """The `TrialSupply` of one bar, with a row for each case of the run."""

    ledger: TrialLedger
    bar: Bar
    allowance: Allowance
    why_unpaired: str | None

    @property
    def fingerprints(self) -> dict[str, str]:
        """Return the fingerprint of each case by its id, in the order of the rows."""
        return {case.id: case.fingerprint for case in self.ledger.source.tally.cases.values()}

    def sample_of(self, reference: Reference | None) -> Sample:
        """Return the results of a reference as they were recorded."""
        return baseline_sample(reference.results if reference else None, self.fingerprints)

    def precedents_of(self, bar: Bar) -> Precedents:
        """Return how often the results that protect each case broke its prohibitions."""
        reference = bar.case_reference
        results = reference.results if reference else None
        return Precedents.of(results, self.fingerprints, self.ledger.source.run.scorers)

    def replays(self, recorded_bar: Bar) -> Replays | None:
        """Return what the replays of an incremental check gave. They are of that bar's baseline."""
        source = self.ledger.source
        baseline = self.bar.baseline
        if source.run.survey is None or baseline is None:
            return None
        is_held = baseline.held is not None or baseline != recorded_bar.baseline
        return replay_arrays(source.run.survey, source.tally, self._arrays, is_held)

    def repriced_reference(self) -> Sample:
        """Return the results that the mean is held to, at the prices that the run has met."""
        reference = self.bar.mean_reference
        if reference is None:
            return self.sample_of(None)
        source = self.ledger.source
        so_far = source.run.model_copy(
            update={"cases": source.tally.results(), "prices": source.tally.prices}
        )
        results = repriced(reference.results, so_far, self.allowance.is_granted)
        return baseline_sample(results, self.fingerprints)

    @property
    def carried(self) -> TrialCounts:
        """Return what earlier attempts have measured."""
        counts = TrialCounts.zeros(len(self.ledger.entries))
        for row, case_id in enumerate(self.ledger.entries):
            for entry in self.ledger.carried(case_id):
                kind = "alone" if self._takes_pairs_as_alone(case_id) else entry.kind
                getattr(counts, kind)[row] += 1
        return counts

    def alone(self, wanted: Counts) -> OrderedTrials:
        """Run the trials that are missing, and return the first `wanted` of each case."""
        self.ledger.add_alone(self._missing("alone", wanted), self.bar.rules)
        return self._new_side("alone", wanted)

    def suite_pairs(self, wanted: Counts) -> _LatePairs:
        """Run and return pairs with the agent that the mean is held to. Raise NotRunnable."""
        return self._pairs("suite_pairs", wanted, self.bar.mean_reference)

    def case_pairs(self, wanted: Counts) -> _LatePairs:
        """Run and return pairs with the agent that each case is held to. Raise NotRunnable."""
        return self._pairs("case_pairs", wanted, self.bar.case_reference)

    @cached_property
    def _arrays(self) -> TrialArrays:
        return TrialArrays(self.ledger.source.tally, self.allowance)

    def _pairs(self, kind: Kind, wanted: Counts, reference: Reference | None) -> _LatePairs:
        if reference is None or self.why_unpaired is not None:
            raise NotRunnable(self.why_unpaired or "")
        self.ledger.add_pairs(kind, self._missing(kind, wanted), reference, self.bar.rules)
        return _LatePairs(
            partial(self._old_side, kind, wanted), partial(self._new_side, kind, wanted)
        )

    def _new_side(self, kind: Kind, wanted: Counts) -> OrderedTrials:
        rows = self._first(kind, wanted)
        trials = ([entry.new for entry in row] for row in rows)
        return self._arrays.of(trials, int(wanted.max()))

    def _old_side(self, kind: Kind, wanted: Counts) -> OrderedTrials:
        rows = self._first(kind, wanted)
        trials = ([entry.old for entry in row if entry.old] for row in rows)
        return self._arrays.of(trials, int(wanted.max()))

    def _missing(self, kind: Kind, wanted: Counts) -> dict[str, int]:
        counts = zip(self.ledger.entries, wanted.tolist(), strict=True)
        missing = ((id, count - len(self._entries(id, kind))) for id, count in counts if count)
        return {id: count for id, count in missing if count > 0}

    def _first(self, kind: Kind, wanted: Counts) -> Iterator[Entries]:
        counts = zip(self.ledger.entries, wanted.tolist(), strict=True)
        return (self._entries(id, kind)[:count] if count else () for id, count in counts)

    def _entries(self, case_id: str, kind: Kind) -> Entries:
        if self._takes_pairs_as_alone(case_id):
            return self.ledger.entries[case_id]
        return self.ledger.of_kind(case_id, kind)

    def _takes_pairs_as_alone(self, case_id: str) -> bool:
        """Return whether the other bar's pairs are trials like any, as to a bar without pairs."""
        is_unpaired = self.why_unpaired is not None
        return is_unpaired and not self.ledger.source.run.is_partly_touched(case_id)
