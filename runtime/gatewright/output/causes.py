"""The wording of what changed under a check that did not pass."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from gatewright.output.blocks import Block, CodeBlock, Facts
from gatewright.output.requests import request_facts
from gatewright.spec.diagnostics import counted

if TYPE_CHECKING:
    from gatewright.gates.cause_result import Edit
    from gatewright.gates.verdict import GateResult

_MOST_EDIT_ROWS = 5
_MOST_FURTHER_NAMES = 8
# The changed lines stand under the text of a fact.
_LINES_INDENT = 12


def cause_blocks(result: "GateResult") -> Iterator[Block]:
    """Show the edits behind a red check, and the first request that differs. Reports lead so."""
    if result.cause:
        yield from edit_blocks(result.cause.edits, result.cause.more_edits)
    facts = _closing_facts(result)
    if result.verdict != "pass":
        facts |= request_facts(result)
    if facts:
        yield Facts(facts)


def edit_blocks(edits: "Sequence[Edit]", unlisted: int = 0) -> Iterator[Block]:
    """Show the likeliest edits with their changed lines, and name the others."""
    for edit in edits[:_MOST_EDIT_ROWS]:
        yield Facts({"edit": describe_edit(edit)})
        if edit.lines:
            yield CodeBlock("\n".join(edit.lines), "diff", _LINES_INDENT)
    further = edits[_MOST_EDIT_ROWS:]
    if further:
        yield Facts({"also": _describe_further(further, unlisted)})


def cause_lines(result: "GateResult") -> list[str]:
    """Return the same in a few plain lines, without the changed lines."""
    blocks = (block for block in cause_blocks(result) if isinstance(block, Facts))
    return [
        f"{label}: {text}" if label else text for block in blocks for label, text in block.rows()
    ]


def describe_edit(edit: "Edit") -> str:
    """Return how a file changed, and what speaks against its being the cause."""
    change = f"renamed from `{edit.renamed_from}`" if edit.renamed_from else edit.change
    parts = [f"`{edit.file}` {change}"]
    if edit.is_merged:
        parts.append("already in the base commit")
    if edit.use == "possible":
        parts.append("which the agent may read")
    return ", ".join(parts)


def _describe_further(edits: "Sequence[Edit]", unlisted: int) -> str:
    names = ", ".join(f"`{edit.file}`" for edit in edits[:_MOST_FURTHER_NAMES])
    unnamed = len(edits[_MOST_FURTHER_NAMES:]) + unlisted
    return f"{names} and {unnamed:,} more" if unnamed else names


def _closing_facts(result: "GateResult") -> dict[str, str | list[str]]:
    facts: dict[str, str | list[str]] = {}
    cause = result.cause
    if cause and cause.unused_edits and not (cause.edits or result.surfaces):
        files = counted(cause.unused_edits, "file")
        facts["edit"] = f"{files} changed, but none that the agent is known to read"
    if cause and cause.command:
        facts["blame"] = f"`{cause.command}` finds the edit at fault"
    return facts
