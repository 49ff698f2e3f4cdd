"""The report of a gate's power."""

from collections.abc import Iterator

from gatewright.features.power.estimate import Power
from gatewright.output import figures
from gatewright.output.blocks import Blank, Block, Facts, Heading, Span, Table
from gatewright.spec.diagnostics import counted


def power_blocks(power: Power) -> Iterator[Block]:
    """Show what the gate blocks, the price of each `drop_to_catch`, and the method."""
    suite = f"{counted(power.cases, 'case')}, {power.flaky_cases:,} flaky"
    yield Heading(f"Power of gate {power.id}: ", Span(suite))
    yield Blank()
    yield _changes_table(power)
    yield Blank()
    yield _options_table(power)
    yield Blank()
    if power.touched:
        yield _touched_table(power)
        yield Blank()
    yield _notes(power)
    yield Blank()


def _changes_table(power: Power) -> Table:
    as_it_is = power.options[0]
    rows = [("nothing", _percent(as_it_is.false_alarms))]
    for rate in power.drops:
        rows.append((f"the mean falls by {rate.drop:g}", _percent(rate.caught)))
    if power.catches_broken_case is not None:
        rows.append(("one reliable case breaks", _percent(power.catches_broken_case)))
    return Table(("what a change does", "blocked"), rows)


def _options_table(power: Power) -> Table:
    header = (
        "drop_to_catch",
        "a baseline",
        "check, no change",
        "blocked",
        "check, that drop",
        "blocked",
    )
    rows = []
    for option in sorted(power.options, key=lambda option: option.drop_to_catch):
        mark = " (now)" if option.drop_to_catch == power.drop_to_catch else ""
        row = [
            f"{option.drop_to_catch:g}{mark}",
            _price(option.baseline_trials, option.baseline_cost),
            _price(option.trials, option.cost),
            _percent(option.false_alarms),
            _price(option.trials_on_drop, option.cost_on_drop),
            _percent(option.catches_drop),
        ]
        rows.append(row)
    return Table(header, rows)


def _touched_table(power: Power) -> Table:
    """Show what an incremental check spends, and which share of a usual one that saves."""
    usual_trials = power.options[0].trials
    rows = [
        (
            f"{check.cases:,}",
            _price(check.trials, check.cost),
            f"{1 - check.trials / usual_trials:.0%}",
        )
        for check in power.touched
    ]
    header = "check, if incremental" if power.suggestion else "check, no drop"
    return Table(("cases touched", header, "saved"), rows)


def _price(trials: float | None, cost: float | None) -> str:
    if trials is None:
        return "-"
    return f"{trials:,.0f}" if cost is None else f"{trials:,.0f} ({figures.format_number(cost)})"


def _notes(power: Power) -> Facts:
    project = power.project
    allowed = _percent(power.false_alarm_rate)
    budget = f"a verdict of fail on no change at most {allowed} for this gate"
    if project.statistical_gates > 1:
        together = _percent(project.false_alarm_rate)
        budget += f", and {together} for the project's {project.statistical_gates} together"
    as_it_is = power.options[0]
    prices = "trials, the old agent's included, and their cost in brackets"
    if as_it_is.cost is None:
        prices = "trials, the old agent's included; their cost is unknown"
    tokens = None
    if as_it_is.tokens is not None:
        tokens = f"{figures.format_number(as_it_is.tokens)} for a check of no change"
    method = f"{power.pull_requests:,} simulated pull requests a figure ({power.source})"
    facts = {"prices": prices, "tokens": tokens, "budget": budget, "method": method}
    held = power.held and f"{power.held}; these figures are for a bar that has just been reset"
    return Facts(facts | {"held": held, "warning": power.warning, "hint": power.suggestion})


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
