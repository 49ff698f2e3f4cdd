"""The report of the checkpoints that a person has to settle."""

from collections.abc import Iterator, Sequence

from gatewright.features.reviews.checkpoints import Checkpoint
from gatewright.output.blocks import Blank, Block, Heading, Line, bold
from gatewright.output.text import excerpt

HOW_TO_ANSWER = "gatewright human-review answer ID --decision approve|reject --guidance TEXT"

_MOST_CHECKPOINTS = 30
_QUESTION_CHARACTERS = 500


def checkpoint_blocks(checkpoints: Sequence[Checkpoint]) -> Iterator[Block]:
    """Yield the first checkpoints and how to answer them, or nothing if there are none."""
    if not checkpoints:
        return
    yield Blank()
    yield Heading("For a person to settle")
    for checkpoint in checkpoints[:_MOST_CHECKPOINTS]:
        yield Line(bold(checkpoint.id), indent=2)
        yield Line(excerpt(checkpoint.question, _QUESTION_CHARACTERS), indent=4)
    not_shown = len(checkpoints) - _MOST_CHECKPOINTS
    more = f"and {not_shown:,} more; " if not_shown > 0 else ""
    yield Line(f"{more}answer with `{HOW_TO_ANSWER}`", indent=2)
