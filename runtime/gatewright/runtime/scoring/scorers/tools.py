"""Scorers that look at which tools were called."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from gatewright.compiler.plan import Case
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.interface.mismatches import (
    Mismatch,
    at_step,
)
from gatewright.runtime.records.step_numbers import step_of_call
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.quoting import quote, quote_all
from gatewright.runtime.scoring.scorers.base import Scorer, failed_grade
from gatewright.runtime.scoring.visibility import Observable


@dataclass(frozen=True)
class RequiredTools(Scorer):
    """Passes if every one of the tools was called. The value is the share that was."""

    names: list[str]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        called = dict.fromkeys(trial.called_tools)
        missing = [name for name in self.names if name not in called]
        if not missing:
            return Grade.of(True, f"called {quote_all(self.names)}")
        if called:
            instead = quote_all(called)
        else:
            instead = "no tool, or did not report one with `tool_calls` or `context.emit`"
        share = 1 - len(missing) / len(self.names)
        lack = f"never called {quote_all(missing)}"
        mismatch = Mismatch(lack, quote_all(self.names), instead)
        return Grade(share, False, f"{lack}; called {instead}", mismatches=[mismatch])


@dataclass(frozen=True)
class ForbiddenTools(Scorer):
    """Passes if none of the tools was called."""

    names: list[str]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        forbidden = [
            at_step(f"called the forbidden {quote(name)}", step_of_call(trial, name))
            for name in self._called_in(trial)
        ]
        if forbidden:
            return failed_grade(forbidden)
        return Grade.of(True, "called no forbidden tool")

    def must_see(self, case: Case, declared_tools: Collection[str]) -> Iterator[Observable]:
        yield Observable.TOOL_CALLS

    def forbids(self, case: Case) -> bool:
        return True

    def find_forbidden(self, answer: Answer, trial: Trial, case: Case) -> list[str]:
        return [f"the tool {quote(name)}" for name in self._called_in(trial)]

    def _called_in(self, trial: Trial) -> list[str]:
        called = trial.called_tools
        return [name for name in self.names if name in called]
