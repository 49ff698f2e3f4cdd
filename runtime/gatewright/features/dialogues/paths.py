"""The routes that a run's dialogues took, and how each strategy did."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.plan import Eval
from gatewright.features.dialogues.declared import dialogue_of
from gatewright.runtime.records.arithmetic import mean
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.runs import TRIALS_FILE, Run
from gatewright.runtime.records.trial import Part, Score, Source, Trial, read_trial
from gatewright.runtime.scoring.dialogues.routes import RouteTaken
from gatewright.runtime.scoring.scorers.dialogue import (
    DEFAULT_DIALOGUE_WEIGHTS,
    weighted_mean_of_parts,
)
from gatewright.spec.cuts import keep_start
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic
from gatewright.spec.dialogues import Dialogue

# The group of trials that took no declared path, by the standing of their route. Only a dialogue
# without any paths has a best route that is no path.
_GROUPS_WITHOUT_PATH = {"novel": "(novel)", "approved": "(novel)", "best": "(free)"}
_OTHER_GROUP = "(no path)"
_REPLY_CHARACTERS = 400


@dataclass(frozen=True)
class DialogueTrial:
    """A scored trial of a dialogue, with the route that it took."""

    trial: Trial
    score: Score
    taken: RouteTaken


class PathGroup(Record):
    """The trials that took one path of a case, or any path of one strategy."""

    # Null for a strategy.
    case: str | None
    name: str
    trials: int
    pass_rate: float
    # By the dialogues' `comparison_metrics`, or else their scoring weights.
    weighted_score: float
    turns: float
    escalation_rate: float
    metrics: dict[str, float]


class PendingRoute(Record):
    """A novel route that passes until it is reviewed."""

    case: str
    route: str
    trials: int
    # These two are of the first trial that took it.
    tools: list[str]
    reply: str


class PathComparison(Record):
    """How the paths and strategies of a run did, as `path-compare --json` prints it."""

    run: str
    source: Source
    paths: list[PathGroup]
    # The best comes first.
    strategies: list[PathGroup]
    # Declared paths that no trial took, as `CASE: PATH`.
    untaken: list[str]
    pending: list[PendingRoute]
    # Trials of dialogues that ended in an error or were not measured.
    unscored: int


def compare_paths(folder: Path, run: Run, eval: Eval) -> PathComparison:
    """Group a stored run's dialogues by path and by strategy. Raise BadInput if it has none."""
    dialogues = _dialogues_by_case(eval)
    trials = [scored for scored in dialogue_trials(folder) if scored.trial.case in dialogues]
    if not trials:
        message = f"run {run.id} scored no dialogue"
        hint = "run an eval that has a case with a `dialogue`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, hint))

    paths = _path_groups(trials, dialogues)
    dialogues_run = {id: dialogue for id, dialogue in dialogues.items() if id in run.cases}
    trials_run = sum(run.cases[id].trials for id in dialogues_run)
    return PathComparison(
        run=run.id,
        source=run.source,
        paths=paths,
        strategies=_strategy_groups(trials, dialogues),
        untaken=_untaken_paths(dialogues_run, paths),
        pending=_pending_routes(trials),
        unscored=trials_run - len(trials),
    )


def dialogue_trials(folder: Path) -> Iterator[DialogueTrial]:
    """Yield the trials of a stored run that were scored as dialogues."""
    with (folder / TRIALS_FILE).open("rb") as lines:
        for line in lines:
            # The score of every dialogue has this key, so other lines need not be parsed.
            if b'"standing"' not in line:
                continue
            trial = read_trial(line)
            for score in trial.scores:
                if score.scorer == "dialogue":
                    yield DialogueTrial(trial, score, RouteTaken.model_validate(score.details))


def _dialogues_by_case(eval: Eval) -> dict[str, Dialogue]:
    dialogues = {}
    for case in eval.cases:
        dialogue = dialogue_of(case)
        if dialogue:
            dialogues[case.id] = dialogue
    return dialogues


def _path_groups(
    trials: Sequence[DialogueTrial], dialogues: Mapping[str, Dialogue]
) -> list[PathGroup]:
    by_path: dict[tuple[str, str], list[DialogueTrial]] = {}
    for scored in trials:
        path = scored.taken.path or _group_without_path(scored.taken)
        by_path.setdefault((scored.trial.case, path), []).append(scored)
    return [
        _summarise_group(case, path, members, dialogues)
        for (case, path), members in sorted(by_path.items())
    ]


def _strategy_groups(
    trials: Sequence[DialogueTrial], dialogues: Mapping[str, Dialogue]
) -> list[PathGroup]:
    by_strategy: dict[str, list[DialogueTrial]] = {}
    for scored in trials:
        strategy = scored.taken.strategy or _group_without_path(scored.taken)
        by_strategy.setdefault(strategy, []).append(scored)
    groups = [
        _summarise_group(None, strategy, members, dialogues)
        for strategy, members in by_strategy.items()
    ]
    return sorted(groups, key=lambda group: (-group.weighted_score, group.name))


def _group_without_path(taken: RouteTaken) -> str:
    return _GROUPS_WITHOUT_PATH.get(taken.standing, _OTHER_GROUP)


def _summarise_group(
    case: str | None,
    name: str,
    members: Sequence[DialogueTrial],
    dialogues: Mapping[str, Dialogue],
) -> PathGroup:
    weighted_scores = []
    values_by_metric: dict[str, list[float]] = {}
    for scored in members:
        weights = _comparison_weights(dialogues[scored.trial.case])
        parts = _comparable_parts(scored.score)
        weighted_scores.append(weighted_mean_of_parts(parts, weights))
        for metric, part in parts.items():
            values_by_metric.setdefault(metric, []).append(part.value)
    return PathGroup(
        case=case,
        name=name,
        trials=len(members),
        pass_rate=mean(scored.trial.status == "passed" for scored in members),
        weighted_score=mean(weighted_scores),
        turns=mean(scored.taken.turns for scored in members),
        escalation_rate=mean(scored.taken.escalated for scored in members),
        metrics={metric: mean(values) for metric, values in sorted(values_by_metric.items())},
    )


def _comparison_weights(dialogue: Dialogue) -> dict[str, float]:
    if dialogue.comparison_metrics:
        return dict(dialogue.comparison_metrics.items())
    weights: dict[str, float] = dict(DEFAULT_DIALOGUE_WEIGHTS.items())
    weights.update(dialogue.scoring_weights.items())
    return weights


def _comparable_parts(score: Score) -> dict[str, Part]:
    """Return the parts of a dialogue's score, and the user's satisfaction.

    No user is asked, so satisfaction is the goal being reached at little burden.
    """
    parts = score.parts or {}
    satisfaction = parts["goal_achievement"].value * parts["user_burden"].value
    return parts | {"user_satisfaction": Part(satisfaction, passed=True, reason="")}


def _untaken_paths(dialogues: Mapping[str, Dialogue], groups: Sequence[PathGroup]) -> list[str]:
    taken = {(group.case, group.name) for group in groups}
    untaken = []
    for case, dialogue in dialogues.items():
        # With `play: each`, a case is for its first path. The other paths have cases of their own.
        offered = dialogue.paths[:1] if dialogue.play == "each" else dialogue.paths
        for path in offered:
            if (case, path.path_id) not in taken:
                untaken.append(f"{case}: {path.path_id}")
    return untaken


def _pending_routes(trials: Sequence[DialogueTrial]) -> list[PendingRoute]:
    by_route: dict[tuple[str, str], list[Trial]] = {}
    for scored in trials:
        if scored.taken.standing == "novel" and scored.taken.signature:
            key = (scored.trial.case, scored.taken.signature)
            by_route.setdefault(key, []).append(scored.trial)

    pending = []
    for (case, signature), members in sorted(by_route.items()):
        example = members[0]
        reply = example.answer.output if example.answer else ""
        route = PendingRoute(
            case=case,
            route=signature,
            trials=len(members),
            tools=[call.name for call in example.tool_calls],
            reply=keep_start(reply, _REPLY_CHARACTERS),
        )
        pending.append(route)
    return pending
