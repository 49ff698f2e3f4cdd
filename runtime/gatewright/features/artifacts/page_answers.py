"""A case's earlier trial on the HTML page, and how each new trial differs from it.

`script/answers.js` shows these records. Each has only the keys whose values are not empty.
"""

from typing import TypedDict

from gatewright.features.artifacts.page_conversation import PageItem
from gatewright.features.artifacts.page_texts import PageDiff, page_diff
from gatewright.gates.earlier_answer import EarlierSource
from gatewright.gates.explaining.answers import answer_text, answer_texts
from gatewright.gates.explaining.steps import aligned_steps
from gatewright.output.earlier_answers import (
    describe_earlier_run,
    describe_earlier_trial,
    earlier_remarks,
)
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.records.workspace_diffs import changes_in_brief
from gatewright.spec.cuts import keep_both_ends

# A trial shows one pair of calls for every so many characters of its room.
_CALL_CHARACTERS = 120
_LEAST_CALLS = 4


class PageEarlier(TypedDict, total=False):
    """The typical trial of the old agent."""

    status: str
    # Which trial of which run it is.
    about: str
    remarks: list[str]
    output: str
    fault: str
    # Those that it changed in its workspace.
    files: str
    # Only for a broken case.
    conversation: list[PageItem]
    spent: str


class PageComparison(TypedDict, total=False):
    """How one new trial differs from that one."""

    diff: PageDiff
    # The fields of each `AlignedCall`.
    calls: list[dict[str, object]]
    more: int


def page_earlier(before: Trial, source: EarlierSource, room: int) -> PageEarlier:
    """Return the earlier trial, with about `room` characters for each of its texts."""
    about = f"{describe_earlier_trial(source)} from {describe_earlier_run(source)}"
    earlier = PageEarlier(status=before.status, about=about.replace("`", ""))
    remarks = earlier_remarks(source)
    if remarks:
        earlier["remarks"] = remarks
    output = answer_text(before)
    if output is not None:
        earlier["output"] = keep_both_ends(output, room)
    elif before.fault:
        earlier["fault"] = keep_both_ends(f"{before.fault.kind}: {before.fault.message}", room)
    if before.end_state:
        earlier["files"] = keep_both_ends(changes_in_brief(before.end_state), room)
    return earlier


def page_comparison(before: Trial, after: Trial, room: int) -> PageComparison:
    """Return how two trials differ, which is empty if their answers and calls are the same."""
    comparison = PageComparison()
    old, new = answer_texts(before, after)
    if old is not None and new is not None and old != new:
        comparison["diff"] = page_diff(old, new, room)
    if before.trajectory or after.trajectory:
        most = max(room // _CALL_CHARACTERS, _LEAST_CALLS)
        longest = max(len(before.trajectory or ()), len(after.trajectory or ()))
        steps = aligned_steps(before, after, most, max(room // longest, _CALL_CHARACTERS))
        if any(call.change != "same" for call in steps.rows):
            comparison["calls"] = [dict(call) for call in steps.rows]
            comparison["more"] = steps.more
    return comparison
