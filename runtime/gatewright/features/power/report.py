"""The report of a gate's power."""

from collections.abc import Iterator

from gatewright.features.power.estimate import Power
from gatewright.output import figures
from gatewright.output.blocks import Blank, Block, Facts, Heading, Span, Table
from gatewright.spec.diagnostics import counted


def power_blocks(power: Power) -> Iterator[Block]:
    """Show what the gate blocks, what its options would change, and how that was worked out."""
    suite = f"{counted(power.cases, 'case')}, {power.flaky_cases:,} flaky"
    yield Heading(f"Power of gate {power.id}: ", Span(suite))
    yield Blank()
    yield _changes_table(power)
    yield Blank()
    yield _options_table(power)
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
    as_it_is = power.options[0]
    header = ["", "false alarms", "inconclusive", f"catches {power.drop_to_catch:g}", "trials"]
    # Either every option has one of these figures, or none has.
    if as_it_is.tokens is not None:
        header.append("tokens")
    if as_it_is.cost is not None:
        header.append("cost")

    rows = []
    for option in power.options:
        row = [
            option.name,
            _percent(option.false_alarms),
            _percent(option.inconclusive),
            _percent(option.catches_drop),
            figures.format_number(option.trials),
        ]
        if option.tokens is not None:
            row.append(figures.format_number(option.tokens))
        if option.cost is not None:
            row.append(figures.format_number(option.cost))
        rows.append(row)
    return Table(header, rows)


def _notes(power: Power) -> Facts:
    project = power.project
    allowed = _percent(power.false_alarm_rate)
    budget = f"a verdict of fail on no change at most {allowed} for this gate"
    if project.statistical_gates > 1:
        together = _percent(project.false_alarm_rate)
        budget += f", and {together} for the project's {project.statistical_gates} together"
    cost = None
    if power.options[0].cost is None:
        cost = "unknown, as the agent does not report it"
    method = f"{power.pull_requests:,} simulated pull requests a figure ({power.source})"
    return Facts({"budget": budget, "cost": cost, "method": method})


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
