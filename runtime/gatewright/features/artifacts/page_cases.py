"""The cases of the HTML page, each with its results and its trials before and after."""

from typing import TypedDict

from gatewright.features.artifacts.page_answers import PageEarlier, page_comparison, page_earlier
from gatewright.features.artifacts.page_requests import page_requests
from gatewright.features.artifacts.page_room import explaining_places
from gatewright.features.artifacts.page_trials import PageTrials
from gatewright.gates.explaining.stored_pairs import StoredPairs
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.gates.verdict import CaseChange
from gatewright.output.conversation_items import describe_spending
from gatewright.runtime.records.case_results import CaseResult, Resource
from gatewright.runtime.records.long_json import Batched
from gatewright.runtime.records.stored_cases import with_old_cut_marked
from gatewright.runtime.records.trial import Trial

_SCORE_DECIMALS = 3


class _PageCaseResult(TypedDict):
    """The result of a case on one side of the comparison."""

    passes: int
    trials: int
    score: float
    # The mean of the page's resource.
    spent: float | None


class _PageCase(TypedDict):
    """One case. The page gets only the keys whose values are not empty."""

    id: str
    change: str | None
    input: str | None
    # Who said what, if it has turns or a list of messages.
    turns: tuple[tuple[str, str], ...] | None
    expected: tuple[str, ...] | None
    tags: tuple[str, ...] | None
    before: _PageCaseResult | None
    after: _PageCaseResult | None


class _PageCaseTrials(TypedDict, total=False):
    """The further keys of a case that has stored trials."""

    trials: list[dict[str, object]]
    # The index of the one that the terminal and the summary show.
    worst: int
    earlier: PageEarlier
    # Set in place of that, if every trial passed just as the earlier one did.
    is_as_before: bool


def page_cases(stored: StoredRun, resource: Resource | None) -> Batched:
    """Return the cases: those that changed, the worst first, then those that fail, and the rest."""
    run = stored.run
    given_up = _given_up_cases(stored)
    changes = _changes(stored)
    if given_up:
        changes = {id: case.change for id, case in given_up.items()} | changes
    trials = PageTrials(stored.folder)
    pairs = StoredPairs(stored)
    requests = page_requests(stored)
    earlier_results = stored.before.results.cases if stored.before else {}
    failing_first = sorted(run.cases, key=lambda id: run.cases[id].passes == run.cases[id].trials)

    stored_cases = stored.cases.cases

    def page_case(id: str) -> dict[str, object]:
        stored_case = stored_cases.get(id)
        case = _PageCase(
            id=id,
            change=changes.get(id),
            input=with_old_cut_marked(stored_case.input) if stored_case else None,
            turns=stored_case.turns if stored_case else None,
            expected=tuple(map(with_old_cut_marked, stored_case.expected)) if stored_case else None,
            tags=stored_case.tags if stored_case else None,
            before=_case_result(earlier_results.get(id), resource),
            after=_case_result(run.cases.get(id), resource),
        )
        if id in given_up:
            # The accepted baseline is not what this case broke from, and nor are its trials.
            case["before"] = _earlier_result(given_up[id])
        if id in given_up and not pairs.was_shown(id):
            shown = [_shown_trial(trial, None, trials, explains=True) for trial in trials.read(id)]
            fields = {**case, "trials": shown}
        else:
            fields = {**case, **_trials_of(id, trials, pairs, is_changed=id in changes)}
            fields["request"] = requests.get(id)
        return {key: value for key, value in fields.items() if value}

    ids = [*changes, *(id for id in failing_first if id not in changes)]
    return Batched(ids, lambda batch: [page_case(id) for id in batch])


def _changes(stored: StoredRun) -> dict[str, str]:
    """Return how each case changed. With nothing to compare with, only `unknown` says anything."""
    return {
        case.id: case.change for case in stored.changes if stored.before or case.change == "unknown"
    }


def _given_up_cases(stored: StoredRun) -> dict[str, CaseChange]:
    """Return the cases that broke between the base commit's baseline and an accepted one."""
    lowered = stored.result.lowered_results if stored.result else None
    return {case.id: case for case in lowered.cases} if lowered else {}


def _earlier_result(case: CaseChange) -> _PageCaseResult | None:
    before = case.before
    if before is None or before.score is None:
        return None
    return _PageCaseResult(
        passes=before.passes, trials=before.trials, score=before.score, spent=None
    )


def _trials_of(
    case_id: str, trials: PageTrials, pairs: StoredPairs, *, is_changed: bool
) -> dict[str, object]:
    """Return a case's trials, each with how it differs from the earlier one, and that one."""
    new_trials = trials.read(case_id)
    if not new_trials:
        return {}
    pair = pairs.of(new_trials)
    worst = pair.after_place - 1
    explaining = explaining_places(new_trials, worst, is_changed=is_changed)
    shown = [
        _shown_trial(trial, pair.before, trials, explains=place in explaining)
        for place, trial in enumerate(new_trials)
    ]
    fields = _PageCaseTrials(trials=shown, worst=worst)
    if pair.before is None or pair.source is None:
        return dict(fields)
    have_passed = all(trial.status == "passed" for trial in [pair.before, *new_trials])
    if have_passed and not any("comparison" in trial for trial in shown):
        fields["is_as_before"] = True
        return dict(fields)

    room = trials.room.of(pair.after, explains=bool(explaining))
    earlier = page_earlier(pair.before, pair.source, room)
    if explaining and trials.room.has_reserve:
        earlier["conversation"] = trials.conversation(pair.before, room)
        earlier["spent"] = describe_spending(pair.before)
        trials.room.charge(earlier)
    fields["earlier"] = earlier
    return dict(fields)


def _shown_trial(
    trial: Trial, before: Trial | None, trials: PageTrials, *, explains: bool
) -> dict[str, object]:
    room = trials.room.of(trial, explains=explains)
    shown = trials.shown(trial, room)
    comparison = page_comparison(before, trial, room) if before else None
    if comparison:
        shown["comparison"] = comparison
    if explains:
        trials.room.charge(shown)
    return shown


def _case_result(result: CaseResult | None, resource: Resource | None) -> _PageCaseResult | None:
    if result is None or not result.measured:
        return None
    spread = result.usage.get(resource) if resource else None
    return _PageCaseResult(
        passes=result.passes,
        trials=result.measured,
        score=round(result.score, _SCORE_DECIMALS),
        spent=spread.mean if spread else None,
    )
