"""Run each variant on the task file, as the Agent that points at the original."""

import os
from collections.abc import Sequence
from dataclasses import replace
from os.path import abspath
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.loading.load import Declared, Manifests, load_manifests
from gatewright.compiler.plan import Eval, Plan
from gatewright.compiler.problems import Problems
from gatewright.compiler.resolving.resolve import resolve
from gatewright.features.variants.benchmark import BenchmarkTrial, VariantMeasurement
from gatewright.features.variants.family import Variant, VariantFamily
from gatewright.features.variants.paths import display_path
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import read_trials
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.running.arms import Arm, run_arms
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.agent import AgentManifest
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, counted
from gatewright.spec.evals import EvalManifest
from gatewright.spec.registry import ADAPTERS


class _VariantsPlan(NamedTuple):
    """The project, as if it had an Agent for each variant and an Eval for the tasks."""

    plan: Plan
    arms: list[Arm]
    eval: Eval


def run_variants(
    family: VariantFamily,
    variants: Sequence[Variant],
    task_file: Path,
    trials: int,
    settings: RunSettings,
) -> dict[Variant, VariantMeasurement]:
    """Run each variant `trials` times on each task. One that has no file is left unknown."""
    runnable = [variant for variant in variants if family.file_of(variant).is_file()]
    plan, arms, eval = _plan_variants(family, runnable, task_file)
    trials_by_case = {case.id: max(trials, case.min_trials) for case in eval.cases}
    outcomes = run_arms(plan, arms, eval, trials_by_case, replace(settings, purpose="variants"))

    measurements = {}
    for variant in variants:
        if variant in runnable:
            measurements[variant] = _measurement(outcomes[variant])
        else:
            reason = f"there is no {display_path(family.file_of(variant))} to run"
            measurements[variant] = VariantMeasurement(trials=[], unknown_reasons=[reason])
    return measurements


def _plan_variants(
    family: VariantFamily, variants: Sequence[Variant], task_file: Path
) -> _VariantsPlan:
    project = family.project
    agent_id = _runnable_agent_id(family)
    if not Path(abspath(task_file)).is_relative_to(project.repository):
        message = f"the task file {task_file} is outside the repository"
        raise BadInput(Diagnostic(Code.OUTSIDE_REPOSITORY, message, "move it inside"))

    problems = Problems()
    manifests = load_manifests(project.root, project.repository, problems)
    original = next(agent for agent in manifests.agents if agent.manifest.id == agent_id)
    agents = {variant: _variant_agent(family, original, variant) for variant in variants}
    manifests.agents.extend(agents.values())
    eval_id = _find_or_add_eval(manifests, task_file, original)

    plan = resolve(manifests, project.root, project.repository, problems)
    arms = [Arm(variant, plan.target(agent.manifest.id)) for variant, agent in agents.items()]
    return _VariantsPlan(plan, arms, plan.eval(eval_id))


def _runnable_agent_id(family: VariantFamily) -> str:
    """Return the id of the original's Agent, and raise BadInput unless it runs its definition."""
    agent = family.agent
    if agent and ADAPTERS[agent.manifest.adapter].traits.is_model_loop:
        return agent.manifest.id
    message = f"no `provider` Agent has {display_path(family.original.file)} as its `definition`"
    hint = "add one to gatewright.yaml, with its `model`; or read captured runs with --runs-dir"
    raise BadInput(Diagnostic(Code.MISSING_KEY, message, hint))


def _variant_agent(
    family: VariantFamily, original: Declared[AgentManifest], variant: Variant
) -> Declared[AgentManifest]:
    """Return a copy of the original's Agent that points at the variant's file."""
    folder = original.paths.folder
    changes = {
        "id": f"{original.manifest.id}.{variant}",
        "definition": _manifest_path(family.file_of(variant), folder),
        "skills_roots": [_manifest_path(root, folder) for root in family.named_roots],
        "max_skill_depth": family.max_depth,
    }
    return replace(original, manifest=original.manifest.model_copy(update=changes))


def _find_or_add_eval(manifests: Manifests, task_file: Path, agent: Declared[AgentManifest]) -> str:
    """Return the id of an Eval of the tasks, adding one beside the Agent if there is none.

    The project's own is preferred, since it knows which judge and further checks the tasks need.
    """
    for eval in manifests.evals:
        cases = eval.manifest.cases
        if isinstance(cases, str) and abspath(eval.paths.folder / cases) == abspath(task_file):
            return eval.manifest.id

    cases = _manifest_path(task_file, agent.paths.folder)
    manifest = EvalManifest(kind="Eval", id="variants.tasks", cases=cases)
    manifests.evals.append(Declared(manifest, agent.place / "definition", agent.paths, written={}))
    return manifest.id


def _manifest_path(path: Path, folder: Path) -> str:
    """Return a path as a manifest in the folder would write it."""
    return Path(os.path.relpath(path, folder)).as_posix()


def _measurement(outcome: Outcome) -> VariantMeasurement:
    stored = sorted(read_trials(outcome.folder), key=lambda trial: (trial.case, trial.number))
    trials = [_benchmark_trial(trial) for trial in stored]
    incomplete = [trial for trial in trials if trial.lost_fields]

    reasons = []
    why_unknown = outcome.why_unknown()
    if why_unknown:
        reasons.append(why_unknown)
    elif incomplete:
        reasons.append(f"the provider reported no usage for {counted(len(incomplete), 'trial')}")
    return VariantMeasurement(trials, reasons, outcome.run, display_path(outcome.folder))


def _benchmark_trial(trial: Trial) -> BenchmarkTrial:
    return BenchmarkTrial(
        task=trial.case,
        passed=None if trial.status == "unknown" else trial.status == "passed",
        time_seconds=trial.latency,
        tokens=trial.usage.tokens or None,
    )
