"""Reports of stored runs."""

from collections.abc import Iterator, Sequence

from gatewright.features.artifacts.listing import Artifact
from gatewright.gates.differences import Difference, Differences
from gatewright.output import figures
from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import facts, line, table, word
from gatewright.output.text import excerpt
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.scoring.marks import marked_steps
from gatewright.spec.diagnostics import counted

_MOST_ROWS = 50


def artifact_lines(found: Sequence[Artifact]) -> Iterator[Block]:
    rows = [
        (
            each.id,
            each.purpose.partition(":")[0],
            each.verdict or ("unfinished" if not each.finished else "smoke" if each.smoke else ""),
            figures.share(each.score),
            size(each.bytes),
        )
        for each in found[:_MOST_ROWS]
    ]
    yield from table([("run", "for", "", "score", "size"), *rows], indent="") if rows else ()
    if found[_MOST_ROWS:]:
        yield line(f"and {len(found) - _MOST_ROWS:,} older; --json lists them all")


def size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e5 else f"{count / 1e3:.0f} kB"


def trial_lines(trial: Trial) -> Iterator[Block]:
    yield line((f"{trial.case}, trial {trial.number}: ", "bold"), word(trial.status))
    marks = marked_steps(trial)
    told = [
        ("output", trial.answer and trial.answer.output),
        ("fault", trial.fault and trial.fault.message),
    ]
    for score in trial.scores:
        outcome = "passed" if score.passed else "failed" if score.failed else "unknown"
        told.append((outcome, f"{score.metric}: {score.reason}"))
    told += [
        (
            step.kind,
            f"{step.name} {step.arguments or ''}" + (f"  ← {marks[n]}" if n in marks else ""),
        )
        for n, step in enumerate(trial.trajectory or ())
    ]
    told += [("log", text) for text in trial.log.splitlines()[-10:]]
    yield from facts((label, excerpt(text, 2000)) for label, text in told if isinstance(text, str))
    yield Blank()


def difference_lines(found: Differences, is_best: bool) -> Iterator[Block]:
    for label, side in (("A", found.before), ("B", found.after)):
        about = f"{side.target}, {figures.coverage(side.summary)} ({side.source})"
        yield (line((f"{label}: {side.name}", "bold")))
        yield (line("   ", about))
    yield Blank()
    yield from figures.case_lines(found.cases)
    rows = [_row(each) for each in found.differences if (each.before, each.after) != (None, None)]
    if rows:
        yield from (table([("", "A", "B", "B - A", "95% interval", "p"), *rows]))
        yield Blank()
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
