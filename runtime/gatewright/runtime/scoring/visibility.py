"""The parts of an agent's work that a trial shows.

A check that forbids something passes when it finds nothing, which says nothing about an agent
whose steps nobody could see. So each scorer declares in `must_see` what has to be visible.
"""

from enum import Enum

from gatewright.runtime.records.trial import Trial

# The kinds of surface that an agent can report in `used`.
REPORTED_SURFACES = ("skills", "plugins", "mcps", "prompts")


class Observable(Enum):
    """A part of an agent's work that a run may or may not show."""

    TOOL_CALLS = "tool calls"
    # A `process` check also reads the `trace` that an agent reports.
    TRACED_TOOL_CALLS = "tool calls, or a trace"
    STEPS = "tool calls or hand-offs"
    TRACED_STEPS = "tool calls, hand-offs, or a trace"
    MODEL_CALLS = "model calls"
    SURFACES = "skills, plugins, MCP servers and prompts"

    @property
    def why_unseen(self) -> str:
        """Return why a run did not show this, and what the user can do about it."""
        if self is Observable.SURFACES:
            return f"no trial reported the {self.value} that it used; return them in `used`"
        return (
            "the agent's steps were neither reported nor observed; to make them visible, "
            "return `tool_calls` (`[]` if there were none) or emit tool events, or call the model "
            "with its tools through the base-URL variables that Gatewright sets, such as "
            "OPENAI_BASE_URL"
        )


_SHOWN_BY_TOOL_CALLS = frozenset(Observable) - {Observable.SURFACES}
_SHOWN_BY_HANDOFF = frozenset({Observable.STEPS, Observable.TRACED_STEPS})
_SHOWN_BY_TRACE = frozenset(Observable) - {Observable.TOOL_CALLS, Observable.STEPS}


def hidden_by_blind_spot(trial: Trial) -> frozenset[Observable]:
    """Return what a trial cannot show if some of its tool calls may be missing."""
    if trial.answer and trial.answer.trace is not None:
        return _SHOWN_BY_TOOL_CALLS - _SHOWN_BY_TRACE
    return _SHOWN_BY_TOOL_CALLS


def shown_by(trial: Trial) -> set[Observable]:
    """Return what the trial shows of the agent, even if that is that it did nothing."""
    step_kinds = {step.kind for step in trial.trajectory or ()}
    # Release 0.1.0 stored an empty trajectory for an empty `tool_calls`.
    reported_no_calls = trial.is_from_0_1 and trial.trajectory == []
    shown: set[Observable] = set()
    if trial.blind_spots:
        if any(not call.observed for call in trial.tool_calls):
            shown |= _SHOWN_BY_TOOL_CALLS
    elif trial.tools_visible or reported_no_calls or "tool" in step_kinds:
        shown |= _SHOWN_BY_TOOL_CALLS
    if "delegate" in step_kinds:
        shown |= _SHOWN_BY_HANDOFF
    if "model" in step_kinds:
        shown.add(Observable.MODEL_CALLS)
    if trial.answer and trial.answer.trace is not None:
        shown |= _SHOWN_BY_TRACE
    if trial.answer and trial.answer.used is not None:
        shown.add(Observable.SURFACES)
    return shown
