"""Where each gate stands, and what to do next."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from os.path import relpath
from pathlib import Path
from typing import Literal

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.rendering.pipeline import pending_changes
from gatewright.compiler.repository.git import git
from gatewright.gates.approval import why_unapproved
from gatewright.gates.baselines.baseline import read_baseline
from gatewright.gates.comparing.comparison import Drift
from gatewright.gates.comparing.staleness import Fingerprints, staleness
from gatewright.gates.stored.judged import read_judged
from gatewright.gates.stored.lookup import is_run_for
from gatewright.gates.verdict import Verdict
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.results import Summary, summarise
from gatewright.runtime.records.runs import Run, finished_runs
from gatewright.runtime.records.trial import Source
from gatewright.spec.diagnostics import BadInput


class LastRun(Record):
    id: str
    smoke: bool
    # Whether it is of the target, the cases and the rules as they are now.
    is_current: bool
    score: float | None
    verdict: Verdict | None


class GateStatus(Record):
    id: str
    target: str
    eval: str
    baseline: Literal["current", "drifted", "stale", "missing", "damaged"]
    summary: Summary | None = None
    source: Source | None = None
    # How the cases, scorers and target differ from the baseline's, and how the surfaces do.
    stale: list[str] = []
    surfaces: Drift | None = None
    unapproved: str | None
    last_run: LastRun | None
    # Whether any run of the full split is current.
    is_measured: bool
    # By case, in the last run.
    novel_routes: list[str]
    next_step: str | None = None


def statuses(plan: Plan, gates: Sequence[Gate], runs_dir: Path) -> list[GateStatus]:
    runs = [run for run in finished_runs(runs_dir) if not (run.is_auxiliary or run.shard)]
    runs.sort(key=lambda run: run.started, reverse=True)
    return [_status(plan, gate, runs_dir, runs) for gate in gates]


def project_steps(plan: Plan, gates: Sequence[Gate]) -> list[str]:
    """What CI would miss, though every gate works here."""
    files = [plan.name(gate.baseline_file) for gate in gates if gate.baseline_file.is_file()]
    untracked = git(plan.repository, "ls-files", "-z", "--others", "--", *files) if files else None
    names = os.fsdecode(untracked or b"").split("\0")[:-1]
    steps = ["gatewright compile"] * bool(pending_changes(plan))
    return steps + [shlex.join(["git", "add", relpath(plan.repository / name)]) for name in names]


def _is_current(plan: Plan, gate: Gate, run: Run) -> bool:
    """Return whether a run is of what the gate would run now."""
    return staleness(run, Fingerprints.of_files(plan, gate)).state == "current"


def _status(plan: Plan, gate: Gate, runs_dir: Path, every: Sequence[Run]) -> GateStatus:
    runs = [run for run in every if is_run_for(gate, run)]
    last = None
    for run in runs[:1]:
        found = None
        with suppress(BadInput):
            found = read_judged(runs_dir / run.id)
        verdict = found.result.verdict if found else None
        is_outruled = found is not None and found.own.rules != gate.rules
        is_current = not is_outruled and _is_current(plan, gate, run)
        last = LastRun(
            id=run.id,
            smoke=run.smoke,
            is_current=is_current,
            score=run.summary.score,
            verdict=verdict,
        )
    full = next((run for run in runs if not run.smoke), None)
    status = GateStatus(
        id=gate.id,
        target=gate.target.id,
        eval=gate.eval.id,
        baseline="missing",
        unapproved=why_unapproved(plan, gate.eval, gate.rules.require_approval),
        last_run=last,
        is_measured=full is not None and _is_current(plan, gate, full),
        novel_routes=[*runs[0].behaviour.novel_routes] if last and last.is_current else [],
    )
    status = status.model_copy(update=_of_baseline(plan, gate))
    return status.model_copy(update={"next_step": _next_step(status)})


def _of_baseline(plan: Plan, gate: Gate) -> dict[str, object]:
    try:
        baseline = read_baseline(gate.baseline_file)
    except BadInput:
        return {"baseline": "damaged"}
    if baseline is None:
        return {}
    changes = staleness(baseline, Fingerprints.of_files(plan, gate))
    return {
        "baseline": changes.state,
        "summary": summarise(baseline.cases),
        "source": baseline.source,
        "stale": changes.reasons,
        "surfaces": changes.surfaces,
    }


def _next_step(status: GateStatus) -> str | None:
    last = status.last_run if status.last_run and status.last_run.is_current else None
    if status.unapproved:
        return f"gatewright evals review {status.eval}"
    if status.baseline in ("missing", "damaged", "stale"):
        return f"gatewright baseline update {status.id}"
    if last and last.verdict in ("fail", "unknown"):
        return f"gatewright diagnose {status.id}"
    if last and status.novel_routes:
        return f"gatewright path-compare {last.id}"
    if status.baseline == "drifted":
        return f"gatewright {'promote' if last and last.verdict == 'pass' else 'gate'} {status.id}"
    if status.last_run and status.last_run.verdict and not last:
        return f"gatewright gate {status.id}"
    return None
