"""Fold trials into per-case results as they arrive, keeping numbers and not outputs."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import fsum, inf, sqrt
from typing import Annotated, NamedTuple

from pydantic import Field

from gatewright.compiler.plan import Case
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.charges import Rates, Tokens, summed
from gatewright.runtime.records.results import (
    PLACES,
    RESOURCES,
    CaseResult,
    Resource,
    Spread,
    mean,
    significant,
)
from gatewright.runtime.records.trial import (
    ENDINGS,
    Answer,
    EarlierGrade,
    NewlySeen,
    Record,
    Score,
    Source,
    Status,
    Trial,
)

_KEPT_CHARACTERS = 400
_WORST_FIRST: tuple[Status, ...] = ("error", "failed", "unknown", "passed")


class ExampleTrial(NamedTuple):
    """The start of a case's worst trial, to show in reports."""

    status: Status
    output: str | None
    reason: str


@dataclass(slots=True)
class NodeTotals:
    """Over all trials."""

    visits: int = 0
    tokens: Annotated[int | None, Field(description="Null where a visit did not say.")] = None
    seconds: float = 0
    failures: Annotated[int, Field(description="Errors and wrong answers laid to it.")] = 0


class Behaviour(Record):
    turns: float = Field(0, description="The mean number of user turns in a case.")
    model_calls: int = Field(0, description="Those that were metered, over all trials.")
    tools: dict[str, int] = Field({}, description="Calls of each tool, over all trials.")
    faults: dict[str, int] = Field({}, description="Trials by the kind of fault that ended them.")
    replies: dict[str, int] = Field(
        {}, description="Answers that were truncated, refused or filtered, or came without usage."
    )
    novel_routes: dict[str, int] = Field(
        {}, description="By case, the trials that passed by a route that awaits review."
    )
    unseen: str | None = Field(
        None,
        description="Why a check could not see what it forbids.",
        exclude_if=lambda why: why is None,
    )
    steps_visible: bool = Field(
        True,
        description="False if no tool call or hand-off could have been seen.",
        exclude_if=lambda is_visible: is_visible,
    )
    nodes: dict[str, NodeTotals] = Field({}, description="Those of a workload that ran.")
    weakest_step: str | None = Field(None, description="The node with the most failures.")


class CaseTally(NamedTuple):
    """The numbers of one trial."""

    number: int
    status: Status
    score: float | None
    # One value for each check of the case, and one for each resource.
    values: tuple[float, ...]
    usage: tuple[float | None, ...]
    parts: tuple[tuple[str, float], ...] = ()
    # The metrics whose checks could not see what they forbid.
    unseen: tuple[str, ...] = ()
    # The tokens that Gatewright priced, by the key of their rates.
    models: tuple[tuple[str, Tokens], ...] = ()
    # What release 0.1.0 would have had for `usage`, if that differs.
    usage_in_0_1: tuple[float | None, ...] | None = None
    # The same trial as graded without the steps that release 0.1.0 could not see, if that differs.
    graded_in_0_1: "CaseTally | None" = None


@dataclass
class Tally:
    cases: dict[str, Case]
    samples: dict[str, ExampleTrial] = field(default_factory=dict)
    # Why trials are unknown, and how many for each reason.
    unknown_reasons: Counter[str] = field(default_factory=Counter)
    _entries: dict[str, list[CaseTally]] = field(default_factory=dict)
    _tools: Counter[str] = field(default_factory=Counter)
    _faults: Counter[str] = field(default_factory=Counter)
    _replies: Counter[str] = field(default_factory=Counter)
    _novel: Counter[str] = field(default_factory=Counter)
    _played: dict[str, list[int]] = field(default_factory=dict)
    _nodes: dict[str, NodeTotals] = field(default_factory=dict)
    # The earliest that each node came in any trial.
    _places: dict[str, int] = field(default_factory=dict)
    _unmetered: set[str] = field(default_factory=set)
    _model_calls: int = 0
    _why_unseen: str | None = None
    has_steps: bool = False
    prices: dict[str, Rates] = field(default_factory=dict)
    # What answered the model calls, where that was not live.
    source: Source | None = None

    def count(self, case: str) -> int:
        return len(self._entries.get(case, ()))

    def add(self, trial: Trial) -> None:
        steps = len(trial.trajectory or ())
        usage = trial.usage.tokens, self._cost(trial), trial.latency, steps
        values = tuple([score.value for score in trial.scores])
        parts: tuple[tuple[str, float], ...] = ()
        for score in trial.scores:
            if score.parts:
                parts += (
                    *((f"{score.metric}.{k}", part.value) for k, part in score.parts.items()),
                )
                if isinstance(score.details, dict) and score.details.get("standing") == "novel":
                    self._novel[trial.case] += 1
        unseen = tuple([score.metric for score in trial.scores if score.unseen])
        self._why_unseen = self._why_unseen or trial.why_unseen
        entry = CaseTally(trial.number, trial.status, trial.score, values, usage, parts, unseen)
        if trial.charges or trial.newly_seen:
            models = tuple((each.rates.key, each.tokens) for each in trial.charges or ())
            entry = entry._replace(models=models, usage_in_0_1=_without(usage, trial.newly_seen))
            if any(score.in_0_1 for score in trial.scores):
                earlier = _graded_in_0_1(entry, self.cases[trial.case], trial.scores)
                entry = entry._replace(graded_in_0_1=earlier)
        if trial.exchanges:
            self._played.setdefault(trial.case, []).append(len(trial.exchanges))
        self._entries.setdefault(trial.case, []).append(entry)

        if trial.visits or trial.blame:
            self._add_nodes(trial)
        if trial.source != "live":
            self.source = trial.source
        if trial.answer and trial.answer.finish_reason in ENDINGS:
            self._replies[ENDINGS[trial.answer.finish_reason]] += 1
        if trial.trajectory is not None:
            if any(step.usage and step.usage.tokens is None for step in trial.trajectory):
                self._replies["without usage"] += 1
            self._tools.update(call.name for call in trial.tool_calls)
            self._model_calls += sum(step.kind == "model" for step in trial.trajectory)
            self.has_steps = True
        if trial.fault:
            self._faults[trial.fault.kind] += 1
            if trial.status == "unknown":
                self.unknown_reasons[trial.fault.message[:_KEPT_CHARACTERS]] += 1
        shown = self.samples.get(trial.case)
        if not shown or _WORST_FIRST.index(trial.status) < _WORST_FIRST.index(shown.status):
            output = trial.answer.output[:_KEPT_CHARACTERS] if trial.answer else None
            reason = "; ".join(trial.reasons)[:_KEPT_CHARACTERS]
            self.samples[trial.case] = ExampleTrial(trial.status, output, reason)

    def _cost(self, trial: Trial) -> float | None:
        """A run has one price for each model, though a trial that it resumes may have another."""
        cost = trial.usage.cost
        for charge in trial.charges or ():
            rates = self.prices.setdefault(charge.rates.key, charge.rates)
            if cost is not None and rates != charge.rates:
                cost = max(cost + rates.cost(charge.tokens) - charge.cost, 0)
        return cost

    def _add_nodes(self, trial: Trial) -> None:
        for place, visit in enumerate(trial.visits or ()):
            self._places[visit.node] = min(place, self._places.get(visit.node, place))
            node = self._nodes.setdefault(visit.node, NodeTotals())
            node.visits, node.seconds = node.visits + 1, round(node.seconds + visit.seconds, 6)
            if visit.usage and (visit.usage.tokens is None or visit.node in self._unmetered):
                self._unmetered.add(visit.node)
                node.tokens = None
            elif visit.usage:
                node.tokens = (node.tokens or 0) + (visit.usage.tokens or 0)
        if trial.blame:
            self._nodes.setdefault(trial.blame, NodeTotals()).failures += 1

    def results(self) -> dict[str, CaseResult]:
        return {
            id: self._result(case, self._entries.get(id, [])) for id, case in self.cases.items()
        }

    def entries(self, case: str) -> list[CaseTally]:
        """In the order of their numbers, which does not depend on how they turned out."""
        return sorted(self._entries.get(case, ()))

    def firsts(
        self, results: Mapping[str, CaseResult], planned: Mapping[str, int] | None
    ) -> dict[str, CaseResult]:
        """For each case that ran more trials than were planned, the result of the planned ones."""
        return {
            id: self._result(self.cases[id], self.entries(id)[:trials])
            for id, trials in (planned or {}).items()
            if trials < results[id].trials
        }

    @staticmethod
    def abridged(trial: Trial) -> Trial:
        """With no more text than `add` looks at."""
        if trial.answer:
            kept = trial.answer.output[:_KEPT_CHARACTERS]
            trial.answer = Answer(kept, finish_reason=trial.answer.finish_reason)
        if trial.trajectory:
            trial.trajectory = [Event(e.kind, e.name, usage=e.usage) for e in trial.trajectory]
        trial.log = ""
        return trial

    def behaviour(self, steps_visible: bool = True) -> Behaviour:
        failures = {id: node.failures for id, node in sorted(self._nodes.items()) if node.failures}
        return Behaviour(
            nodes={
                id: self._nodes[id]
                for id in sorted(self._nodes, key=lambda id: (self._places.get(id, inf), id))
            },
            weakest_step=max(failures, key=failures.__getitem__, default=None),
            turns=round(
                mean(
                    mean(self._played[id]) if id in self._played else _user_turns(case)
                    for id, case in self.cases.items()
                ),
                2,
            ),
            model_calls=self._model_calls,
            unseen=self._why_unseen,
            steps_visible=steps_visible,
            tools=dict(sorted(self._tools.items())),
            faults=dict(sorted(self._faults.items())),
            replies=dict(sorted(self._replies.items())),
            novel_routes=dict(sorted(self._novel.items())),
        )

    def _result(self, case: Case, entries: list[CaseTally]) -> CaseResult:
        if len(entries) == 1 and len(entries[0].values) == 1:
            (only,) = entries
            if not (only.parts or only.models or only.usage_in_0_1):
                return self._only_result(case, only)
        scores: dict[float, int] = {}
        passes, answered = 0, []
        for entry in entries:
            if entry.score is not None:
                score = round(entry.score, PLACES)
                scores[score] = scores.get(score, 0) + 1
                passes += entry.status == "passed"
            if entry.values:
                answered.append(entry)
        measured = sum(scores.values())

        usage = self._usage([entry.usage for entry in answered])
        older = {}
        if any(entry.usage_in_0_1 for entry in answered):
            older = self._usage([entry.usage_in_0_1 or entry.usage for entry in answered])
        models = summed(each for entry in answered for each in entry.models)
        earlier = None
        if any(entry.graded_in_0_1 for entry in answered):
            earlier = self._result(case, [each.graded_in_0_1 or each for each in entries]).grades
        return CaseResult(
            fingerprint=case.fingerprint,
            trials=len(entries),
            passes=passes,
            errors=measured - len(answered),
            unknown=len(entries) - measured,
            scores=sorted(scores.items()),
            metrics=_metric_means(case, entries) if measured else {},
            usage=usage,
            models=models if models and "cost" in usage else None,
            usage_in_0_1={name: s for name, s in older.items() if s != usage[name]} or None,
            grades_in_0_1=earlier,
        )

    def _usage(self, trials: Sequence[tuple[float | None, ...]]) -> dict[Resource, Spread]:
        usage = {}
        for resource, figures in zip(RESOURCES, zip(*trials, strict=True), strict=False):
            # An agent that never reports a step has not been seen to take none.
            if None not in figures and (resource != "steps" or self.has_steps):
                usage[resource] = _spread(figures)
        return usage

    def _only_result(self, case: Case, entry: CaseTally) -> CaseResult:
        """One trial with one check, as most cases of a large eval have, needs no folding."""
        assert entry.score is not None
        figures = entry.usage if self.has_steps else entry.usage[:-1]
        usage = {RESOURCES[n]: Spread(round(v, 12)) for n, v in enumerate(figures) if v is not None}
        return CaseResult(
            fingerprint=case.fingerprint,
            trials=1,
            passes=int(entry.status == "passed"),
            scores=[(round(entry.score, PLACES), 1)],
            metrics={case.checks[0].metric: round(entry.values[0], PLACES)},
            usage=usage,
        )


def _without(
    usage: tuple[float | None, ...], part: NewlySeen | None
) -> tuple[float | None, ...] | None:
    if part is None:
        return None
    amounts = zip(usage, (part.tokens, part.cost, 0, part.steps), strict=True)
    return tuple(whole and max(whole - amount, 0) for whole, amount in amounts)


def _graded_in_0_1(entry: CaseTally, case: Case, scores: Sequence[Score]) -> CaseTally | None:
    if entry.score is None:
        return None
    values: list[float] = []
    parts: list[tuple[str, float]] = []
    status: Status = "passed"
    total, most = 0.0, 1.0
    for check, score in zip(case.checks, scores, strict=True):
        own_parts = {name: part.value for name, part in (score.parts or {}).items()}
        grade = score.in_0_1 or EarlierGrade(score.value, not score.failed, own_parts)
        values.append(grade.value)
        parts += [(f"{score.metric}.{name}", value) for name, value in grade.parts.items()]
        total += grade.value * check.weight
        if not grade.passed:
            status = "failed"
            most = min(most, grade.value) if check.is_cap else most
    whole = min(total / sum(check.weight for check in case.checks), most)
    return entry._replace(status=status, score=whole, values=(*values,), parts=(*parts,))


def metric_values(case: Case, entries: Sequence[CaseTally]) -> dict[str, list[float | None]]:
    """For each metric and part, its value in each trial. An error counts as 0 for every one."""
    trials: list[dict[str, list[float]]] = [{} for _ in entries]
    for found, entry in zip(trials, entries, strict=True):
        for check, value in zip(case.checks, entry.values, strict=False):
            if check.metric not in entry.unseen:
                found.setdefault(check.metric, []).append(value)
        for name, value in entry.parts:
            found.setdefault(name, []).append(value)
    names = {check.metric for check in case.checks}.union(*trials)
    return {
        name: [
            mean(found[name]) if name in found else 0 if entry.status == "error" else None
            for found, entry in zip(trials, entries, strict=True)
        ]
        for name in sorted(names)
    }


def _metric_means(case: Case, entries: Sequence[CaseTally]) -> dict[str, float]:
    columns = metric_values(case, entries).items()
    return {
        name: round(mean(known), PLACES)
        for name, values in columns
        if (known := [value for value in values if value is not None])
    }


def _spread(values: Sequence[float]) -> Spread:
    if len(values) == 1:
        return Spread(round(values[0], 12))
    centre = mean(values)
    variance = fsum([(value - centre) ** 2 for value in values]) / (len(values) - 1)
    return Spread(significant(centre), significant(sqrt(variance)))


def _user_turns(case: Case) -> int:
    if not case.turns and not isinstance(case.input, list):
        return 1

    def spoken(messages: Iterable[object]) -> int:
        return sum(isinstance(turn, dict) and turn.get("role") == "user" for turn in messages)

    repeats_input = case.turns[-1:] == [{"role": "user", "content": case.input}]
    in_input = spoken(case.input) if isinstance(case.input, list) else 0
    return spoken(case.turns) + (0 if repeats_input else in_input or 1)
