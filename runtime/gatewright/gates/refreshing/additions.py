"""Recording which cases a refresh adds, so that they dilute no limit in a later change either."""

from gatewright.compiler.plan import Gate
from gatewright.compiler.repository.git import git
from gatewright.gates.baselines.baseline import Baseline, additions_after, parse_baseline
from gatewright.spec.diagnostics import BadInput


def with_additions(gate: Gate, old: Baseline | None, new: Baseline) -> Baseline:
    """Return the new baseline with its `additions`, if the gate has a floor or a ceiling."""
    if not gate.rules.has_limits:
        return new
    # One that was deleted, or has a merge conflict, is still in the last commit.
    earlier = old or _last_committed(gate)
    if earlier is None:
        return new
    return new.model_copy(update={"additions": additions_after(earlier, new.cases)})


def _last_committed(gate: Gate) -> Baseline | None:
    file = gate.baseline_file
    project = file.parent.parent
    name = file.relative_to(project).as_posix()
    content = git(project, "cat-file", "--filters", f"HEAD:./{name}")
    try:
        return parse_baseline(content, file) if content else None
    except BadInput:
        return None
