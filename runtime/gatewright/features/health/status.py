"""Where each gate stands, and what to do next."""

import os
import shlex
from collections.abc import Sequence
from os.path import relpath
from pathlib import Path
from typing import Literal, NamedTuple

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.rendering.pipeline import pending_changes
from gatewright.compiler.repository.git import git
from gatewright.gates.approval import why_unapproved
from gatewright.gates.baselines.baseline import read_baseline
from gatewright.gates.comparing.comparison import Drift
from gatewright.gates.comparing.staleness import Fingerprints, staleness
from gatewright.gates.old_baselines.locks import locks_changed_since, locks_when_committed
from gatewright.gates.stored.judged import read_judged
from gatewright.gates.stored.lookup import is_run_for
from gatewright.gates.verdict import Verdict
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.results import Summary, summarise
from gatewright.runtime.records.runs import Run, finished_runs
from gatewright.runtime.records.trial import Source
from gatewright.spec.diagnostics import BadInput

BaselineState = Literal["current", "drifted", "stale", "missing", "damaged"]


class LastRun(Record):
    """The latest stored run of a gate's target on its eval."""

    id: str
    smoke: bool
    # Whether it is of the target, the cases and the rules as they are now.
    is_current: bool
    score: float | None
    # None if no gate made the run.
    verdict: Verdict | None


class GateStatus(Record):
    """The state of a gate's baseline, approval and runs."""

    id: str
    target: str
    eval: str
    baseline: BaselineState
    # The baseline's figures, and where they came from.
    summary: Summary | None = None
    source: Source | None = None
    # How the cases, the scorers and the target's id differ from the baseline's.
    stale: list[str] = []
    # How the surfaces differ from the baseline's.
    surfaces: Drift | None = None
    # Why the eval may not decide a check yet.
    unapproved: str | None
    last_run: LastRun | None
    # Whether the latest run of the full split is current.
    is_measured: bool
    # The cases that took a novel route in the last run, if that run is current.
    novel_routes: list[str]
    next_step: str | None = None

    @property
    def has_usable_baseline(self) -> bool:
        """Return whether the gate has a baseline that it can compare a run with."""
        return self.baseline in ("current", "drifted")

    @property
    def current_run(self) -> LastRun | None:
        """Return the last run, unless it is outdated."""
        if self.last_run and self.last_run.is_current:
            return self.last_run
        return None


class _BaselineStatus(NamedTuple):
    """The part of a gate's status that comes from its baseline."""

    state: BaselineState
    summary: Summary | None = None
    source: Source | None = None
    stale: Sequence[str] = ()
    surfaces: Drift | None = None


def gate_statuses(plan: Plan, gates: Sequence[Gate], runs_dir: Path) -> list[GateStatus]:
    """Return the status of each gate, from the files and the stored runs. Nothing is run."""
    runs = [run for run in finished_runs(runs_dir) if not (run.is_auxiliary or run.shard)]
    runs.sort(key=lambda run: run.started, reverse=True)
    statuses = []
    for gate in gates:
        runs_of_gate = [run for run in runs if is_run_for(gate, run)]
        statuses.append(_gate_status(plan, gate, runs_dir, runs_of_gate))
    return statuses


def steps_for_ci(plan: Plan, gates: Sequence[Gate]) -> list[str]:
    """Return the commands that supply what CI would miss, though every gate works here."""
    steps = []
    if pending_changes(plan):
        steps.append("gatewright compile")
    for file in _untracked_baselines(plan, gates):
        steps.append(shlex.join(["git", "add", relpath(file)]))
    return steps


def next_step(status: GateStatus) -> str | None:
    """Return the command that the gate needs most, or None if it needs nothing."""
    if status.unapproved:
        return f"gatewright evals review {status.eval}"
    if not status.has_usable_baseline:
        return f"gatewright baseline update {status.id}"
    if status.current_run:
        return _step_after_run(status, status.current_run)
    has_outdated_verdict = status.last_run is not None and status.last_run.verdict is not None
    if status.baseline == "drifted" or has_outdated_verdict:
        return f"gatewright gate {status.id}"
    return None


def _step_after_run(status: GateStatus, run: LastRun) -> str | None:
    if run.verdict in ("fail", "unknown"):
        return f"gatewright diagnose {status.id}"
    if status.novel_routes:
        return f"gatewright path-compare {run.id}"
    if status.baseline != "drifted":
        return None
    if run.verdict == "pass":
        return f"gatewright promote {status.id}"
    return f"gatewright gate {status.id}"


def _gate_status(plan: Plan, gate: Gate, runs_dir: Path, runs: Sequence[Run]) -> GateStatus:
    """Return the status of a gate whose runs are `runs`, the latest first."""
    last_run = None
    novel_routes = []
    if runs:
        last_run = _last_run(plan, gate, runs_dir, runs[0])
        if last_run.is_current:
            novel_routes = list(runs[0].behaviour.novel_routes)
    last_full_run = next((run for run in runs if not run.smoke), None)
    baseline = _baseline_status(plan, gate)

    status = GateStatus(
        id=gate.id,
        target=gate.target.id,
        eval=gate.eval.id,
        baseline=baseline.state,
        summary=baseline.summary,
        source=baseline.source,
        stale=list(baseline.stale),
        surfaces=baseline.surfaces,
        unapproved=why_unapproved(plan, gate.eval, gate.rules.require_approval),
        last_run=last_run,
        is_measured=last_full_run is not None and _is_current(plan, gate, runs_dir, last_full_run),
        novel_routes=novel_routes,
    )
    return status.model_copy(update={"next_step": next_step(status)})


def _last_run(plan: Plan, gate: Gate, runs_dir: Path, run: Run) -> LastRun:
    try:
        judged = read_judged(runs_dir / run.id)
    except BadInput:
        judged = None
    have_rules_changed = judged is not None and judged.own.rules != gate.rules
    return LastRun(
        id=run.id,
        smoke=run.smoke,
        is_current=not have_rules_changed and _is_current(plan, gate, runs_dir, run),
        score=run.summary.score,
        verdict=judged.result.verdict if judged else None,
    )


def _is_current(plan: Plan, gate: Gate, runs_dir: Path, run: Run) -> bool:
    """Return whether a run is of what the gate would run now."""
    if locks_changed_since(plan, gate, runs_dir / run.id, run):
        return False
    return staleness(run, Fingerprints.of_files(plan, gate)).state == "current"


def _baseline_status(plan: Plan, gate: Gate) -> _BaselineStatus:
    try:
        baseline = read_baseline(gate.baseline_file)
    except BadInput:
        return _BaselineStatus("damaged")
    if baseline is None:
        return _BaselineStatus("missing")
    baseline = baseline.with_locks(locks_when_committed(plan, gate, baseline))
    changes = staleness(baseline, Fingerprints.of_files(plan, gate))
    return _BaselineStatus(
        state=changes.state,
        summary=summarise(baseline.cases),
        source=baseline.source,
        stale=changes.reasons,
        surfaces=changes.surfaces,
    )


def _untracked_baselines(plan: Plan, gates: Sequence[Gate]) -> list[Path]:
    names = [plan.name(gate.baseline_file) for gate in gates if gate.baseline_file.is_file()]
    if not names:
        return []
    listing = git(plan.repository, "ls-files", "-z", "--others", "--", *names) or b""
    return [plan.repository / name for name in os.fsdecode(listing).split("\0") if name]
