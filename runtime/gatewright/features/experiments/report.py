"""The reports of an experiment and of its dry run."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from gatewright.features.experiments.dry_run import ExperimentForecast
from gatewright.features.experiments.results import ArmResult, Effect, ExperimentResult
from gatewright.features.measuring.facts import describe_interpreters
from gatewright.output import figures
from gatewright.output.blocks import Blank, Block, Facts, Heading, Line, Table, state
from gatewright.output.text import excerpt, shown_path
from gatewright.runtime.records.case_results import Resource
from gatewright.spec.diagnostics import counted, listed

_MOST_ARMS_IN_A_TABLE = 40
_MOST_ARMS_NAMED = 20
_REASON_CHARACTERS = 1000
_CHANGE_HEADER = "change (95% interval)"
_SKILL_MEASURES = {"pass_rate": "pass rate", "tokens": "tokens", "latency": "seconds"}
_TITLES = {"matrix": "Matrix", "ablate": "Ablation", "factorial": "Factorial", "optimize": "Search"}


def experiment_blocks(result: ExperimentResult, file: Path) -> Iterator[Block]:
    """Yield the report of an experiment, whose result has been written to `file`."""
    yield Heading(f"{_TITLES[result.design]} of {result.target} on {result.eval}")
    yield Blank()
    yield from _arm_blocks(result.arms, result.resource)
    if result.design == "ablate":
        yield from _skill_blocks(result.arms)
    if result.effects:
        yield Blank()
        yield _effects_table(result.effects)
    yield Blank()
    yield _totals(result)
    if result.conclusion:
        yield Blank()
        yield Line(result.conclusion, indent=2)
    if result.unknown:
        yield Blank()
        yield Line(state("unknown"), ": ", excerpt(result.unknown, _REASON_CHARACTERS), indent=2)
        yield Line("--resume keeps the trials that had ended", indent=2)
    yield Blank()
    yield Line(f"wrote {shown_path(file)}")


def dry_run_blocks(forecast: ExperimentForecast) -> Iterator[Block]:
    """Yield the report of what an experiment would run."""
    yield Heading(f"Dry run of {forecast.id}")
    yield Blank()
    rows = [(stage.name, f"{stage.arms:,}", f"{stage.trials:,}") for stage in forecast.stages]
    yield Table(("stage", "arms", "trials"), rows)
    yield Blank()
    yield Facts(
        {
            "arms": listed(forecast.arms, _MOST_ARMS_NAMED),
            "trials": f"{forecast.trials:,}",
            "tokens": _estimate(forecast.tokens),
            "cost": _estimate(forecast.cost),
            "from": f"{forecast.basis} ({forecast.source})",
        }
    )


def _arm_blocks(arms: Sequence[ArmResult], resource: Resource | None) -> Iterator[Block]:
    if arms:
        yield _arms_table(arms[:_MOST_ARMS_IN_A_TABLE], resource)
    left_out = len(arms) - _MOST_ARMS_IN_A_TABLE
    if left_out > 0:
        yield Line(f"and {left_out:,} more; --json lists them all", indent=2)
    if resource:
        yield Line(f"* on the frontier: no other arm scores as well for less {resource}", indent=2)
    for arm in arms:
        if arm.note:
            yield Line(f"{arm.name}: {arm.note}", indent=2)


def _skill_blocks(arms: Sequence[ArmResult]) -> Iterator[Block]:
    """Show what the tasks cost and how they went with and without each skill."""
    for arm in arms[:_MOST_ARMS_IN_A_TABLE]:
        kind, _, skill = next(iter(arm.levels), "").partition(":")
        if kind != "skill" or not arm.differences:
            continue
        differences = {difference.measure: difference for difference in arm.differences}
        facts = {
            label: figures.describe_difference(differences[measure])
            for measure, label in _SKILL_MEASURES.items()
        }
        yield Blank()
        yield Line(f"with {skill} → without it", indent=2)
        yield Facts(facts, indent=4)


def _arms_table(arms: Sequence[ArmResult], resource: Resource | None) -> Table:
    """Return a table of the arms, without the columns that none of them fills."""
    header = ("arm", "score", _CHANGE_HEADER, resource or "", "result")
    rows = [_arm_row(arm, resource) for arm in arms]
    filled = [column for column in range(len(header)) if any(row[column] for row in rows)]
    return Table(
        [header[column] for column in filled],
        [[row[column] for column in filled] for row in rows],
    )


def _arm_row(arm: ArmResult, resource: Resource | None) -> list[str]:
    summary = arm.summary
    if summary is None:
        return [arm.name, "unknown", "", "", ""]
    change = figures.format_change(arm.differences[0]) if arm.differences else ""
    remarks = [arm.state] if arm.state else []
    if summary.errors:
        remarks.append(counted(summary.errors, "error"))
    spent = _spent_cell(arm, resource)
    return [arm.name, figures.format_share(summary.score), change, spent, ", ".join(remarks)]


def _spent_cell(arm: ArmResult, resource: Resource | None) -> str:
    spent = arm.summary.usage.get(resource) if arm.summary and resource else None
    if spent is None:
        return ""
    text = figures.format_number(spent)
    if resource == "latency":
        text += " s"
    if arm.on_frontier:
        text += " *"
    return text


def _effects_table(effects: Sequence[Effect]) -> Table:
    rows = [
        (
            effect.name,
            figures.format_interval(effect.change, effect.low, effect.high),
            f"{effect.p_value:.2g}",
            "real" if effect.is_real else "noise",
        )
        for effect in effects
    ]
    return Table(("effect", _CHANGE_HEADER, "p", "result"), rows)


def _totals(result: ExperimentResult) -> Facts:
    trials = counted(result.trials, "trial")
    if result.reused:
        trials += f", {result.reused:,} of them reused"
    recommendation = None
    if result.design == "optimize" and not result.unknown:
        recommendation = result.recommended or "nothing"
    return Facts(
        {
            "measured": f"{trials} ({result.source})",
            "python": describe_interpreters(result.interpreters),
            "recommend": recommendation,
        }
    )


def _estimate(amount: float | None) -> str:
    return "unknown" if amount is None else f"about {figures.format_number(amount)}"
