"""Scorers that look at which tools were called."""

from dataclasses import dataclass

from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scorers.base import Grade, quote


@dataclass(frozen=True)
class RequiredTools:
    names: list[str]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        called = dict.fromkeys(call.name for call in trial.tool_calls)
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
        called = {call.name for call in trial.tool_calls}
        if forbidden := [name for name in self.names if name in called]:
            return Grade.of(False, f"called the forbidden {quote(forbidden)}")
        return Grade.of(True, "called no forbidden tool")
