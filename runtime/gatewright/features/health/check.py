"""`gatewright check`: whether a project's results can be trusted, from files and stored runs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path

from gatewright.compiler.plan import Eval, Gate, Plan, Target
from gatewright.features.health.evals import eval_findings, route_policy_findings
from gatewright.features.health.findings import CATEGORIES, CheckCode, report_order
from gatewright.features.health.gaming import gaming_findings
from gatewright.features.health.hygiene import gate_findings, project_findings, review_findings
from gatewright.features.health.structure import code_findings, topology_findings
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, suggest


def check_project(plan: Plan, gates: Sequence[Gate] | None, runs_dir: Path) -> list[Diagnostic]:
    """Return the findings about some gates, or about the whole project if `gates` is None.

    The worst come first. Those that the Project's `check.ignore` names are left out.
    """
    _require_known_codes(plan.check.ignore)

    findings: list[Diagnostic] = []
    if gates is None:
        gates = list(plan.gates.values())
        findings += project_findings(plan)
    findings += _target_and_eval_findings(plan, _pairs_to_check(plan, gates))
    findings += review_findings(plan)
    findings += gate_findings(plan, gates, runs_dir)

    kept = [finding for finding in dict.fromkeys(findings) if not _is_ignored(plan, finding)]
    return sorted(kept, key=report_order)


def critical_except_drafts(findings: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Return the critical findings, for a caller that reports an unapproved eval itself."""
    return [
        finding
        for finding in findings
        if finding.severity == "error" and finding.code != CheckCode.DRAFT
    ]


def _require_known_codes(ignored: Sequence[str]) -> None:
    """Raise BadInput if an entry of `check.ignore` names no finding."""
    for entry in ignored:
        code = entry.partition(":")[0]
        if code not in CATEGORIES:
            message = f"`check.ignore` names `{code}`, which is no finding"
            raise BadInput(Diagnostic(Code.UNKNOWN_NAME, message, suggest(code, CATEGORIES)))


def _pairs_to_check(plan: Plan, gates: Sequence[Gate]) -> list[tuple[Target, Eval]]:
    """Return what the gates run. In a project with no gate, any target may meet any eval."""
    if not plan.gates:
        return list(product(plan.targets.values(), plan.evals.values()))
    return [(gate.target, gate.eval) for gate in gates]


def _target_and_eval_findings(
    plan: Plan, pairs: Sequence[tuple[Target, Eval]]
) -> Iterator[Diagnostic]:
    """Check each target once, and each of its prompt variants once with each of its evals."""
    targets = {target.id: target for target, _ in pairs}
    for target in targets.values():
        yield from code_findings(plan, target)
        yield from topology_findings(target)

    distinct_pairs = {
        (target.id, target.prompt_variant, eval.id): (target, eval) for target, eval in pairs
    }
    for target, eval in distinct_pairs.values():
        yield from gaming_findings(plan, target, eval)
        yield from eval_findings(target, eval)
        yield from route_policy_findings(target, eval)


def _is_ignored(plan: Plan, finding: Diagnostic) -> bool:
    """Return whether `check.ignore` has the finding's `CODE`, or its `CODE:FILE`."""
    if finding.code in plan.check.ignore:
        return True
    if finding.location is None or not finding.location.file.is_relative_to(plan.root):
        return False
    file = finding.location.file.relative_to(plan.root).as_posix()
    return f"{finding.code}:{file}" in plan.check.ignore
