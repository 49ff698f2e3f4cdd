"""Reports of experiments."""

from collections.abc import Iterator

from gatewright.compiler.plan import arm_name
from gatewright.features.experiments.arms import ArmResult, Findings
from gatewright.features.experiments.running import Outlook
from gatewright.output import figures
from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import facts, line, table, word
from gatewright.output.text import excerpt
from gatewright.spec.diagnostics import counted, listed

_MOST_ARMS = 40
_TITLES = {"matrix": "Matrix", "ablate": "Ablation", "factorial": "Factorial", "optimize": "Search"}


def experiment_lines(found: Findings) -> Iterator[Block]:
    title = f"{_TITLES[found.design]} of {found.target} on {found.eval}"
    yield (line((title, "bold")))
    yield Blank()
    header = "arm", "score", "change (95% interval)", found.resource or "", "result"
    rows = [_row(arm, found) for arm in found.arms[:_MOST_ARMS]]
    used = [n for n in range(len(header)) if any(row[n] for row in rows)]
    if rows:
        yield from table([[row[n] for n in used] for row in (header, *rows)])
    if found.arms[_MOST_ARMS:]:
        yield line(f"  and {len(found.arms) - _MOST_ARMS:,} more; --json lists them all")
    if found.resource:
        yield line(f"  * on the frontier: no other arm scores as well for less {found.resource}")
    yield from (line(f"  {arm.name}: {arm.note}") for arm in found.arms if arm.note)
    if found.effects:
        effects = [
            (
                arm_name(each.levels).replace(", ", " × "),
                figures.interval(each.change, each.low, each.high),
                f"{each.p_value:.2g}",
                "real" if each.is_real else "noise",
            )
            for each in found.effects
        ]
        yield Blank()
        yield from (table([("effect", "change (95% interval)", "p", "result"), *effects]))
    reused = f", {found.reused:,} of them reused" if found.reused else ""
    yield Blank()
    yield from facts(
        {"measured": f"{counted(found.trials, 'trial')}{reused} ({found.source})"}.items()
    )
    if found.design == "optimize" and not found.unknown:
        yield from facts({"recommend": found.recommended or "nothing"}.items())
    if found.conclusion:
        yield Blank()
        yield (line("  ", found.conclusion))
    if found.unknown:
        yield Blank()
        yield (line("  ", word("unknown"), ": ", excerpt(found.unknown, 1000)))
        yield line("  --resume keeps the trials that had ended")


def _row(arm: ArmResult, found: Findings) -> tuple[str, ...]:
    if arm.summary is None:
        return arm.name, "unknown", "", "", ""
    spent = arm.summary.usage.get(found.resource) if found.resource else None
    errors = counted(arm.summary.errors, "error") if arm.summary.errors else None
    return (
        arm.name,
        figures.share(arm.summary.score),
        figures.change(arm.differences[0]) if arm.differences else "",
        ""
        if spent is None
        else figures.number(spent) + " s" * (found.resource == "latency") + " *" * arm.on_frontier,
        ", ".join(filter(None, [arm.state, errors])),
    )


def outlook_lines(found: Outlook) -> Iterator[Block]:
    yield (line((f"Dry run of {found.id}", "bold")))
    yield Blank()
    rows = [(each.name, f"{each.arms:,}", f"{each.trials:,}") for each in found.stages]
    yield from (table([("stage", "arms", "trials"), *rows]))
    yield Blank()
    likely = {
        name: "unknown" if value is None else f"about {figures.number(value)}"
        for name, value in (("tokens", found.tokens), ("cost", found.cost))
    }
    told = {"arms": listed(found.arms, 20), "trials": f"{found.trials:,}", **likely}
    yield from facts({**told, "from": f"{found.basis} ({found.source})"}.items())
