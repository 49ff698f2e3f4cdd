"""The front half of the pipeline: load, validate, resolve."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from gatewright.compiler.loading.load import Declared, Manifests, load_manifests
from gatewright.compiler.plan import Eval, Inspector, Plan, Target
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.paths import Paths, find_project, find_repository
from gatewright.compiler.resolving.agents import resolve_agent
from gatewright.compiler.resolving.ci import resolve_ci
from gatewright.compiler.resolving.evals import resolve_eval, resolve_helper
from gatewright.compiler.resolving.gates import resolve_gate
from gatewright.compiler.resolving.models import Aliases
from gatewright.compiler.resolving.tool_names import check_declared_names
from gatewright.spec.diagnostics import Code, suggest
from gatewright.spec.lint import RULES, LintSettings
from gatewright.spec.project import ProjectManifest
from gatewright.spec.readiness import CheckSettings

if TYPE_CHECKING:
    from gatewright.compiler.resolving.arms import Experiment


def load_plan(start: Path, repository: Path | None = None) -> Plan:
    """Read the project at or above `start`. Raises BadInput with every problem in it."""
    root = find_project(start)
    repository = repository or find_repository(root)
    problems = Problems()
    return resolve(load_manifests(root, repository, problems), root, repository, problems)


def no_project(folder: Path) -> Plan:
    return resolve(Manifests(), folder, find_repository(folder), Problems())


def resolve(manifests: Manifests, root: Path, repository: Path, problems: Problems) -> Plan:
    project = manifests.project
    aliases = Aliases(project)
    judge, writer = (
        resolve_helper(key, getattr(project.manifest, key), project.place, aliases, project.paths)
        if project
        else None
        for key in ("judge", "writer")
    )
    targets = {each.manifest.id: resolve_agent(each, root, aliases) for each in manifests.agents}
    if manifests.workloads:
        from gatewright.compiler.resolving.workloads import resolve_workloads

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
    for brief in manifests.briefs:
        if (id := brief.manifest.target) not in targets and id not in manifests.broken_ids:
            at, message = brief.place / "target", f"there is no target `{id}`"
            problems.error(Code.DANGLING_REFERENCE, at, message, suggest(id, targets))
    sound_evals = {id: eval for id, eval in evals.items() if eval}
    check = project.manifest.check if project else False
    tokenizer = None
    if project and project.manifest.tokenizer:
        tokenizer = project.paths.existing(project.manifest.tokenizer, project.place / "tokenizer")
    return Plan(
        root=root,
        repository=repository,
        manifest_files=tuple(manifests.files),
        runs_dir=runs_dir,
        env_files=tuple(filter(None, env_files)),
        budget=project.manifest.budget if project else None,
        ci=resolve_ci(project, root, repository),
        targets=targets,
        evals=sound_evals,
        manifests=manifests,
        aliases=aliases,
        experiments=dict(_experiments(manifests, targets, sound_evals, aliases)),
        writer=writer,
        check=check if isinstance(check, CheckSettings) else CheckSettings.model_construct(),
        gates={gate.id: gate for gate in sorted(filter(None, gates), key=lambda gate: gate.id)},
        tokenizer=tokenizer,
        inspections=_inspections(project, targets.values(), bool(manifests.gates)),
        warnings=problems.finish(),
    )


def _experiments(
    manifests: Manifests, targets: Mapping[str, Target], evals: Mapping[str, Eval], aliases: Aliases
) -> Iterator[tuple[str, "Experiment"]]:
    unsound = manifests.broken_ids | {each.manifest.id for each in manifests.evals} - evals.keys()
    for each in manifests.experiments:
        from gatewright.compiler.resolving.arms import resolve_experiment

        manifest, known = each.manifest, (targets, evals, aliases)
        if unsound.isdisjoint((manifest.target, manifest.eval)) and (
            found := resolve_experiment(manifest, each.place, each.paths, known)
        ):
            check_declared_names(found.target, found.eval.cases, each.paths.problems)
            yield manifest.id, found


def _inspections(
    project: Declared[ProjectManifest] | None, targets: Collection[Target], has_gates: bool
) -> tuple[Inspector, ...]:
    lint, contracts = (
        (project.manifest.lint, project.manifest.contracts) if project else (None,) * 2
    )
    if project and isinstance(lint, LintSettings):
        check_lint_settings(lint, project.place / "lint", project.paths)
    if lint is None:
        lint = has_gates and any(target.definition for target in targets)
    if contracts is None:
        contracts = bool(lint or (has_gates and any(t.settings.version for t in targets)))
    wanted: dict[Inspector, object] = {"lint": lint, "contracts": contracts}
    wanted["check"] = project and project.manifest.check
    return tuple(name for name in wanted if wanted[name])


def check_lint_settings(settings: LintSettings, place: Place, paths: Paths) -> None:
    for index, name in enumerate(settings.paths):
        paths.existing(name, place / "paths" / index, folders=True)
    for name in settings.rules.keys() - RULES.keys():
        where, message = (place / "rules" / name).key_location, f"there is no rule `{name}`"
        paths.problems.error(Code.UNKNOWN_KEY, where, message, suggest(name, RULES))
