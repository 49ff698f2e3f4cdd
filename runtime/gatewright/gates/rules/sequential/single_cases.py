"""Settling the single cases of a statistical gate, with further trials only of those in doubt."""

from dataclasses import dataclass, field

import numpy as np

from gatewright.gates.rules.draws import Draws
from gatewright.gates.rules.scopes.scope import Scope
from gatewright.gates.stats.betting import PairedEvidence, Stakes, weigh_pairs
from gatewright.gates.stats.broken import CaseWatch, Standing
from gatewright.gates.stats.ratio import is_proof
from gatewright.gates.stats.samples import Counts, Sample
from gatewright.runtime.records.arithmetic import EPSILON
from gatewright.spec.gate import GateManifest

# Pairs clear a suspect once they rule out that it passes this much less often than the old agent.
_STAKES = Stakes(tolerated=0, drop=0.4, expected_square=0.5, weight_of_guess=4)
_CHANCE_OF_A_MISS = 0.005
_FIRST_PAIRS = 8
# Where replays stand in for most cases, a few pairs are much of the cost. So until a case has had
# this many, it is looked at after each.
_PAIRS_ONE_BY_ONE = 20
# The most that one attempt adds to a case: trials alone, and pairs.
MOST_TRIALS_ALONE = 64
MOST_PAIRS = 150


@dataclass
class CaseFindings:
    """The cases that were not simply cleared, by their rows in the samples."""

    broken: set[int] = field(default_factory=set)
    # These may have broken, but the trials that were allowed or measured are too few to tell.
    unsettled: set[int] = field(default_factory=set)
    # These do worse than in the baseline, but no worse than the old agent does now.
    drifted: set[int] = field(default_factory=set)
    # Whether pairs with the old agent were run.
    is_confirmed: bool = False
    # Those of the broken cases that the pairs could neither prove nor clear.
    unproven: set[int] = field(default_factory=set)


class CaseTest:
    """The test of each case against the results that protect it."""

    def __init__(self, rules: GateManifest, protected: Sample, level: float, scope: Scope) -> None:
        # A graded score must fall by more than this for its case to count as broken.
        self._margin = max(rules.tolerance, rules.drop_to_catch)
        self._most_regressed = rules.max_regressed_cases
        self._is_graded = protected.is_graded
        # Half is for the stored results, and half for the pairs.
        self._level = level / 2
        self._scope = scope
        self._protected = protected
        self._watch = self._watch_of(int(scope.is_drawn.sum()))

    def broken_in_replays(self, replayed: Sample, rows: list[int], *, is_exact: bool) -> set[int]:
        """Return which of these cases fell by as much as pairs would have to rule out."""
        fallen = {row for row in rows if self._watch.has_fallen_by(replayed, row, _STAKES.drop)}
        if is_exact or not fallen:
            return fallen
        return fallen & self.proven_broken(replayed)

    def proven_broken(self, after: Sample) -> set[int]:
        """Return the cases that a sample of the whole suite proves to have broken."""
        uncleared = self._watch_of(len(after.scores)).uncleared(after)
        return {row for row, standing in uncleared.items() if standing is Standing.BROKEN}

    def count_doubtful(self, after: Sample) -> int:
        """Return how many cases seem to have broken, by the trials so far."""
        findings = self.at_one_look(after)
        return len(findings.broken) + len(findings.unsettled)

    def at_one_look(self, alone: Sample) -> CaseFindings:
        """Judge the trials that there are against the stored results."""
        after = self._scope.whole_cases(alone)
        findings = CaseFindings()
        for row, standing in self._watch.uncleared(after).items():
            if standing is Standing.BROKEN:
                findings.broken.add(row)
            elif standing is Standing.SUSPECT or self._watch.has_stopped_passing(after, row):
                findings.unsettled.add(row)
        return findings

    def against_baseline(self, draws: Draws) -> CaseFindings:
        """Run the doubtful cases alone until each is cleared or proven broken, if it can be."""
        return self.at_one_look(self._rerun(draws, {Standing.OPEN, Standing.SUSPECT}))

    def in_pairs(self, draws: Draws) -> CaseFindings:
        """Find the suspects, and decide each beside the old agent. Raise NotRunnable."""
        stored = self.at_one_look(self._rerun(draws, {Standing.OPEN}))
        carried_rows = np.flatnonzero(draws.carried.case_pairs).tolist()
        suspects = sorted({*stored.broken, *stored.unsettled, *carried_rows})
        if not suspects or draws.lacks_coverage:
            return CaseFindings(unsettled=stored.broken | stored.unsettled)
        draws.require_room_for_pairs(np.array(suspects))

        findings = CaseFindings(unsettled=set(suspects), is_confirmed=True)
        while len(findings.broken) <= self._most_regressed and not draws.lacks_coverage:
            wanted = _with_more_pairs(draws, sorted(findings.unsettled), self._scope.is_narrow)
            if (wanted == draws.counts.case_pairs).all():
                break
            # The suspects were picked on other trials, so only they share the level.
            self._judge_pairs(*draws.case_pairs(wanted), self._level / len(suspects), findings)

        if not draws.lacks_coverage:
            # What the allowed pairs could not clear stays as the stored results have it.
            findings.unproven = findings.unsettled & stored.broken
        findings.broken |= findings.unproven
        findings.unsettled -= findings.broken
        findings.drifted &= stored.broken | stored.unsettled
        return findings

    def _watch_of(self, cases: int) -> CaseWatch:
        return CaseWatch(self._protected, self._margin, self._level, max(cases, 1))

    def _rerun(self, draws: Draws, standings: set[Standing]) -> Sample:
        """Run the cases with these standings again while there are any, and return all trials."""
        while True:
            counts = draws.counts.alone
            after = draws.alone(counts)
            uncleared = self._watch.uncleared(self._scope.whole_cases(after))
            rows = [row for row, standing in uncleared.items() if standing in standings]
            if draws.lacks_coverage:
                # The check cannot pass, but a case whose own trials are measured can still fail it.
                rows = [row for row in rows if after.score.size[row] == counts[row]]
            broken = sum(standing is Standing.BROKEN for standing in uncleared.values())
            is_decided = Standing.SUSPECT in standings and broken > self._most_regressed
            allowed = np.minimum(draws.room, draws.carried.alone + MOST_TRIALS_ALONE - counts)
            # One at a time at first, when a flaky case is likely to pass; then in fewer rounds.
            more = np.zeros_like(counts)
            more[rows] = np.clip(np.maximum(counts // 3, 1), 0, np.maximum(allowed, 0))[rows]
            if is_decided or not more.any():
                return after
            del after
            draws.alone(counts + more)

    def _judge_pairs(self, old: Sample, new: Sample, level: float, findings: CaseFindings) -> None:
        for row in sorted(findings.unsettled):
            evidence = self._weigh(old, new, row)
            # Clearing comes first, since no number of ties on a re-run undoes the proof of a fall.
            if all(is_proof(each.of_no_drop, _CHANCE_OF_A_MISS) for each in evidence):
                findings.unsettled.remove(row)
                if self._watch.is_clearly_worse(old, row):
                    findings.drifted.add(row)
            elif any(is_proof(each.of_fall, level / len(evidence)) for each in evidence):
                findings.unsettled.remove(row)
                findings.broken.add(row)

    def _weigh(self, old: Sample, new: Sample, row: int) -> list[PairedEvidence]:
        """Return the evidence on a case's passes and, if it is graded, on its scores."""
        falls = [old.passes[[row]] - new.passes[[row]]]
        if self._is_graded:
            in_score = old.scores[[row]] - new.scores[[row]]
            falls.append(np.sign(in_score) * (np.abs(in_score) > self._margin + EPSILON))
        return [weigh_pairs(each, _STAKES) for each in falls]


def _with_more_pairs(draws: Draws, rows: list[int], is_narrow: bool) -> Counts:
    """Return the pairs of each case at the next look, at which only these rows get more."""
    counts = draws.counts.case_pairs
    allowed = np.minimum(draws.room // 2, draws.carried.case_pairs + MOST_PAIRS - counts)
    step = np.where(counts > draws.carried.case_pairs, counts // 3, counts // 2)
    step = np.maximum(step, 4)
    if is_narrow:
        step[(counts > draws.carried.case_pairs) & (counts < _PAIRS_ONE_BY_ONE)] = 1
    more = np.clip(np.where(counts > 0, step, _FIRST_PAIRS), 0, allowed)
    wanted = counts.copy()
    wanted[rows] += more[rows]
    return wanted
