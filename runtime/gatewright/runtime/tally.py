"""Fold trials into per-case results as they arrive, keeping numbers and not outputs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import fsum, sqrt
from typing import NamedTuple

from pydantic import Field

from gatewright.compiler.plan import Case
from gatewright.runtime.results import PLACES, RESOURCES, CaseResult, Spread, mean, significant
from gatewright.runtime.trial import ENDINGS, Record, Source, Status, Trial

_KEPT_CHARACTERS = 400
_WORST_FIRST: tuple[Status, ...] = ("error", "failed", "unknown", "passed")


class Sample(NamedTuple):
    """The start of a case's worst trial, to show in reports."""

    status: Status
    output: str | None
    reason: str


class Behaviour(Record):
    turns: float = Field(0, description="The mean number of user turns in a case.")
    tools: dict[str, int] = Field({}, description="Calls of each tool, over all trials.")
    faults: dict[str, int] = Field({}, description="Trials by the kind of fault that ended them.")
    replies: dict[str, int] = Field(
        {}, description="Answers that were truncated, refused or filtered, or came without usage."
    )


class Entry(NamedTuple):
    """The numbers of one trial."""

    number: int
    status: Status
    score: float | None
    # One value for each check of the case, and one for each resource.
    values: tuple[float, ...]
    usage: tuple[float | None, ...]


@dataclass
class Tally:
    cases: dict[str, Case]
    samples: dict[str, Sample] = field(default_factory=dict)
    # Why trials are unknown, and how many for each reason.
    unknown_reasons: Counter[str] = field(default_factory=Counter)
    _entries: dict[str, list[Entry]] = field(default_factory=dict)
    _results: dict[str, CaseResult] = field(default_factory=dict)
    _tools: Counter[str] = field(default_factory=Counter)
    _faults: Counter[str] = field(default_factory=Counter)
    _replies: Counter[str] = field(default_factory=Counter)
    has_steps: bool = False
    # What answered the model calls, where that was not live.
    source: Source | None = None

    def count(self, case: str) -> int:
        return len(self._entries.get(case, ()))

    def add(self, trial: Trial) -> None:
        steps = len(trial.trajectory or ())
        usage = trial.usage.tokens, trial.usage.cost, trial.latency, steps
        values = tuple(score.value for score in trial.scores)
        entry = Entry(trial.number, trial.status, trial.score, values, usage)
        self._entries.setdefault(trial.case, []).append(entry)
        self._results.pop(trial.case, None)

        if trial.source != "live":
            self.source = trial.source
        if trial.answer and trial.answer.finish_reason in ENDINGS:
            self._replies[ENDINGS[trial.answer.finish_reason]] += 1
        if trial.trajectory is not None:
            if any(step.usage and step.usage.tokens is None for step in trial.trajectory):
                self._replies["without usage"] += 1
            self._tools.update(call.name for call in trial.tool_calls)
            if not self.has_steps:
                self.has_steps, self._results = True, {}
        if trial.fault:
            self._faults[trial.fault.kind] += 1
            if trial.status == "unknown":
                self.unknown_reasons[trial.fault.message[:_KEPT_CHARACTERS]] += 1
        shown = self.samples.get(trial.case)
        if not shown or _WORST_FIRST.index(trial.status) < _WORST_FIRST.index(shown.status):
            output = trial.answer.output[:_KEPT_CHARACTERS] if trial.answer else None
            reason = "; ".join(trial.reasons)[:_KEPT_CHARACTERS]
            self.samples[trial.case] = Sample(trial.status, output, reason)

    def results(self) -> dict[str, CaseResult]:
        for id in self.cases.keys() - self._results.keys():
            self._results[id] = self._result(self.cases[id], self._entries.get(id, []))
        return {id: self._results[id] for id in self.cases}

    def entries(self, case: str) -> list[Entry]:
        """In the order of their numbers, which does not depend on how they turned out."""
        return sorted(self._entries.get(case, ()))

    def result_of_first(self, case: str, trials: int) -> CaseResult:
        return self._result(self.cases[case], self.entries(case)[:trials])

    def behaviour(self) -> Behaviour:
        return Behaviour(
            turns=round(mean(map(_user_turns, self.cases.values())), 2),
            tools=dict(sorted(self._tools.items())),
            faults=dict(sorted(self._faults.items())),
            replies=dict(sorted(self._replies.items())),
        )

    def _result(self, case: Case, entries: list[Entry]) -> CaseResult:
        statuses = [entry.status for entry in entries]
        scores = Counter(round(e.score, PLACES) for e in entries if e.score is not None)
        answered = [entry for entry in entries if entry.values]
        # An error counts as 0 for every metric.
        totals: dict[str, list[float]] = {}
        for index, check in enumerate(case.checks if scores else ()):
            total = fsum(entry.values[index] for entry in answered)
            totals.setdefault(check.metric, []).append(total / scores.total())
        usage = {
            resource: spread
            for index, resource in enumerate(RESOURCES)
            # An agent that never reports a step has not been seen to take none.
            if (resource != "steps" or self.has_steps)
            and (spread := _spread([entry.usage[index] for entry in answered]))
        }
        return CaseResult(
            fingerprint=case.fingerprint,
            trials=len(entries),
            passes=statuses.count("passed"),
            errors=statuses.count("error"),
            unknown=statuses.count("unknown"),
            scores=sorted(scores.items()),
            metrics={name: round(mean(totals[name]), PLACES) for name in sorted(totals)},
            usage=usage,
        )


def _spread(figures: Sequence[float | None]) -> Spread | None:
    values = [figure for figure in figures if figure is not None]
    if not values or len(values) < len(figures):
        return None
    centre = mean(values)
    if len(values) == 1:
        return Spread(mean=significant(centre))
    variance = fsum((value - centre) ** 2 for value in values) / (len(values) - 1)
    return Spread(mean=significant(centre), sd=significant(sqrt(variance)))


def _user_turns(case: Case) -> int:
    def spoken(messages: Iterable[object]) -> int:
        return sum(isinstance(turn, dict) and turn.get("role") == "user" for turn in messages)

    repeats_input = case.turns[-1:] == [{"role": "user", "content": case.input}]
    in_input = spoken(case.input) if isinstance(case.input, list) else 0
    return spoken(case.turns) + (0 if repeats_input else in_input or 1)
