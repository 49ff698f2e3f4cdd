"""The report of `gatewright init`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from gatewright.output.blocks import Blank, Block, Line, Verbatim

_STEPS_FOR_GITHUB = {"gatewright compile": "write the workflow and the nox sessions"}
_NEXT_STEPS = {
    "gatewright baseline update": "record what the target does today",
    "gatewright gate": "check it against that baseline",
}
_COMMAND_WIDTH = 30


def init_blocks(
    written: Sequence[str], outer_project: Path | None, github: bool
) -> Iterator[Block]:
    """List the files that were written, and say what to do next, in lines that never fold."""
    if not written:
        yield Line("gatewright.yaml exists, so nothing was changed.")
        return

    for name in written:
        yield Line(f"wrote {name}")
    if outer_project:
        yield Blank()
        yield Line(f"This is a second project, inside the one at {outer_project}.")
    for name in written:
        if name.endswith(".txt"):
            yield Blank()
            yield Verbatim(f"Install what it needs first: pip install -r {name}")
            yield Line("Do so in the active environment or in a .venv here, where it will run.")

    yield Blank()
    yield Line("Next:")
    steps = _STEPS_FOR_GITHUB | _NEXT_STEPS if github else _NEXT_STEPS
    for command, purpose in steps.items():
        yield Verbatim(f"  {command:<{_COMMAND_WIDTH}}{purpose}")
