"""Whether the baseline's recordings can stand in for live trials in this check, and which can."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.references import Origin
from gatewright.gates.incremental.recorded import BaselineRecordings, open_recordings
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.verdict import Finding, finding
from gatewright.runtime.scoring.score import scorer_fingerprints

_REFRESHED = "this change's own baseline has other results for it"


class ChosenRecordings(NamedTuple):
    """The recordings that a check starts from, or a note that says why it has none."""

    recordings: BaselineRecordings | None = None
    notes: Sequence[Finding] = ()


@contextmanager
def choose_recordings(
    plan: Plan, gate: Gate, bars: Sequence[Bar], base: BaseCommit | None
) -> Iterator[ChosenRecordings]:
    """Yield the recordings for a check that may be incremental. They last as long as the block."""
    if any(bar.rules.limits_latency for bar in bars):
        yield _nothing_to_replay("the gate limits latency, which a replay does not show")
        return
    with open_recordings(plan, gate, base) as recordings:
        if recordings is None:
            owner = "the base commit's baseline" if base else "the baseline"
            yield _nothing_to_replay(f"{owner} has no recordings (`gatewright doctor` says more)")
        elif bars[0].baseline is None or bars[0].baseline.cases != recordings.baseline.cases:
            yield _nothing_to_replay("this change replaces the baseline that has the recordings")
        elif _has_edited_scorers(gate, recordings):
            yield _nothing_to_replay("a scorer has changed since the baseline")
        else:
            yield ChosenRecordings(_without_refreshed_cases(recordings, bars[-1]))


def marked_if_of_checked_agent(plan: Plan, gate: Gate, bar: Bar) -> Bar:
    """Return the bar, marked if the change recorded it and has not edited its agent since."""
    if not (bar.is_recorded_by_change and bar.baseline):
        return bar
    # Imported late, since few checks need it.
    from gatewright.gates.confirming.search import edits_since

    edits = edits_since(Origin.of(bar.baseline), plan, gate.target)
    return replace(bar, is_of_checked_agent=not edits)


def _nothing_to_replay(reason: str) -> ChosenRecordings:
    note = finding("incremental", "pass", f"nothing is replayed: {reason}")
    return ChosenRecordings(notes=[note])


def _has_edited_scorers(gate: Gate, recordings: BaselineRecordings) -> bool:
    recorded = recordings.baseline.scorers
    current = scorer_fingerprints(gate.eval)
    return any(current[name] != recorded[name] for name in current.keys() & recorded.keys())


def _without_refreshed_cases(recordings: BaselineRecordings, own_bar: Bar) -> BaselineRecordings:
    """Leave out the cases of a deterministic gate whose results the change has refreshed.

    The provider may answer them otherwise by now, and the old answers would then fail its bar.
    """
    own = own_bar.baseline
    if own is None or not own_bar.rules.deterministic:
        return recordings
    before = recordings.baseline.cases
    refreshed = {
        id
        for id in recordings.trials
        if id in own.cases and own.cases[id].grades != before[id].grades
    }
    return replace(
        recordings,
        trials={id: trials for id, trials in recordings.trials.items() if id not in refreshed},
        problems={**recordings.problems, **dict.fromkeys(sorted(refreshed), _REFRESHED)},
    )
