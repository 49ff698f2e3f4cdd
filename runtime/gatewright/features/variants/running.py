"""Run each variant on the task file, in the program that its users would run it in."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os.path import abspath
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.loading.load import Declared, Manifests, load_manifests
from gatewright.compiler.plan import Eval, Plan, ResolvedCapability, Target
from gatewright.compiler.problems import Problems
from gatewright.compiler.resolving.resolve import resolve
from gatewright.features.variants.benchmark import BenchmarkTrial, VariantMeasurement
from gatewright.features.variants.conversion import is_written_for_a_variant
from gatewright.features.variants.family import VARIANTS, Variant, VariantFamily
from gatewright.features.variants.paths import display_path
from gatewright.features.variants.program import choose_agent
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import read_trials
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.running.arms import Arm, run_arms
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.agent import AgentManifest
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, counted
from gatewright.spec.evals import EvalManifest


@dataclass(frozen=True)
class LiveOptions:
    """What the user asks of the live tier."""

    task_file: Path
    # A folder of runs that another harness captured. If it is given, nothing is run.
    captured_runs: Path | None
    # The adapter to run them in, if the user chose one.
    program: str | None
    trials: int
    resume: bool
    # Whether the user named the variants. One that was named must be measured, or is unknown.
    names_variants: bool


class _VariantsPlan(NamedTuple):
    """The project, as if it had an Agent for each variant and an Eval for the tasks."""

    plan: Plan
    arms: list[Arm]
    eval: Eval
    # The adapter of those Agents.
    program: str


class VariantRuns(NamedTuple):
    """What each variant did, and the adapter that ran them."""

    measurements: dict[Variant, VariantMeasurement]
    program: str


def run_variants(
    family: VariantFamily, variants: Sequence[Variant], options: LiveOptions, settings: RunSettings
) -> VariantRuns:
    """Run each variant on each task. One that has no file is left unknown."""
    runnable = [variant for variant in variants if family.file_of(variant).is_file()]
    plan, arms, eval, program = _plan_variants(family, runnable, options)
    trials_by_case = {case.id: max(options.trials, case.min_trials) for case in eval.cases}
    outcomes = run_arms(plan, arms, eval, trials_by_case, replace(settings, purpose="variants"))

    measurements = {}
    for variant in variants:
        if variant in runnable:
            measurements[variant] = _measurement(outcomes[variant])
        else:
            reason = f"there is no {display_path(family.file_of(variant))} to run"
            measurements[variant] = VariantMeasurement(trials=[], unknown_reasons=[reason])
    return VariantRuns(measurements, program)


def _plan_variants(
    family: VariantFamily, variants: Sequence[Variant], options: LiveOptions
) -> _VariantsPlan:
    project = family.project
    task_file = options.task_file
    if not Path(abspath(task_file)).is_relative_to(project.repository):
        message = f"the task file {task_file} is outside the repository"
        raise BadInput(Diagnostic(Code.OUTSIDE_REPOSITORY, message, "move it inside"))

    problems = Problems()
    manifests = load_manifests(project.root, project.repository, problems)
    original = choose_agent(family, manifests, options.program, problems)
    agents = {variant: _variant_agent(family, original, variant) for variant in variants}
    manifests.agents.extend(agents.values())
    eval_id = _find_or_add_eval(manifests, task_file, original)

    plan = resolve(manifests, project.root, project.repository, problems)
    arms = [
        Arm(variant, _without_other_variants(plan.target(agent.manifest.id), family))
        for variant, agent in agents.items()
    ]
    return _VariantsPlan(plan, arms, plan.eval(eval_id), original.manifest.adapter)


def _without_other_variants(target: Target, family: VariantFamily) -> Target:
    """Switch off what a coding agent finds of the other variants, which its users would lack."""
    variant_files = set(map(family.file_of, VARIANTS))

    def is_of_another(capability: ResolvedCapability) -> bool:
        if capability.kind == "skill":
            # Only the skills that the definition reaches have a text.
            return capability.text is None and is_written_for_a_variant(capability.name)
        return capability.kind == "subagent" and not variant_files.isdisjoint(capability.files)

    capabilities = [
        replace(each, enabled=False) if is_of_another(each) else each
        for each in target.capabilities
    ]
    return replace(target, capabilities=tuple(capabilities))


def _variant_agent(
    family: VariantFamily, original: Declared[AgentManifest], variant: Variant
) -> Declared[AgentManifest]:
    """Return a copy of the original's Agent that points at the variant's file."""
    folder = original.paths.folder
    changes: dict[str, object] = {
        "id": f"{original.manifest.id}.{variant}",
        "definition": _manifest_path(family.file_of(variant), folder),
        "skills_roots": [_manifest_path(root, folder) for root in family.named_roots],
        "max_skill_depth": family.max_depth,
    }
    manifest = original.manifest.model_copy(update=changes)
    return replace(original, manifest=manifest, written=original.written | changes)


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
