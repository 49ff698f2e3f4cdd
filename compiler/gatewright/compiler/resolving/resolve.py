"""The front half of the compiler: from a folder of manifests to a Plan."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.loading.load import Manifests, load_manifests
from gatewright.compiler.plan import Eval, Plan, Target
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.paths import find_project, find_repository, real_path
from gatewright.compiler.resolving.agents import resolve_agent
from gatewright.compiler.resolving.ci import resolve_ci
from gatewright.compiler.resolving.environments import Environments
from gatewright.compiler.resolving.evals import resolve_eval
from gatewright.compiler.resolving.fixture_folders import FixtureFolders
from gatewright.compiler.resolving.models import ModelResolver
from gatewright.compiler.resolving.project import (
    resolve_inspections,
    resolve_project,
)
from gatewright.compiler.resolving.references import report_unknown


def load_plan(
    start: Path,
    repository: Path | None = None,
    checkout: Plan | None = None,
    *,
    needs_own_cases: bool = True,
) -> Plan:
    """Load, validate and resolve the project at or above `start`.

    A copy of a project has no environments, and uses those of its `checkout`. Unless it
    `needs_own_cases`, its large evals may be the checkout's too, even if their cases differ.
    Raise BadInput with every problem in it, if any is an error.
    """
    root = find_project(start)
    repository = repository or find_repository(root)
    problems = Problems()
    # Each document is validated against its schema as it is loaded.
    manifests = load_manifests(root, repository, problems)
    return resolve(manifests, root, repository, problems, checkout, needs_own_cases=needs_own_cases)


def resolve(
    manifests: Manifests,
    root: Path,
    repository: Path,
    problems: Problems,
    checkout: Plan | None = None,
    *,
    needs_own_cases: bool = True,
) -> Plan:
    """Return the Plan of validated manifests. Each step may refer to the results before it."""
    models = ModelResolver(manifests.project)
    aliases = models.aliases()
    project = resolve_project(manifests.project, root, models)
    targets = _resolve_targets(manifests, root, models)
    ci, targets = resolve_ci(manifests.project, targets, root, repository)
    environments = Environments(
        manifests,
        targets,
        root=checkout.root if checkout else root,
        repository=checkout.repository if checkout else repository,
        is_copy=checkout is not None,
        has_installs=any(install.language == "python" for install in ci.installs),
    )
    targets = environments.targets_with_pack_versions()
    own_repository = checkout.repository if checkout else None
    folders = FixtureFolders(root, repository, manifests, project, targets.values(), own_repository)
    known = _evals_of_checkout(manifests, repository, checkout, needs_own_cases)
    evals = _resolve_evals(manifests, models, project.judge, environments, folders, known)
    if checkout:
        evals = _with_cases_of_checkout(evals, checkout)
    environments.check_modules()
    targets = _without_answers(targets, evals, folders)
    gates = {}
    if manifests.gates:
        from gatewright.compiler.resolving.gates import resolve_gates

        gates = resolve_gates(manifests, root, targets, evals)
    _check_briefs(manifests, targets, problems)
    experiments = {}
    if manifests.experiments:
        from gatewright.compiler.resolving.experiments import resolve_experiments

        experiments = resolve_experiments(manifests, targets, evals, aliases)
    inspections = resolve_inspections(manifests, targets.values())
    warnings = problems.finish()
    return Plan(
        root=root,
        repository=repository,
        manifests=manifests,
        manifest_files=tuple(manifests.files),
        runs_dir=project.runs_dir,
        env_files=project.env_files,
        budget=project.budget,
        writer=project.writer,
        check=project.check,
        tokenizer=project.tokenizer,
        aliases=aliases,
        targets=targets,
        evals=evals,
        gates=gates,
        ci=ci,
        experiments=experiments,
        inspections=inspections,
        warnings=warnings,
    )


def empty_plan(folder: Path) -> Plan:
    """Return an empty Plan, for the commands that also work outside a project."""
    return resolve(Manifests(), folder, find_repository(folder), Problems())


def resolve_targets_alone(manifests: Manifests, root: Path) -> dict[str, Target]:
    """Return the agents and workloads as far as they resolve, whatever else is wrong or missing."""
    return _resolve_targets(manifests, root, ModelResolver(manifests.project))


def _resolve_targets(manifests: Manifests, root: Path, models: ModelResolver) -> dict[str, Target]:
    agents = {agent.manifest.id: resolve_agent(agent, root, models) for agent in manifests.agents}
    if not manifests.workloads:
        return agents
    from gatewright.compiler.resolving.workloads import resolve_workloads

    return agents | resolve_workloads(manifests, agents, root, models)


def _evals_of_checkout(
    manifests: Manifests, repository: Path, checkout: Plan | None, needs_own_cases: bool
) -> dict[str, Eval]:
    if checkout is None:
        return {}
    from gatewright.compiler.resolving.same_evals import same_evals

    return same_evals(manifests, repository, checkout, compares_cases=needs_own_cases)


def _with_cases_of_checkout(evals: Mapping[str, Eval], checkout: Plan) -> dict[str, Eval]:
    from gatewright.compiler.resolving.same_evals import with_same_cases

    return {id: with_same_cases(eval, checkout) for id, eval in evals.items()}


def _resolve_evals(
    manifests: Manifests,
    models: ModelResolver,
    judge: Target | None,
    environments: Environments,
    folders: FixtureFolders,
    known: Mapping[str, Eval],
) -> dict[str, Eval]:
    """Return the evals by id, without those whose cases could not be read."""
    resolved = [
        known.get(eval.manifest.id)
        or resolve_eval(eval, folders.root, models, judge, environments, folders)
        for eval in manifests.evals
    ]
    evals = {eval.id: eval for eval in resolved if eval}
    hidden = folders.hidden_in_fixtures(evals.values())
    if hidden:
        # What a check hides is known only now, so the fixtures are read again without it.
        folders = replace(folders, hidden=hidden)
        return _resolve_evals(manifests, models, judge, environments, folders, known)
    return evals


def _without_answers(
    targets: dict[str, Target], evals: Mapping[str, Eval], folders: FixtureFolders
) -> dict[str, Target]:
    """Return the targets, with no coding agent given a manifest, a case or a hidden file."""
    if not any(target.furnishings for target in targets.values()):
        return targets
    from gatewright.compiler.definitions.furnishing.resolve import without_files

    cases = [case for eval in evals.values() for case in eval.cases]
    inspections = [inspection for case in cases for inspection in case.inspections]
    hidden = {real_path(each.hidden_folder) for each in inspections if each.hidden_folder}

    def is_private(path: Path) -> bool:
        return path in hidden or folders.is_own(path)

    return {id: without_files(target, is_private) for id, target in targets.items()}


def _check_briefs(manifests: Manifests, targets: Mapping[str, Target], problems: Problems) -> None:
    for brief in manifests.briefs:
        target_id = brief.manifest.target
        if target_id not in targets and target_id not in manifests.broken_ids:
            report_unknown("target", target_id, targets, brief.place / "target", problems)
