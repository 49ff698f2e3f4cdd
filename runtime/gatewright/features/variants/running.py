"""Run each variant on the task file, as the Agent that points at the original."""

import os
from collections.abc import Sequence
from dataclasses import replace
from os.path import abspath
from pathlib import Path

from gatewright.compiler.loading.load import Declared, load_manifests
from gatewright.compiler.plan import Eval, Plan
from gatewright.compiler.problems import Problems
from gatewright.compiler.resolving.resolve import resolve
from gatewright.features.variants.benchmark import Measured, Reading
from gatewright.features.variants.static import shown
from gatewright.features.variants.subject import Subject, Variant
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import read_trials
from gatewright.runtime.running.arms import Arm, run_arms
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, counted
from gatewright.spec.evals import EvalManifest
from gatewright.spec.registry import ADAPTERS


def run_variants(
    subject: Subject, variants: Sequence[Variant], tasks: Path, trials: int, settings: RunSettings
) -> dict[Variant, Measured]:
    present = [each for each in variants if subject.file(each).is_file()]
    plan, eval, ids = _plan(subject, present, tasks)
    settings = replace(settings, purpose="variants")
    wanted = {case.id: max(trials, case.min_trials) for case in eval.cases}
    arms = [Arm(variant, plan.target(ids[variant])) for variant in present]
    outcomes = run_arms(plan, arms, eval, wanted, settings)
    return {
        each: _measured(outcomes[each])
        if each in present
        else Measured(reasons=[f"there is no {shown(subject.file(each))} to run"])
        for each in variants
    }


def _plan(
    subject: Subject, variants: Sequence[Variant], tasks: Path
) -> tuple[Plan, Eval, dict[Variant, str]]:
    """The project, as if it had an Agent for each variant and an Eval for the tasks."""
    if subject.agent is None or not ADAPTERS[subject.agent.manifest.adapter].traits.is_model_loop:
        message = f"no `provider` Agent has {shown(subject.original.file)} as its `definition`"
        hint = "add one to gatewright.yaml, with its `model`; or read captured runs with --runs-dir"
        raise BadInput(Diagnostic(Code.MISSING_KEY, message, hint))
    workspace, problems, id = subject.workspace, Problems(), subject.agent.manifest.id
    if not Path(abspath(tasks)).is_relative_to(workspace.repository):
        message, hint = f"the task file {tasks} is outside the repository", "move it inside"
        raise BadInput(Diagnostic(Code.OUTSIDE_REPOSITORY, message, hint))
    manifests = load_manifests(workspace.root, workspace.repository, problems)
    agent = next(each for each in manifests.agents if each.manifest.id == id)

    def named(path: Path) -> str:
        return Path(os.path.relpath(path, agent.paths.folder)).as_posix()

    ids = {variant: f"{id}.{variant}" for variant in variants}
    for variant in variants:
        changes = {
            "id": ids[variant],
            "definition": named(subject.file(variant)),
            "skills_roots": [*map(named, subject.given_roots)],
            "max_skill_depth": subject.max_depth,
        }
        manifests.agents.append(replace(agent, manifest=agent.manifest.model_copy(update=changes)))

    # An Eval of the same file knows which judge and further checks its tasks need.
    eval = next((each for each in manifests.evals if _file_of(each) == abspath(tasks)), None)
    if eval is None:
        manifest = EvalManifest(kind="Eval", id="variants.tasks", cases=named(tasks))
        eval = Declared(manifest, agent.place / "definition", agent.paths, {})
        manifests.evals.append(eval)
    plan = resolve(manifests, workspace.root, workspace.repository, problems)
    return plan, plan.eval(eval.manifest.id), ids


def _file_of(eval: Declared[EvalManifest]) -> str | None:
    cases = eval.manifest.cases
    return abspath(eval.paths.folder / cases) if isinstance(cases, str) else None


def _measured(outcome: Outcome) -> Measured:
    readings = [
        Reading(
            trial.case,
            None if trial.status == "unknown" else trial.status == "passed",
            trial.latency,
            trial.usage.tokens or None,
        )
        for trial in sorted(read_trials(outcome.folder), key=lambda t: (t.case, t.number))
    ]
    reason = outcome.why_unknown()
    if not reason and (lost := sum(None in each for each in readings)):
        reason = f"the provider reported no usage for {counted(lost, 'trial')}"
    return Measured(readings, [reason] if reason else [], outcome.run, shown(outcome.folder))
