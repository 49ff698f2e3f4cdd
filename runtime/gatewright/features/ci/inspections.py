"""What the required check concludes from the files alone, beside its gates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import Inspector, Plan
from gatewright.features.health.readiness import concerns, fails
from gatewright.features.skills.contracts.comparison import compare_contracts
from gatewright.features.skills.lint.linting import lint_files
from gatewright.features.skills.project import SkillsProject
from gatewright.gates.verdict import Inspection, Position, StoredDiagnostic
from gatewright.spec.diagnostics import Code, Diagnostic
from gatewright.spec.project import ProjectManifest
from gatewright.spec.readiness import CheckSettings

_MOST_PROBLEMS = 200


def inspections(plan: Plan, base: str) -> Iterator[Inspection]:
    workspace = SkillsProject.load(plan.root)
    contracts = compare_contracts(workspace, base)
    # A change cannot switch off what it would fail.
    held = contracts.base_project or ProjectManifest(kind="Project")
    project = workspace.manifests.project
    if project and project.manifest.lint:
        yield _lint(plan, workspace, workspace.selected_files())
    elif held.lint and (files := workspace.all_files()):
        earlier = replace(workspace, lint=held.lint)
        yield _lint(plan, earlier, earlier.without_excluded(files))
    elif "lint" in plan.inspections:
        yield _lint(plan, workspace, sorted({*_used(plan)}))
    if "check" in plan.inspections:
        yield _check(plan)
    elif held.check:
        settings = held.check if isinstance(held.check, CheckSettings) else plan.check
        yield _check(replace(plan, check=settings))
    if not contracts.is_switched_off:
        live = [gate.target for gate in plan.gates.values() if gate.rules.mode == "live"]
        # A live gate says itself whether it is owed a run.
        covered = {name for each in live for name in (each.id, *each.sources)}
        owed = [
            row.name
            for row in contracts.compared
            if row.owes_live_eval and covered.isdisjoint((row.file, row.name))
        ]
        versioned = sum(bool(row.before or row.after) for row in contracts.compared)
        found = _inspection("contracts", versioned, contracts.diagnostics, False, plan)
        if versioned or owed:
            yield found.model_copy(update={"owed": owed})


def _lint(plan: Plan, workspace: SkillsProject, files: Sequence[Path]) -> Inspection:
    if not files:
        message = "there is no skill or agent to lint"
        hint = "mend `lint.paths` and `lint.exclude`, or remove `lint`"
        nothing = _inspection(
            "lint", 0, [Diagnostic(Code.EMPTY_SELECTION, message, hint)], True, plan
        )
        return nothing.model_copy(update={"verdict": "unknown"})
    found = lint_files(workspace, files, ())
    return _inspection("lint", len(files), found, workspace.settings.strict, plan)


def _check(plan: Plan) -> Inspection:
    found = concerns(plan, None, plan.runs_dir)
    failing = [each for each in found if fails([each], plan.check.fail_on)]
    problems = [
        StoredDiagnostic(
            code=each.code,
            severity="error" if each in failing else "warning",
            message=each.message,
            hint=each.hint,
            position=each.location and Position.of(each.location, plan),
        )
        for each in found[:_MOST_PROBLEMS]
        if each in failing or each.severity != "info"
    ]
    return Inspection(
        id="check",
        verdict="fail" if failing else "pass",
        examined=len(plan.gates),
        errors=len(failing),
        warnings=sum(each.severity == "warning" for each in problems),
        problems=problems,
    )


def _used(plan: Plan) -> Iterator[Path]:
    for target in plan.targets.values():
        if target.definition:
            yield target.definition
            yield from (f for s in target.enabled("skill") for f in s.files if f.name == "SKILL.md")


def _inspection(
    id: Inspector, examined: int, found: Sequence[Diagnostic], is_strict: bool, plan: Plan
) -> Inspection:
    problems = [
        StoredDiagnostic(
            code=each.code,
            severity=each.severity,
            message=each.message,
            hint=each.hint,
            position=each.location and Position.of(each.location, plan),
        )
        for each in sorted(found, key=lambda each: each.severity)[:_MOST_PROBLEMS]
    ]
    errors = sum(each.severity == "error" for each in found)
    return Inspection(
        id=id,
        verdict="fail" if errors or (is_strict and found) else "pass",
        examined=examined,
        errors=errors,
        warnings=len(found) - errors,
        problems=problems,
    )
