"""The front half of the pipeline: load, validate, resolve."""

from pathlib import Path

from gatewright.compiler.agents import resolve_agent
from gatewright.compiler.ci import resolve_ci
from gatewright.compiler.evals import resolve_eval, resolve_helper
from gatewright.compiler.gates import resolve_gate
from gatewright.compiler.load import Manifests, load_manifests
from gatewright.compiler.models import Aliases
from gatewright.compiler.paths import find_project, find_repository
from gatewright.compiler.plan import Plan
from gatewright.compiler.problems import Problems
from gatewright.spec.project import ProjectManifest


def load_plan(start: Path, repository: Path | None = None) -> Plan:
    """Read the project at or above `start`. Raises BadInput with every problem in it."""
    root = find_project(start)
    repository = repository or find_repository(root)
    problems = Problems()
    return resolve(load_manifests(root, repository, problems), root, repository, problems)


def resolve(manifests: Manifests, root: Path, repository: Path, problems: Problems) -> Plan:
    project = manifests.project
    aliases = Aliases(project)
    judge = None
    if project:
        judge = resolve_helper(
            "judge", project.manifest.judge, project.place, aliases, project.paths
        )
    targets = {each.manifest.id: resolve_agent(each, root, aliases) for each in manifests.agents}
    if manifests.workloads:
        from gatewright.compiler.workloads.resolve import resolve_workloads

        targets |= resolve_workloads(manifests, targets, root, aliases)
    evals = {each.manifest.id: resolve_eval(each, root, aliases, judge) for each in manifests.evals}
    gates = [resolve_gate(each, root, targets, evals, manifests) for each in manifests.gates]
    runs_dir = root / ProjectManifest.model_fields["runs_dir"].default
    if project and "runs_dir" in project.written:
        place = project.place / "runs_dir"
        runs_dir = project.paths.inside(project.manifest.runs_dir, place) or runs_dir
    env_files = (
        [
            project.paths.inside(name, project.place / "env_files" / index)
            for index, name in enumerate(project.manifest.env_files)
        ]
        if project
        else []
    )
    return Plan(
        root=root,
        repository=repository,
        manifest_files=tuple(manifests.files),
        runs_dir=runs_dir,
        env_files=tuple(filter(None, env_files)),
        budget=project.manifest.budget if project else None,
        ci=resolve_ci(project, root, repository),
        targets=targets,
        evals={id: eval for id, eval in evals.items() if eval},
        gates={gate.id: gate for gate in sorted(filter(None, gates), key=lambda gate: gate.id)},
        warnings=problems.finish(),
    )
