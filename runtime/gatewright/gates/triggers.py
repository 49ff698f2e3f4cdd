"""What the trigger of a check decides: whether a gate runs, and whether it may replay."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.bars import Bar
from gatewright.gates.comparing.comparison import Drift
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.pull_requests.watch import changes_beside_recordings, changes_that_concern
from gatewright.spec.diagnostics import listed
from gatewright.spec.gate import Trigger

_WHEN: dict[Trigger, str] = {
    "pull_request": "on pull requests",
    "schedule": "on a schedule",
    "manual": "by hand",
}
_MOST_CHANGES_NAMED = 3


class RunChoice(NamedTuple):
    """Whether a gate runs, and why."""

    runs: bool
    reason: str


def choose_whether_to_run(
    plan: Plan,
    gate: Gate,
    bars: Sequence[Bar],
    base: BaseCommit | None,
    trigger: Trigger | None,
    locks: Drift | None,
) -> RunChoice:
    """Choose for a gate that the command does not name. `locks` are the change's edits of locks."""
    if trigger is None:
        return RunChoice(True, "every gate runs")
    wanted = {"manual", "schedule"} if trigger == "manual" else {trigger}
    triggered = [bar for bar in bars if bar.rules.triggers & wanted]
    if not triggered:
        occasions = [words for name, words in _WHEN.items() if name in gate.rules.triggers]
        return RunChoice(False, f"it runs only {' and '.join(occasions)}")
    if base is None or trigger != "pull_request":
        return RunChoice(True, f"it runs {_WHEN[trigger]}")
    choice = _choose_by_changes(plan, gate, bars, triggered, base)
    if locks and not choice.runs:
        # A lock that is gone is no longer among the gate's own files.
        return RunChoice(True, f"{listed(locks.names, _MOST_CHANGES_NAMED)} changed")
    return choice


def may_fall_back(bars: Sequence[Bar], trigger: Trigger | None) -> bool:
    """Return whether the gate may be replayed where its secrets are absent."""
    if _looks_for_drift(trigger):
        return False
    # An incremental check does without a key too, and does not believe the change's recordings.
    if all(bar.rules.incremental and not bar.rules.limits_latency for bar in bars):
        return False
    return all(bar.rules.fallback or bar.rules.mode != "live" for bar in bars)


def may_be_incremental(bars: Sequence[Bar], trigger: Trigger | None) -> bool:
    """Return whether the check may start from the baseline's recordings."""
    # A team's own scheduled workflow may name no trigger.
    is_scheduled = trigger is None and os.environ.get("GITHUB_EVENT_NAME") == "schedule"
    if is_scheduled or _looks_for_drift(trigger):
        return False
    return all(bar.rules.checks_incrementally for bar in bars)


def _choose_by_changes(
    plan: Plan, gate: Gate, bars: Sequence[Bar], triggered: Sequence[Bar], base: BaseCommit
) -> RunChoice:
    """Choose for a pull request, by what the `triggered` bars watch."""
    patterns: set[str] = set()
    for bar in triggered:
        if not bar.rules.watch:
            return RunChoice(True, "it runs on every change")
        patterns.update(bar.rules.watch)

    watch = sorted(patterns)
    changes = changes_beside_recordings(plan, gate, base)
    changed = changes_that_concern(plan, gate, watch, bars[0].baseline, changes)
    if changed:
        return RunChoice(True, f"{listed(changed, _MOST_CHANGES_NAMED)} changed")
    return RunChoice(False, f"nothing changed in {listed(watch)}, or in the gate's own files")


def _looks_for_drift(trigger: Trigger | None) -> bool:
    """Return whether the run is scheduled or manual. A replay says nothing of drift."""
    return trigger in ("schedule", "manual")
