"""The front half of the pipeline: load, validate, resolve."""

from collections.abc import Collection, Mapping
from pathlib import Path

from gatewright.compiler.agents import resolve_agent
from gatewright.compiler.ci import resolve_ci
from gatewright.compiler.evals import check_tags, resolve_eval
from gatewright.compiler.load import Declared, Manifests, load_manifests
from gatewright.compiler.paths import find_project, find_repository
from gatewright.compiler.plan import Eval, Gate, Plan, Target
from gatewright.compiler.problems import Place, Problems
from gatewright.spec.diagnostics import Code, suggest
from gatewright.spec.gate import GateManifest
from gatewright.spec.project import ProjectManifest


def baseline_file(root: Path, gate: str) -> Path:
    return root / "baselines" / f"{gate}.json"


def load_plan(start: Path) -> Plan:
    """Read the project at or above `start`. Raises BadInput with every problem in it."""
    root = find_project(start)
    repository = find_repository(root)
    problems = Problems()
    manifests = load_manifests(root, repository, problems)

    targets = {each.manifest.id: resolve_agent(each, root) for each in manifests.agents}
    evals = {each.manifest.id: resolve_eval(each) for each in manifests.evals}
    gates = [_gate(each, root, targets, evals, manifests) for each in manifests.gates]
    runs_dir = root / ProjectManifest.model_fields["runs_dir"].default
    if (project := manifests.project) and "runs_dir" in project.written:
        place = project.place / "runs_dir"
        runs_dir = project.paths.inside(project.manifest.runs_dir, place) or runs_dir
    return Plan(
        root=root,
        repository=repository,
        manifest_files=tuple(manifests.files),
        runs_dir=runs_dir,
        ci=resolve_ci(project, root, repository),
        targets=targets,
        evals={id: eval for id, eval in evals.items() if eval},
        gates={gate.id: gate for gate in sorted(filter(None, gates), key=lambda gate: gate.id)},
        warnings=problems.finish(),
    )


def _gate(
    declared: Declared[GateManifest],
    root: Path,
    targets: Mapping[str, Target],
    evals: Mapping[str, Eval | None],
    manifests: Manifests,
) -> Gate | None:
    rules, place, problems = declared.manifest, declared.place, declared.paths.problems

    def refers(noun: str, name: str, known: Collection[str], at: Place) -> bool:
        if name not in known and name not in manifests.broken_ids:
            message = f"there is no {noun} `{name}`"
            problems.error(Code.DANGLING_REFERENCE, at, message, suggest(name, known))
        return name in known and not problems.is_explained(at)

    target, eval = None, None
    if refers("target", rules.target, targets, place / "target"):
        target, variant = targets[rules.target], rules.prompt_variant
        at = place / "prompt_variant"
        if variant is not None and refers("prompt variant", variant, target.prompt_variants, at):
            target = target.with_prompt_variant(variant)
    if refers("eval", rules.eval, evals, place / "eval") and (eval := evals[rules.eval]):
        check_tags(eval.cases, rules.must_pass_tags, place / "must_pass_tags", problems)
    return Gate(rules, target, eval, baseline_file(root, rules.id)) if target and eval else None
