"""The wording of what an incremental check replayed, and what it had to run live."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from gatewright.output import figures
from gatewright.output.requests import recorded_difference
from gatewright.output.text import excerpt
from gatewright.spec.diagnostics import counted, listed

if TYPE_CHECKING:
    from gatewright.gates.incremental_result import IncrementalResult
    from gatewright.gates.verdict import GateResult
    from gatewright.runtime.records.replay import Replay
    from gatewright.runtime.records.runs import Spent

_MESSAGE_CHARACTERS = 600
_MOST_CASES_NAMED = 3


def replay_facts(result: "GateResult") -> dict[str, str]:
    """Return the cases touched, the calls replayed and the saving, by their labels."""
    incremental = result.incremental
    if incremental is None:
        return {}
    facts = {"touched": _describe_touched(incremental)}
    difference = recorded_difference(result)
    if difference and result.verdict == "pass":
        facts["differs"] = difference
    if incremental.unusable:
        remedy = f"run `gatewright baseline update {result.id}`, and commit the recordings"
        if result.base:
            # The change may have recorded them already, but only the base commit's count.
            remedy = f"later checks can, once a `gatewright baseline update {result.id}` is merged"
        facts["unusable"] = f"{describe_unusable(incremental.unusable)}; {remedy}"
    facts["calls"] = describe_calls(incremental)
    if incremental.live_trials:
        facts["calls"] += f" in {counted(incremental.live_trials, 'trial')}"
    saved = _describe_saved(incremental.saved)
    if saved:
        facts["saved"] = saved
    return facts


def describe_source(result: "GateResult") -> str:
    """Return where a gate's figures come from."""
    incremental = result.incremental
    if incremental and incremental.replayed_calls and incremental.live_trials:
        return "replayed and live"
    return result.source or "static"


def describe_calls(replay: "Replay | IncrementalResult") -> str:
    """Return how the model calls of a trial, or of a whole check, were answered."""
    return f"{replay.replayed_calls:,} replayed, {replay.live_calls:,} live"


def describe_unusable(problems: Mapping[str, str]) -> str:
    """Name the cases whose recordings cannot be used, and say why for the first of them."""
    case_id, reason = next(iter(problems.items()))
    reason = excerpt(reason, _MESSAGE_CHARACTERS)
    if len(problems) > 1:
        reason = f"for `{case_id}`, {reason}"
    return f"{listed(problems, _MOST_CASES_NAMED)} cannot be replayed: {reason}"


def _describe_touched(incremental: "IncrementalResult") -> str:
    text = f"{incremental.touched_cases:,} of {counted(incremental.cases, 'case')}"
    if incremental.differences and incremental.touched_cases < incremental.cases:
        text += f": {listed(incremental.differences, _MOST_CASES_NAMED)}"
    if incremental.rescored_cases:
        rescored = counted(incremental.rescored_cases, "case")
        text += f"; {rescored} made the same requests and scored differently"
    return text


def _describe_saved(saved: "Spent") -> str | None:
    amounts = []
    if saved.tokens:
        amounts.append(f"{saved.tokens:,} tokens")
    if saved.cost:
        amounts.append(f"cost {figures.format_number(saved.cost)}")
    if not amounts:
        return None
    return f"{', '.join(amounts)} (the replayed calls as recorded; a live check may make fewer)"
