"""A bump that breaks an agent outright leaves its run unknown. This names it as a likely cause."""

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.bars import Bar
from gatewright.gates.comparing.comparison import Comparison, Drift
from gatewright.gates.verdict import Finding, finding
from gatewright.runtime.records.runs import Run


def bump_behind_crash(plan: Plan, gate: Gate, bar: Bar, run: Run) -> Finding | None:
    """Return a note if the target does not import or never answers, on newly locked packages."""
    baseline = bar.baseline_with_locks
    if baseline is None or not has_crashed(run) or run.out_of_sync:
        return None
    drift = Comparison(baseline, run).surfaces
    if not (drift.packages and _is_installed(drift, plan, gate)):
        return None
    message = (
        f"a likely cause is the change of the lock ({drift.describe_packages()}); "
        "`gatewright diagnose --blame` can tell, and if so, adapt the code or put the lock back"
    )
    return finding("bump", "pass", message)


def has_crashed(run: Run) -> bool:
    """Return whether the target did not import, or raised in every trial that it began."""
    summary = run.summary
    only_raises = summary.errors > 0 and summary.errors + summary.unknown == summary.trials
    return only_raises or bool(run.behaviour.faults.get("environment"))


def _is_installed(drift: Drift, plan: Plan, gate: Gate) -> bool:
    """Return whether the environment has followed the change. If not, that is the likely cause."""
    # Imported late, since many a project has no lock.
    from gatewright.runtime.locks.installed import installed_names

    installed = installed_names(gate.target, plan.root, plan.repository)
    # An indirect package may be for another platform.
    needed = {change.name for change in drift.packages if change.after and change.is_direct}
    return bool(installed) and needed <= installed
