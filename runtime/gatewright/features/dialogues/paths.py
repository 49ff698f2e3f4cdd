"""The routes that a run's dialogues took, and how each strategy did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.plan import Eval
from gatewright.runtime.records.results import mean
from gatewright.runtime.records.runs import TRIALS_FILE, Run
from gatewright.runtime.records.trial import Part, Record, Score, Source, Trial, read_trial
from gatewright.runtime.scoring.routes import Taken
from gatewright.runtime.scoring.scorers.dialogue import WEIGHTS, weighted
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic

_NO_PATH = {"novel": "(novel)", "approved": "(novel)", "best": "(free)"}


@dataclass(frozen=True)
class Walk:
    trial: Trial
    score: Score
    taken: Taken


class PathGroup(Record):
    """The trials that took one path of a case, or any path of one strategy."""

    case: str | None
    name: str
    trials: int
    pass_rate: float
    # By the dialogues' `comparison_metrics`, or else their scoring weights.
    weighted_score: float
    turns: float
    escalation_rate: float
    metrics: dict[str, float]


class Pending(Record):
    """A novel route that passes until it is reviewed."""

    case: str
    route: str
    trials: int
    tools: list[str]
    reply: str


class PathComparison(Record):
    run: str
    source: Source
    paths: list[PathGroup]
    strategies: list[PathGroup]
    # Declared paths that no trial took, as `CASE: PATH`.
    untaken: list[str]
    pending: list[Pending]
    # Trials of dialogues that ended in an error or were not measured.
    unscored: int


def walks(folder: Path) -> Iterator[Walk]:
    with (folder / TRIALS_FILE).open("rb") as lines:
        for trial in map(read_trial, (line for line in lines if b'"standing"' in line)):
            for score in trial.scores:
                if score.scorer == "dialogue":
                    yield Walk(trial, score, Taken.model_validate(score.details))


def compare_paths(folder: Path, run: Run, eval: Eval) -> PathComparison:
    declared = {c.id: c.setting.dialogue for c in eval.cases if c.setting and c.setting.dialogue}
    if not (found := [walk for walk in walks(folder) if walk.trial.case in declared]):
        hint = "run an eval that has a case with a `dialogue`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, f"run {run.id} scored no dialogue", hint))

    def group(case: str | None, name: str, members: Sequence[Walk]) -> PathGroup:
        parts = [_parts(walk) for walk in members]
        chosen = [declared[walk.trial.case] for walk in members]
        weights = [d.comparison_metrics or WEIGHTS | {**d.scoring_weights} for d in chosen]
        return PathGroup(
            case=case,
            name=name,
            trials=len(members),
            pass_rate=mean(walk.trial.status == "passed" for walk in members),
            weighted_score=mean(map(weighted, parts, weights)),
            turns=mean(walk.taken.turns for walk in members),
            escalation_rate=mean(walk.taken.escalated for walk in members),
            metrics={
                n: mean(p[n].value for p in parts if n in p) for n in sorted(set().union(*parts))
            },
        )

    by_path: dict[tuple[str, str], list[Walk]] = {}
    by_strategy: dict[str, list[Walk]] = {}
    novel: dict[tuple[str, str], list[Walk]] = {}
    for walk in found:
        taken, case = walk.taken, walk.trial.case
        other = _NO_PATH.get(taken.standing, "(no path)")
        by_path.setdefault((case, taken.path or other), []).append(walk)
        by_strategy.setdefault(taken.strategy or other, []).append(walk)
        if taken.standing == "novel" and taken.signature:
            novel.setdefault((case, taken.signature), []).append(walk)
    strategies = [group(None, name, members) for name, members in by_strategy.items()]
    ran = [id for id in declared if id in run.cases]
    offered = [
        (id, p.path_id)
        for id in ran
        for p in declared[id].paths[: 1 if declared[id].play == "each" else None]
    ]
    return PathComparison(
        run=run.id,
        source=run.source,
        paths=[group(*key, members) for key, members in sorted(by_path.items())],
        strategies=sorted(strategies, key=lambda each: (-each.weighted_score, each.name)),
        untaken=[": ".join(key) for key in offered if key not in by_path],
        pending=[_pending(*key, members) for key, members in sorted(novel.items())],
        unscored=sum(run.cases[id].trials for id in ran) - len(found),
    )


def _parts(walk: Walk) -> dict[str, Part]:
    """Nobody is asked, so satisfaction is the goal being reached at little burden."""
    parts = walk.score.parts or {}
    satisfaction = parts["goal_achievement"].value * parts["user_burden"].value
    return parts | {"user_satisfaction": Part(satisfaction, True, "")}


def _pending(case: str, route: str, members: Sequence[Walk]) -> Pending:
    trial = members[0].trial
    tools, reply = (
        [call.name for call in trial.tool_calls],
        trial.answer.output if trial.answer else "",
    )
    return Pending(case=case, route=route, trials=len(members), tools=tools, reply=reply[:400])
