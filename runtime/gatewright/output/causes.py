"""The wording of what changed under a check that did not pass."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from gatewright.output.blocks import Block, CodeBlock, Facts
from gatewright.output.requests import request_facts
from gatewright.spec.diagnostics import counted

if TYPE_CHECKING:
    from gatewright.gates.cause_result import CheckCause, Edit
    from gatewright.gates.earlier_answer import EarlierAnswer
    from gatewright.gates.verdict import GateResult

_MOST_EDIT_ROWS = 5
_MOST_FURTHER_NAMES = 8
# The changed lines stand under the text of a fact.
_LINES_INDENT = 12
_DRIFT = "; the provider or the data may have drifted"


def cause_blocks(result: "GateResult") -> Iterator[Block]:
    """Show the edits behind a red check, and the first request that differs. Reports lead so."""
    cause = result.cause
    facts: dict[str, str | list[str]] = {}
    if cause and cause.edits and _old_agent_fails_too(result):
        edits = _name_edits(cause.edits, cause.more_edits)
        facts["edit"] = f"{edits}, but the old agent fails the same cases now too{_DRIFT}"
    elif cause and cause.edits:
        yield from edit_blocks(cause.edits, cause.more_edits)
    elif cause and cause.unused_edits and not result.surfaces:
        facts["edit"] = _describe_unused(cause, result)
    if cause and cause.command and "edit" not in facts:
        facts["blame"] = f"`{cause.command}` finds the edit at fault"
    if result.verdict != "pass":
        facts |= request_facts(result)
    if facts:
        yield Facts(facts)


def edit_blocks(edits: "Sequence[Edit]", unlisted: int = 0) -> Iterator[Block]:
    """Show the likeliest edits with their changed lines, and only name the others."""
    leading = [edit for edit in edits[:_MOST_EDIT_ROWS] if edit.use == edits[0].use]
    for edit in leading:
        yield Facts({"edit": describe_edit(edit)})
        if edit.lines:
            yield CodeBlock("\n".join(edit.lines), "diff", _LINES_INDENT)
    further = [edit for edit in edits if edit not in leading]
    if further:
        is_doubtful = all(edit.use == "possible" for edit in further)
        doubt = ", which the agent may read" if is_doubtful else ""
        yield Facts({"also": _name_edits(further, unlisted) + doubt})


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


def _name_edits(edits: "Sequence[Edit]", unlisted: int) -> str:
    files = [edit.file for edit in edits[:_MOST_FURTHER_NAMES]]
    return f"{_name_files(files, len(edits) + unlisted)} changed"


def _name_files(files: Sequence[str], total: int) -> str:
    names = ", ".join(f"`{file}`" for file in files)
    return f"{names} and {total - len(files):,} more" if total > len(files) else names


def _describe_unused(cause: "CheckCause", result: "GateResult") -> str:
    """Say what to suspect where the agent is not known to read any of the changed files."""
    changed = counted(cause.unused_edits, "file")
    text = f"{changed} changed, but none that the agent is known to read"
    if any(earlier.status == "passed" and earlier.kind != "stored" for earlier in _earlier(result)):
        files = _name_files(cause.unused_files, cause.unused_edits)
        blame = f"gatewright diagnose {result.id} --blame"
        return f"{text}; the old agent passes today, so `{blame}` can try {files}"
    is_drift_likely = result.mode == "live" and result.verdict == "fail" and not cause.not_compared
    return text + _DRIFT if is_drift_likely or _old_agent_fails_too(result) else text


def _old_agent_fails_too(result: "GateResult") -> bool:
    """Return whether the old agent was run on every case that broke, and failed each."""
    has_merged_edits = result.cause and any(edit.is_merged for edit in result.cause.edits)
    if has_merged_edits and any(earlier.kind == "control" for earlier in _earlier(result)):
        # That was the base commit's agent, which has those edits.
        return False
    broken = (case for case in result.cases if case.change in ("regressed", "worse"))
    return {_always_fails_too(case.earlier) for case in broken} == {True}


def _always_fails_too(earlier: "EarlierAnswer | None") -> bool:
    if earlier is None:
        return False
    return earlier.fails_too and not earlier.passes and not earlier.is_case_edited


def _earlier(result: "GateResult") -> "Iterator[EarlierAnswer]":
    return (case.earlier for case in result.cases if case.earlier)
