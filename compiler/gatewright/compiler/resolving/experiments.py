"""The resolving of Experiment manifests."""

from collections.abc import Mapping
from math import prod

from pydantic import JsonValue

from gatewright.compiler.loading.load import Manifests
from gatewright.compiler.plan import Eval, Experiment, InvalidLevel, ModelAliases, Target, switches
from gatewright.compiler.plan.triggers import skill_under_test
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.resolving.references import report_unknown
from gatewright.compiler.resolving.tool_names import check_declared_names
from gatewright.spec.diagnostics import Code, closest, suggest
from gatewright.spec.experiment import Design, ExperimentManifest

_MAX_ARMS = 256
# A search runs only some of its arms.
_MAX_SEARCHED_ARMS = 100_000
_UNUSED_KEYS: dict[Design, tuple[str, ...]] = {
    "matrix": ("surfaces", "budget"),
    "factorial": ("surfaces", "budget"),
    "ablate": ("budget", "vary"),
    "optimize": ("surfaces", "trials"),
}
_VARY_A_FACTOR = "vary a factor, such as `temperature` over 0 and 0.7"


def resolve_experiments(
    manifests: Manifests,
    targets: Mapping[str, Target],
    evals: Mapping[str, Eval],
    aliases: ModelAliases,
) -> dict[str, Experiment]:
    """Return the experiments by id, without those whose target or eval is broken."""
    unreadable_evals = {eval.manifest.id for eval in manifests.evals} - evals.keys()
    broken_ids = manifests.broken_ids | unreadable_evals
    experiments = {}
    for declared in manifests.experiments:
        manifest = declared.manifest
        problems = declared.paths.problems
        if manifest.target in broken_ids or manifest.eval in broken_ids:
            continue
        experiment = resolve_experiment(manifest, declared.place, targets, evals, aliases, problems)
        if experiment:
            check_declared_names(experiment.target, experiment.eval.cases, problems)
            experiments[manifest.id] = experiment
    return experiments


def resolve_experiment(
    manifest: ExperimentManifest,
    place: Place,
    targets: Mapping[str, Target],
    evals: Mapping[str, Eval],
    aliases: ModelAliases,
    problems: Problems,
) -> Experiment | None:
    """Return the experiment, or None if its target or its eval does not exist."""
    target = targets.get(manifest.target)
    if target is None:
        report_unknown("target", manifest.target, targets, place / "target", problems)
    eval = evals.get(manifest.eval)
    if eval is None:
        report_unknown("eval", manifest.eval, evals, place / "eval", problems)
    if target is None or eval is None:
        return None
    if manifest.split not in eval.splits:
        report_unknown("split", manifest.split, eval.splits, place / "split", problems)

    surfaces = _select_surfaces(manifest, target, eval, place / "surfaces", problems)
    experiment = Experiment(manifest, target, eval, surfaces, targets, aliases)
    _check_unused_keys(manifest, place, problems)
    _check_design(experiment, place, problems)
    for factor, levels in manifest.vary.items():
        _check_levels(experiment, factor, levels, place / "vary" / factor, problems)
    return experiment


def _select_surfaces(
    manifest: ExperimentManifest, target: Target, eval: Eval, place: Place, problems: Problems
) -> tuple[str, ...]:
    """Return the surfaces named singly or by kind, or by default all that are switched on.

    A coding agent has all that its project holds, so an eval of one skill switches off only that.
    """
    switched_on = [surface for surface, is_on in switches(target).items() if is_on]
    if not manifest.surfaces:
        skill = skill_under_test(target, eval)
        if skill:
            return (f"skill:{skill.name}",)
        return tuple(switched_on)
    selected = []
    for index, written in enumerate(manifest.surfaces):
        matches = [surface for surface in switched_on if _selects(written, surface)]
        selected += matches
        if not matches:
            message = f"`{target.id}` has no surface `{written}` that is switched on"
            hint = _surface_hint(written, switched_on)
            problems.error(Code.DANGLING_REFERENCE, place / index, message, hint)
    return tuple(dict.fromkeys(selected))


def _selects(written: str, surface: str) -> bool:
    """Return whether the text is the surface's name, or its kind in the singular or the plural."""
    kind = surface.partition(":")[0]
    return written == surface or kind in (written, written.removesuffix("s"))


def _surface_hint(written: str, surfaces: list[str]) -> str:
    near = closest(written, surfaces)
    if not near:
        near = next((surface for surface in surfaces if surface.endswith(f":{written}")), None)
    return f"did you mean `{near}`?" if near else suggest(written, surfaces)


def _check_unused_keys(manifest: ExperimentManifest, place: Place, problems: Problems) -> None:
    for key in _UNUSED_KEYS[manifest.design]:
        if getattr(manifest, key):
            message = f"the design `{manifest.design}` does not use `{key}`"
            problems.error(Code.UNUSED_KEY, (place / key).key_location, message, "remove it")


def _check_design(experiment: Experiment, place: Place, problems: Problems) -> None:
    """Report an experiment that has too few arms for its design, or too many."""
    manifest = experiment.manifest
    design = manifest.design
    level_counts = [len(levels) for levels in manifest.vary.values()]
    arm_count = prod(level_counts)
    max_arms = _MAX_SEARCHED_ARMS if design == "optimize" else _MAX_ARMS
    has_options = any((level_counts, experiment.surfaces, experiment.target.prompt_variants))

    if design == "matrix" and arm_count < 2:
        problems.error(Code.MISSING_KEY, place, "a matrix needs at least two arms", _VARY_A_FACTOR)
    elif design == "factorial" and (len(level_counts) < 2 or min(level_counts) < 2):
        message = "a factorial needs two or more factors, each with two or more levels"
        problems.error(Code.MISSING_KEY, place / "vary", message, _VARY_A_FACTOR)
    elif design == "optimize" and not has_options:
        problems.error(Code.MISSING_KEY, place, "there is nothing to search among", _VARY_A_FACTOR)
    elif design == "ablate" and not (experiment.surfaces or manifest.surfaces):
        message = f"`{manifest.target}` has no surface to switch off"
        hint = "declare its `prompts`, `tools`, `skills`, `plugins` or `mcps`"
        problems.error(Code.MISSING_KEY, place / "target", message, hint)
    elif arm_count > max_arms:
        message = f"{arm_count:,} arms are over the limit of {max_arms:,}"
        problems.error(Code.OVER_LIMIT, place / "vary", message, "use fewer levels")


def _check_levels(
    experiment: Experiment, factor: str, levels: list[JsonValue], place: Place, problems: Problems
) -> None:
    """Report the first level of a factor that is repeated, or that some target cannot take."""
    manifest = experiment.manifest
    target_ids = manifest.vary.get("target", [manifest.target])
    for index, level in enumerate(levels):
        try:
            for target_id in target_ids:
                experiment.arm({"target": target_id, factor: level})
        except InvalidLevel as error:
            problems.error(Code.BAD_VALUE, place / index, error.message, error.hint)
            return
        if level in levels[:index]:
            message = f"the level `{level}` of `{factor}` is given twice"
            problems.error(Code.BAD_VALUE, place / index, message, "keep one")
            return
