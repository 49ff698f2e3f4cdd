"""The front half of the pipeline: load, validate, resolve."""

from pathlib import Path

from gatewright.compiler.agents import resolve_agent
from gatewright.compiler.ci import resolve_ci
from gatewright.compiler.evals import resolve_eval
from gatewright.compiler.gates import resolve_gate
from gatewright.compiler.load import load_manifests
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
    manifests = load_manifests(root, repository, problems)

    aliases = Aliases(manifests.project)
    targets = {each.manifest.id: resolve_agent(each, root, aliases) for each in manifests.agents}
    evals = {each.manifest.id: resolve_eval(each) for each in manifests.evals}
    gates = [resolve_gate(each, root, targets, evals, manifests) for each in manifests.gates]
    runs_dir = root / ProjectManifest.model_fields["runs_dir"].default
    if (project := manifests.project) and "runs_dir" in project.written:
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
