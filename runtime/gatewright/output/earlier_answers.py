"""The words in which reports show a broken case's earlier answer and steps beside the new ones."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gatewright.compiler.repository.git import short_hash
from gatewright.spec.diagnostics import counted, listed

if TYPE_CHECKING:
    from gatewright.gates.earlier_answer import AlignedCall, EarlierAnswer, EarlierSource
    from gatewright.gates.verdict import CaseChange

_HOW_IT_RAN = {
    "paired": "run side by side with the new one",
    "control": "run as the control",
    "explaining": "run again for this check",
}
_CHANGE_COLUMN_WIDTH = 7


def describe_earlier_run(earlier: "EarlierSource") -> str:
    """Return whose trial the earlier one is, such as `the old agent of commit `1a2b`, … (live)`."""
    commit = f"commit `{short_hash(earlier.commit)}`" if earlier.commit else None
    if earlier.kind == "stored":
        details = ", ".join(filter(None, [commit, earlier.source]))
        return f"the stored run `{earlier.run}` ({details})"
    if earlier.kind == "stand_in":
        why = "since the very agent of the baseline was not found in git"
        return f"the agent of {commit}, run for this check ({earlier.source}) {why}"
    agent = f"the old agent of {commit}" if commit else "the old agent"
    return f"{agent}, {_HOW_IT_RAN[earlier.kind]} ({earlier.source})"


def describe_earlier_runs(cases: "Sequence[CaseChange]") -> list[str]:
    """Return a sentence for each run that these cases have their earlier answers from."""
    ids_by_run = defaultdict(list)
    for case in cases:
        if case.earlier:
            ids_by_run[describe_earlier_run(case.earlier)].append(case.id)
    if len(ids_by_run) == 1:
        return [f"the answers before are from {run}" for run in ids_by_run]
    return [
        f"the answers before to {listed(ids)} are from {run}" for run, ids in ids_by_run.items()
    ]


def describe_earlier_trial(earlier: "EarlierSource") -> str:
    """Return which trial the earlier one is, and how many of those it was chosen from passed."""
    if not earlier.trials:
        return f"trial {earlier.trial}, which could not be graded"
    kind = ", a typical one" if earlier.trials > 1 else ""
    return f"trial {earlier.trial}{kind} ({earlier.passes} of {earlier.trials} passed)"


def earlier_remarks(earlier: "EarlierSource") -> list[str]:
    """Return what a reader must know so as not to misread the earlier answer."""
    remarks = []
    if earlier.is_case_edited:
        remarks.append("the case was edited; the earlier answer is to its input as it is now")
    if earlier.fails_too:
        remarks.append("the old agent fails this case now too")
    return remarks


def pair_remarks(case: "CaseChange") -> list[str]:
    """Return those remarks, after which two trials are shown if there was a choice."""
    earlier = case.earlier
    if earlier is None:
        return []
    remarks = earlier_remarks(earlier)
    if earlier.trials != 1 or (case.after and case.after.trials > 1):
        before = describe_earlier_trial(earlier)
        remarks.insert(0, f"before is {before}; after is trial {earlier.new_trial}, the worst")
    return remarks


def answer_facts(case: "CaseChange") -> dict[str, str | None]:
    """Return a case's new answer, after its earlier one if that is known."""
    if case.earlier is None:
        return {"output": case.output}
    new_output = case.earlier.new_output
    after = "(no answer)" if new_output is None else new_output
    return {"before": _earlier_text(case.earlier), "after": after}


def step_lines(earlier: "EarlierAnswer") -> list[str]:
    """Return a line for each of the aligned tool calls, or a single one if none differs."""
    count = len(earlier.steps) + earlier.more_steps
    if count > 1 and all(call.change == "same" for call in earlier.steps):
        names = ", ".join((call.after or "").partition(" ")[0] for call in earlier.steps)
        return [f"the same {count} calls: {names}{', …' if earlier.more_steps else ''}"]
    lines = [f"{call.change:<{_CHANGE_COLUMN_WIDTH}} {_call_text(call)}" for call in earlier.steps]
    if earlier.more_steps:
        lines.append(f"and {counted(earlier.more_steps, 'other call')}")
    return lines


def _earlier_text(earlier: "EarlierAnswer") -> str:
    """Return the earlier answer, or else what kept the old agent from giving one."""
    return f"(no answer: {earlier.error})" if earlier.output is None else earlier.output


def _call_text(call: "AlignedCall") -> str:
    if call.change == "changed":
        return f"{call.before} → {call.after}"
    return call.before or call.after or ""
