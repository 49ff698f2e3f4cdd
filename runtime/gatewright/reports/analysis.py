"""Reports of a comparison, and of a gate's power."""

from collections.abc import Iterator

from rich.text import Text

from gatewright.gates.comparing.differences import Difference, Differences
from gatewright.gates.planning.power import Power
from gatewright.reports import figures
from gatewright.reports.lines import facts, line, table, word
from gatewright.spec.diagnostics import counted


def difference_lines(found: Differences, is_best: bool) -> Iterator[Text]:
    for label, side in (("A", found.before), ("B", found.after)):
        about = f"{side.target}, {figures.coverage(side.summary)} ({side.source})"
        yield from [line((f"{label}: {side.name}", "bold")), line("   ", about)]
    yield Text()
    yield from figures.case_lines(found.cases)
    rows = [_row(each) for each in found.differences if (each.before, each.after) != (None, None)]
    if rows:
        yield from [*table([("", "A", "B", "B - A", "95% interval", "p"), *rows]), Text()]
    yield from facts(
        {
            "paired": counted(found.paired_cases, "case"),
            "surfaces": figures.drift(found.surfaces),
            "scorers": figures.drift(found.scorers or None),
        }.items()
    )
    if is_best:
        yield line("  note: the best of several runs is partly the luckiest, which flatters A")
    if found.unknown:
        yield line("  ", word("unknown"), f": {found.unknown}")


def _row(each: Difference) -> tuple[str, ...]:
    def shown(value: float | None, sign: str = "") -> str:
        if value is None:
            return "unknown"
        return figures.number(value, sign) if each.p_value is None else f"{value:{sign}.3f}"

    interval = "-" if each.low is None else f"{shown(each.low, '+')} to {shown(each.high, '+')}"
    p_value = f"{each.p_value:.2g}" if each.p_value is not None and each.change else ""
    label = "latency (s)" if each.measure == "latency" else each.measure
    return label, shown(each.before), shown(each.after), shown(each.change, "+"), interval, p_value


def power_lines(power: Power) -> Iterator[Text]:
    now = power.options[0]
    about = f"{counted(power.cases, 'case')}, {power.flaky_cases:,} flaky"
    yield from [line((f"Power of gate {power.id}: ", "bold"), about), Text()]

    rows = [("nothing", _percent(now.false_alarms))]
    rows += [(f"the mean falls by {each.drop:g}", _percent(each.caught)) for each in power.drops]
    if power.catches_broken_case is not None:
        rows.append(("one reliable case breaks", _percent(power.catches_broken_case)))
    yield from [*table([("what a change does", "blocked"), *rows]), Text()]

    spent = [name for name in ("tokens", "cost") if getattr(now, name) is not None]
    header = ("", "false alarms", "inconclusive", f"catches {power.drop_to_catch:g}", "trials")
    options = [
        (
            each.name,
            *map(_percent, (each.false_alarms, each.inconclusive, each.catches_drop)),
            *(figures.number(getattr(each, name)) for name in ("trials", *spent)),
        )
        for each in power.options
    ]
    yield from [*table([(*header, *spent), *options]), Text()]

    project = power.project
    budget = (
        f"a verdict of fail on no change at most {_percent(power.false_alarm_rate)} for this gate"
    )
    if project.statistical_gates > 1:
        together = _percent(project.false_alarm_rate)
        budget += f", and {together} for the project's {project.statistical_gates} together"
    method = f"{power.pull_requests:,} simulated pull requests a figure ({power.source})"
    money = None if now.cost is not None else "unknown, as the agent does not report it"
    yield from facts({"budget": budget, "cost": money, "method": method}.items())
    yield Text()


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
