"""Scorers that look at which tools were called."""

from dataclasses import dataclass

from gatewright.compiler.plan import Check
from gatewright.compiler.resolving.tool_names import named_steps
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.scorers.base import Grade, quote


def calls_for(check: Check, trial: Trial) -> dict[int, Event]:
    """Return the tool calls by their places. A hand-off is one if the check names its tool."""
    calls = {}
    for place, step in enumerate(trial.trajectory or ()):
        call = trial.as_call(step)
        if call and (call is step or any(each.name == call.name for each in named_steps(check))):
            calls[place] = call
    return calls


@dataclass(frozen=True)
class RequiredTools:
    names: list[str]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        called = dict.fromkeys(trial.called_tools)
        if missing := [name for name in self.names if name not in called]:
            reason = f"never called {quote(missing)}; called {quote(called) or 'no tool'}"
            if not called:
                reason += ", or did not report one with `tool_calls` or `context.emit`"
            return Grade(1 - len(missing) / len(self.names), False, reason)
        return Grade.of(True, f"called {quote(self.names)}")


@dataclass(frozen=True)
class ForbiddenTools:
    names: list[str]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        called = trial.called_tools
        if forbidden := [name for name in self.names if name in called]:
            return Grade.of(False, f"called the forbidden {quote(forbidden)}")
        return Grade.of(True, "called no forbidden tool")
