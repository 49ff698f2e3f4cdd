"""Reports of what only a person can settle."""

from collections.abc import Iterator, Sequence

from gatewright.features.reviews.checkpoints import Checkpoint
from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import line
from gatewright.output.text import excerpt

_MOST = 30
HOW_TO_ANSWER = "gatewright human-review answer ID --decision approve|reject --guidance TEXT"


def checkpoint_lines(found: Sequence[Checkpoint]) -> Iterator[Block]:
    if found:
        yield Blank()
        yield (line(("For a person to settle", "bold")))
        for each in found[:_MOST]:
            yield (line("  ", (each.id, "bold")))
            yield (line("    ", excerpt(each.question, 500)))
        more = f"and {len(found) - _MOST:,} more; " if found[_MOST:] else ""
        yield line(f"  {more}answer with `{HOW_TO_ANSWER}`")
