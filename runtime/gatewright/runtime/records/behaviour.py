"""What a target did in a run, apart from its scores: its tools, turns, faults and nodes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Annotated

from pydantic import Field

from gatewright.compiler.plan import Case
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.arithmetic import mean
from gatewright.runtime.records.base import SparseRecord
from gatewright.runtime.records.skill_figures import SkillFigures
from gatewright.runtime.records.trial import ENDINGS, Score, Trial, Visit

_SECONDS_PLACES = 6
_TURNS_PLACES = 2


@dataclass(slots=True)
class NodeTotals:
    """What one node of a workload did, over all trials."""

    visits: int = 0
    tokens: Annotated[int | None, Field(description="Null where a visit did not say.")] = None
    seconds: float = 0
    failures: Annotated[int, Field(description="Errors and wrong answers laid to it.")] = 0


class Behaviour(SparseRecord):
    """How the target went about its answers, over all the trials of a run."""

    left_out_at_default = ("sightings", "unseen", "steps_visible", "skills")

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
    sightings: dict[str, dict[str, list[str]]] = Field(
        {}, description="By case and by check, the forbidden things that were seen."
    )
    unseen: str | None = Field(
        None,
        description="Why a check could not see what it forbids.",
    )
    steps_visible: bool = Field(
        True,
        description="False if no tool call or hand-off could have been seen.",
    )
    skills: dict[str, SkillFigures] = Field({}, description="Those that a trigger eval is about.")
    nodes: dict[str, NodeTotals] = Field({}, description="Those of a workload that ran.")
    weakest_step: str | None = Field(None, description="The node with the most failures.")


class BehaviourCounter:
    """Counts what trials did as they arrive, for a run's `Behaviour`."""

    def __init__(self) -> None:
        # Whether any trial has reported its steps, even if it took none.
        self.has_steps = False
        self._model_calls = 0
        self._tools: Counter[str] = Counter()
        self._faults: Counter[str] = Counter()
        self._replies: Counter[str] = Counter()
        self._novel_routes: Counter[str] = Counter()
        self._sightings: dict[str, dict[str, list[str]]] = {}
        # By case, the number of turns in each trial that was a conversation.
        self._turns_played: dict[str, list[int]] = {}
        self._why_unseen: str | None = None
        self._nodes = _NodeCounter()

    def add(self, trial: Trial) -> None:
        """Count one trial."""
        if trial.trajectory is not None:
            self._add_steps(trial.trajectory)
        if trial.exchanges:
            self._turns_played.setdefault(trial.case, []).append(len(trial.exchanges))
        if trial.visits or trial.blame:
            self._nodes.add(trial)
        if trial.fault:
            self._faults[trial.fault.kind] += 1
        if trial.answer and trial.answer.finish_reason in ENDINGS:
            self._replies[ENDINGS[trial.answer.finish_reason]] += 1
        if trial.sightings:
            self._add_sightings(trial.case, trial.sightings)
        if not self._why_unseen:
            self._why_unseen = trial.why_unseen
        for score in trial.scores:
            if score.parts and _took_novel_route(score):
                self._novel_routes[trial.case] += 1

    def behaviour(self, cases: Iterable[Case], steps_visible: bool) -> Behaviour:
        """Return the record of all the trials so far."""
        return Behaviour(
            turns=round(mean(self._mean_turns(case) for case in cases), _TURNS_PLACES),
            model_calls=self._model_calls,
            tools=_sorted_by_name(self._tools),
            faults=_sorted_by_name(self._faults),
            replies=_sorted_by_name(self._replies),
            novel_routes=_sorted_by_name(self._novel_routes),
            sightings=dict(sorted(self._sightings.items())),
            unseen=self._why_unseen,
            steps_visible=steps_visible,
            nodes=self._nodes.in_order_of_running(),
            weakest_step=self._nodes.weakest(),
        )

    def _add_steps(self, steps: Sequence[Event]) -> None:
        self.has_steps = True
        lacks_usage = False
        for step in steps:
            if step.kind == "tool":
                self._tools[step.name] += 1
            elif step.kind == "model":
                self._model_calls += 1
            if step.usage and step.usage.tokens is None:
                lacks_usage = True
        if lacks_usage:
            self._replies["without usage"] += 1

    def _add_sightings(self, case_id: str, sightings: Mapping[str, Sequence[str]]) -> None:
        for check_name, seen in sightings.items():
            if seen:
                by_check = self._sightings.setdefault(case_id, {})
                by_check[check_name] = sorted({*by_check.get(check_name, ()), *seen})

    def _mean_turns(self, case: Case) -> float:
        if case.id in self._turns_played:
            return mean(self._turns_played[case.id])
        return _written_user_turns(case)


class _NodeCounter:
    """Adds up the visits to each node of a workload, and the failures that it is blamed for."""

    def __init__(self) -> None:
        self._totals: dict[str, NodeTotals] = {}
        # The earliest position that each node had among the visits of any trial.
        self._earliest_positions: dict[str, int] = {}
        # The nodes whose tokens are unknown, since one of their visits did not say.
        self._unmetered: set[str] = set()

    def add(self, trial: Trial) -> None:
        for position, visit in enumerate(trial.visits or ()):
            earliest = self._earliest_positions.get(visit.node, position)
            self._earliest_positions[visit.node] = min(position, earliest)
            self._add_visit(visit)
        if trial.blame:
            self._totals.setdefault(trial.blame, NodeTotals()).failures += 1

    def in_order_of_running(self) -> dict[str, NodeTotals]:
        nodes = sorted(self._totals, key=lambda id: (self._earliest_positions.get(id, inf), id))
        return {id: self._totals[id] for id in nodes}

    def weakest(self) -> str | None:
        """Return the node with the most failures. Of several, it is the first by name."""
        blamed = sorted(id for id, totals in self._totals.items() if totals.failures)
        return max(blamed, key=lambda id: self._totals[id].failures, default=None)

    def _add_visit(self, visit: Visit) -> None:
        totals = self._totals.setdefault(visit.node, NodeTotals())
        totals.visits += 1
        totals.seconds = round(totals.seconds + visit.seconds, _SECONDS_PLACES)
        if not visit.usage:
            return
        if visit.usage.tokens is None or visit.node in self._unmetered:
            self._unmetered.add(visit.node)
            totals.tokens = None
        else:
            totals.tokens = (totals.tokens or 0) + visit.usage.tokens


def _took_novel_route(score: Score) -> bool:
    return isinstance(score.details, dict) and score.details.get("standing") == "novel"


def _sorted_by_name(counts: Mapping[str, int]) -> dict[str, int]:
    return dict(sorted(counts.items()))


def _written_user_turns(case: Case) -> int:
    """Return how often the user speaks in a case's earlier turns and its input."""
    if not case.turns and not isinstance(case.input, list):
        return 1
    earlier = _count_user_messages(case.turns)
    if case.turns and case.turns[-1] == {"role": "user", "content": case.input}:
        # The last turn only repeats the input.
        return earlier
    if isinstance(case.input, list):
        return earlier + max(_count_user_messages(case.input), 1)
    return earlier + 1


def _count_user_messages(messages: Iterable[object]) -> int:
    return sum(isinstance(message, dict) and message.get("role") == "user" for message in messages)
