"""Reports of a comparison, and of a gate's power."""

from collections.abc import Iterator

from gatewright.features.power.power import Power
from gatewright.output import figures
from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import facts, line, table
from gatewright.spec.diagnostics import counted


def power_lines(power: Power) -> Iterator[Block]:
    now = power.options[0]
    about = f"{counted(power.cases, 'case')}, {power.flaky_cases:,} flaky"
    yield (line((f"Power of gate {power.id}: ", "bold"), about))
    yield Blank()

    rows = [("nothing", _percent(now.false_alarms))]
    rows += [(f"the mean falls by {each.drop:g}", _percent(each.caught)) for each in power.drops]
    if power.catches_broken_case is not None:
        rows.append(("one reliable case breaks", _percent(power.catches_broken_case)))
    yield from (table([("what a change does", "blocked"), *rows]))
    yield Blank()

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
    yield from (table([(*header, *spent), *options]))
    yield Blank()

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
    yield Blank()


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
