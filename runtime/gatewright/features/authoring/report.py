"""Reports of what is generated and reviewed."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gatewright.compiler.plan import Case, Eval
from gatewright.features.authoring.generating import Generated
from gatewright.features.health.concerns import Concern
from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import facts, line, word
from gatewright.output.text import excerpt
from gatewright.runtime.running.selection import input_text
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import counted
from gatewright.spec.registry import SCORER_FILE_KEY

_MOST = 30


def generated_lines(found: Generated) -> Iterator[Block]:
    tags = Counter(str(tag) for case in found.cases for tag in as_list(case.get("tags")))
    kinds = ", ".join(f"{count:,} {tag}" for tag, count in tags.items())
    yield line(counted(len(found.cases), "new case"), f" (by tag: {kinds})" if kinds else "")
    for text, why in found.left_out[:_MOST]:
        yield line("  ", word("warning"), f": left out `{excerpt(text, 80)}`: {why}")
    for why, count in Counter(found.failures).items():
        yield line("  ", word("warning"), f": {excerpt(why)} ({counted(count, 'time')})")


def checks_of(case: Case) -> list[str]:
    def shown(config: object) -> str:
        parts = (
            each.get("text", each) if isinstance(each, dict) else each for each in as_list(config)
        )
        return ", ".join(map(str, parts))

    told = [f"{c.metric}: {shown(c.config)}" for c in case.checks if c.metric != SCORER_FILE_KEY]
    if len(told) < len(case.checks):
        # A scorer file reads these itself.
        read = {"expected": case.expected, **(case.metadata or {})}
        told += [f"{key}: {shown(value)}" for key, value in read.items() if value]
    return told


def review_lines(eval: Eval, state: str, concerns: Sequence[Concern]) -> Iterator[Block]:
    yield (line((f"Eval {eval.id}: ", "bold"), f"{counted(len(eval.cases), 'case')}, {state}"))
    yield Blank()
    for case in eval.cases[: 10 * _MOST]:
        yield line("  ", (case.id, "bold"), f"  ({', '.join(case.tags)})" if case.tags else "")
        told = [("after", counted(len(case.turns), "turn") if case.turns else None)]
        told += [
            ("input", excerpt(input_text(case))),
            *(("check", excerpt(t)) for t in checks_of(case)),
        ]
        yield from facts(told, indent="    ")
    if eval.cases[10 * _MOST :]:
        yield line(f"  and {len(eval.cases) - 10 * _MOST:,} more; --json lists them all")
    yield from [Blank()] if concerns else []
    yield from (
        line("  ", word(each.severity), f": {each.message}; {each.hint}") for each in concerns
    )
