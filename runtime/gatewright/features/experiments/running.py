"""Run an experiment of any design, or say what it would cost."""

import ast
from dataclasses import replace
from functools import partial

from gatewright.compiler.plan import Experiment, Plan, arm_name
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.modules import parse_module
from gatewright.compiler.resolving.experiments import resolve_experiment
from gatewright.features.experiments.arms import Bench, Findings, with_frontier
from gatewright.features.experiments.designs import grid, planned_trials, run_design
from gatewright.features.experiments.search import run_search, search_of
from gatewright.features.measuring.forecast import forecast
from gatewright.gates.bars import judge_stored
from gatewright.runtime.records.arithmetic import round_significant
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.diagnostics import BadInput, Location
from gatewright.spec.experiment import Design, ExperimentManifest

_FRAMEWORKS = ("agents", "google.adk", "langchain", "langgraph", "pydantic_ai")


class PlannedStage(Record):
    name: str
    arms: int
    trials: int


class Outlook(Record):
    """What an experiment would run."""

    id: str
    design: Design
    source: str = "static"
    arms: list[str]
    stages: list[PlannedStage]
    trials: int
    # Null when there is nothing to go by.
    tokens: float | None
    cost: float | None
    basis: str


def undeclared(plan: Plan, manifest: ExperimentManifest) -> Experiment:
    """One from the command line, held to the same rules as one in a manifest."""
    problems, nowhere = Problems(), Place(lambda path, on_key: Location(plan.root))
    experiment = resolve_experiment(
        manifest, nowhere, plan.targets, plan.evals, plan.aliases, problems
    )
    if found := problems.ordered():
        raise BadInput(*(replace(each, location=None) for each in found))
    assert experiment
    return experiment


def why_blind(experiment: Experiment) -> str | None:
    """A Python agent learns of a switch only through its `context`."""
    target, manifest = experiment.target, experiment.manifest
    is_switched = experiment.surfaces or any(":" in factor for factor in manifest.vary)
    name = (target.settings.entrypoint or "").partition(":")[2]
    if not (is_switched and name) or target.settings.is_workload or target.settings.convention:
        return None
    for tree in filter(None, map(parse_module, target.entry_files)):
        if _is_framework_object(name, tree):
            return f"`{name}` is a framework's agent, so it cannot tell that a surface is off"
        for node in tree.body:
            if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) or node.name != name:
                continue
            if len(node.args.args) == 1 and not node.args.vararg:
                return f"`{name}` takes no `context`, so it cannot tell that a surface is off"
    return None


def _is_framework_object(name: str, module: ast.Module) -> bool:
    """Return whether a module that imports a framework binds `name` to the result of a call."""
    imports = (node.module or "" for node in module.body if isinstance(node, ast.ImportFrom))
    made = (
        ast.unparse(node.targets[0])
        for node in module.body
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
    )
    return name in made and any(each.startswith(_FRAMEWORKS) for each in imports)


def run_experiment(plan: Plan, experiment: Experiment, settings: RunSettings) -> Findings:
    bench = Bench(plan, experiment, settings)
    if experiment.manifest.design != "optimize":
        findings = run_design(plan, experiment, bench)
        return with_frontier(findings) if experiment.manifest.design == "matrix" else findings
    search = search_of(experiment, settings.seed or 0)
    found = run_search(search, bench, partial(_objection, plan, experiment))
    conclusion = "no candidate is better than the target as it stands by more than noise"
    if any(arm.note for arm in found.arms):
        conclusion += ", and passes its gate"
    if found.recommended:
        conclusion = f"`{found.recommended}` is better than the target as it stands"
    if len(search.candidates) < search.possible:
        conclusion += f"; the budget covered {len(search.candidates):,} of {search.possible:,}"
    told = {**vars(found), "conclusion": None if found.unknown else conclusion}
    return with_frontier(bench.findings.model_copy(update=told))


def _objection(plan: Plan, experiment: Experiment, control: Run, run: Run) -> str | None:
    """A higher mean is of no use if the target's gate would refuse the change."""
    for gate in plan.gates.values():
        if (gate.target.id, gate.eval.id) != (experiment.target.id, experiment.eval.id):
            continue
        found = judge_stored(gate.rules, control, run).findings
        reasons = [each.message for each in found if each.verdict == "fail"]
        tags = {*gate.rules.must_pass_tags}
        bound = ((c.id, run.cases[c.id]) for c in gate.eval.cases if tags & {*c.tags})
        reasons += [f"`{id}` must always pass" for id, case in bound if case.passes < case.measured]
        if reasons:
            return f"gate `{gate.id}` would fail it: {reasons[0]}"
    return None


def outlook(plan: Plan, experiment: Experiment, settings: RunSettings) -> Outlook:
    """Every arm is priced as the target as it stands."""
    if experiment.manifest.design == "optimize":
        search = search_of(experiment, settings.seed or 0)
        arms, rounds = [{}, *search.candidates], [*search.rounds, search.final]
        names = [*(f"round {n}" for n in range(1, len(rounds))), "final"]
        stages = [
            PlannedStage(name=name, arms=each.arms, trials=each.arms * sum(each.trials.values()))
            for name, each in zip(names, rounds, strict=True)
        ]
    else:
        arms, each_arm = grid(experiment), sum(planned_trials(plan, experiment).values())
        stages = [PlannedStage(name="all", arms=len(arms), trials=len(arms) * each_arm)]
    once, trials = dict.fromkeys(experiment.eval.by_id, 1), sum(each.trials for each in stages)
    settings = replace(Bench(plan, experiment, settings).settings(once), resume=False)
    one = forecast(plan, experiment.target, experiment.eval, once, settings)
    tokens, cost = (
        each and round_significant(each * trials / len(once)) for each in (one.tokens, one.cost)
    )
    return Outlook(
        id=experiment.manifest.id,
        design=experiment.manifest.design,
        arms=[*map(arm_name, arms)],
        stages=stages,
        trials=trials,
        tokens=tokens,
        cost=cost,
        basis=one.basis,
    )
