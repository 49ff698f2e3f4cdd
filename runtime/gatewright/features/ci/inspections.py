"""What the required check concludes from the files alone, beside its gates.

A change cannot switch off what it would fail. So an inspection that the base commit asks for runs
even if the change has removed it, with the base commit's settings. If the change edits those, the
files that it touches must pass under both.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from gatewright.compiler.plan import Inspector, Plan
from gatewright.compiler.repository.paths import ROOT_MANIFEST
from gatewright.features.health.check import check_project
from gatewright.features.health.findings import reaches_threshold
from gatewright.features.skills.contracts.comparison import ContractComparison, compare_contracts
from gatewright.features.skills.lint.linting import lint_files
from gatewright.features.skills.project import SkillsProject
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.verdict import Inspection, Position, StoredDiagnostic
from gatewright.spec.diagnostics import Code, Diagnostic
from gatewright.spec.lint import LintSettings
from gatewright.spec.project import ProjectManifest
from gatewright.spec.readiness import CheckSettings

_MOST_PROBLEMS = 200


def inspect_files(plan: Plan, base: BaseCommit) -> list[Inspection]:
    """Return what `lint`, `check` and `contracts` find, as far as each of them applies."""
    skills = SkillsProject.load(plan.root)
    contracts = compare_contracts(skills, base.commit)
    lint = _inspect_lint(plan, skills, base.project)
    if lint and lint.verdict == "pass":
        lint = _lint_as_before(plan, skills, base) or lint
    readiness = _inspect_readiness(plan, base.project)
    if readiness and readiness.verdict == "pass":
        readiness = _check_as_before(plan, base) or readiness
    inspections = [
        lint,
        readiness,
        _inspect_contracts(plan, contracts),
    ]
    return [inspection for inspection in inspections if inspection]


def _inspect_lint(
    plan: Plan, skills: SkillsProject, base_project: ProjectManifest
) -> Inspection | None:
    project = skills.manifests.project
    if project and project.manifest.lint:
        return _lint(plan, skills, skills.selected_files())
    if base_project.lint:
        files = skills.all_files()
        if files:
            with_base_settings = replace(skills, lint=base_project.lint)
            return _lint(plan, with_base_settings, with_base_settings.without_excluded(files))
    if "lint" in plan.inspections:
        return _lint(plan, skills, _definitions_in_use(plan))
    return None


def _lint_as_before(plan: Plan, skills: SkillsProject, base: BaseCommit) -> Inspection | None:
    """Return the failure of the changed files under lint settings that the change has edited."""
    written = base.project.lint
    if not written:
        return None
    settings = written if isinstance(written, LintSettings) else LintSettings()
    # A change that brings a new name may well declare it.
    settings = settings.model_copy(update={"identifiers": skills.settings.identifiers})
    if settings.model_dump() == skills.settings.model_dump():
        return None
    as_before = replace(skills, lint=settings)
    files = [file for file in as_before.selected_files() if plan.name(file) in base.changes]
    return _failure_as_before(_lint(plan, as_before, files)) if files else None


def _check_as_before(plan: Plan, base: BaseCommit) -> Inspection | None:
    """Return the failure of the changed files under `check` settings that the change has edited."""
    written = base.project.check
    if not written:
        return None
    settings = written if isinstance(written, CheckSettings) else CheckSettings()
    if settings.model_dump() == plan.check.model_dump():
        return None
    return _failure_as_before(_check(replace(plan, check=settings), only_in=base.changes))


def _failure_as_before(inspection: Inspection) -> Inspection | None:
    if inspection.verdict != "fail":
        return None
    remedy = "the base commit's settings apply here; loosen them in a change of their own"
    problems = [
        problem.model_copy(update={"hint": f"{problem.hint}; {remedy}"})
        for problem in inspection.problems
    ]
    return inspection.model_copy(update={"problems": problems})


def _lint(plan: Plan, skills: SkillsProject, files: Sequence[Path]) -> Inspection:
    if files:
        diagnostics = lint_files(skills, files, ())
        return _inspection(plan, "lint", len(files), diagnostics, is_strict=skills.settings.strict)
    message = "there is no skill or agent to lint"
    hint = "mend `lint.paths` and `lint.exclude`, or remove `lint`"
    problem = _stored(plan, Diagnostic(Code.EMPTY_SELECTION, message, hint), "error")
    return Inspection(
        id="lint", verdict="unknown", examined=0, errors=1, warnings=0, problems=[problem]
    )


def _definitions_in_use(plan: Plan) -> list[Path]:
    """Return the files that define targets, and those of the skills that these have enabled."""
    files = set()
    for target in plan.targets.values():
        if target.definition:
            files.add(target.definition)
            for skill in target.enabled("skill"):
                files.update(file for file in skill.files if file.name == "SKILL.md")
    return sorted(files)


def _inspect_readiness(plan: Plan, base_project: ProjectManifest) -> Inspection | None:
    if "check" in plan.inspections:
        return _check(plan)
    if isinstance(base_project.check, CheckSettings):
        return _check(replace(plan, check=base_project.check))
    if base_project.check:
        return _check(plan)
    return None


def _check(plan: Plan, only_in: Collection[str] | None = None) -> Inspection:
    """Run `check`. Here a finding is an error if it reaches `fail_on`, whatever its severity.

    `only_in` limits it to the findings in those files, apart from the one with the settings.
    """
    diagnostics = list(check_project(plan, None, plan.runs_dir))
    if only_in is not None:
        files = {plan.repository / name for name in only_in} - {plan.root / ROOT_MANIFEST}
        diagnostics = [
            each for each in diagnostics if each.location and each.location.file in files
        ]
    threshold = plan.check.fail_on
    problems = []
    for diagnostic in diagnostics:
        if reaches_threshold(diagnostic, threshold):
            problems.append(_stored(plan, diagnostic, "error"))
        elif diagnostic.severity != "info":
            problems.append(_stored(plan, diagnostic, "warning"))
    errors = sum(problem.severity == "error" for problem in problems)
    return Inspection(
        id="check",
        verdict="fail" if errors else "pass",
        examined=len(plan.gates),
        errors=errors,
        warnings=len(problems) - errors,
        problems=problems[:_MOST_PROBLEMS],
    )


def _inspect_contracts(plan: Plan, contracts: ContractComparison) -> Inspection | None:
    if contracts.is_switched_off:
        return None
    versioned = sum(contract.is_versioned for contract in contracts.compared)
    owed = _edited_without_live_gate(plan, contracts)
    if not versioned and not owed:
        return None
    inspection = _inspection(plan, "contracts", versioned, contracts.diagnostics, is_strict=False)
    return inspection.model_copy(update={"owed": owed})


def _edited_without_live_gate(plan: Plan, contracts: ContractComparison) -> list[str]:
    """Return the skills and agents that owe a live eval. A live gate speaks for its own."""
    covered: set[str] = set()
    for gate in plan.gates.values():
        if gate.rules.mode == "live":
            covered.add(gate.target.id)
            covered.update(gate.target.sources)
    return [
        contract.name
        for contract in contracts.compared
        if contract.owes_live_eval and covered.isdisjoint((contract.file, contract.name))
    ]


def _inspection(
    plan: Plan,
    inspector: Inspector,
    examined: int,
    diagnostics: Sequence[Diagnostic],
    *,
    is_strict: bool,
) -> Inspection:
    """Return the record of some diagnostics. If it is strict, a warning fails it too."""
    errors = [diagnostic for diagnostic in diagnostics if diagnostic.severity == "error"]
    warnings = [diagnostic for diagnostic in diagnostics if diagnostic.severity != "error"]
    problems = [_stored(plan, error, "error") for error in errors[:_MOST_PROBLEMS]]
    room = _MOST_PROBLEMS - len(problems)
    problems.extend(_stored(plan, warning, "warning") for warning in warnings[:room])
    has_failed = bool(errors) or (is_strict and bool(warnings))
    return Inspection(
        id=inspector,
        verdict="fail" if has_failed else "pass",
        examined=examined,
        errors=len(errors),
        warnings=len(warnings),
        problems=problems,
    )


def _stored(
    plan: Plan, diagnostic: Diagnostic, severity: Literal["error", "warning"]
) -> StoredDiagnostic:
    location = diagnostic.location
    return StoredDiagnostic(
        code=diagnostic.code,
        severity=severity,
        message=diagnostic.message,
        hint=diagnostic.hint,
        position=Position.of(location, plan) if location else None,
    )
