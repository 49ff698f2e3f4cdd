"""The cases of the HTML page, each with its results and its trials before and after."""

from pathlib import Path
from typing import TypedDict

from gatewright.features.artifacts.page_trials import PageTrials
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.runtime.records.case_results import CaseResult, Resource
from gatewright.runtime.records.long_json import Batched
from gatewright.runtime.records.runs import RUN_FILE, partner_folder

_MOST_EARLIER_TRIALS = 3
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
    expected: tuple[str, ...] | None
    tags: tuple[str, ...] | None
    before: _PageCaseResult | None
    after: _PageCaseResult | None
    trials: list[dict[str, object]] | None
    # Some trials of the side that the run is compared with.
    earlier: list[dict[str, object]]


def page_cases(stored: StoredRun, resource: Resource | None) -> Batched:
    """Return the cases: those that changed, the worst first, then those that fail, and the rest."""
    run = stored.run
    changes = _changes(stored)
    trials = PageTrials(stored.folder)
    earlier_trials = _earlier_trials(stored)
    earlier_results = stored.before.results.cases if stored.before else {}
    failing_first = sorted(run.cases, key=lambda id: run.cases[id].passes == run.cases[id].trials)

    stored_cases = stored.cases.cases

    def page_case(id: str) -> dict[str, object]:
        stored_case = stored_cases.get(id)
        case = _PageCase(
            id=id,
            change=changes.get(id),
            input=stored_case.input if stored_case else None,
            expected=stored_case.expected if stored_case else None,
            tags=stored_case.tags if stored_case else None,
            before=_case_result(earlier_results.get(id), resource),
            after=_case_result(run.cases.get(id), resource),
            trials=trials.of(id),
            earlier=earlier_trials.of(id, _MOST_EARLIER_TRIALS) if earlier_trials else [],
        )
        return {key: value for key, value in case.items() if value}

    ids = [*changes, *(id for id in failing_first if id not in changes)]
    return Batched(ids, lambda batch: [page_case(id) for id in batch])


def _changes(stored: StoredRun) -> dict[str, str]:
    """Return how each case changed. With nothing to compare with, only `unknown` says anything."""
    return {
        case.id: case.change for case in stored.changes if stored.before or case.change == "unknown"
    }


def _earlier_trials(stored: StoredRun) -> PageTrials | None:
    folder = _earlier_folder(stored)
    if folder is None or not (folder / RUN_FILE).is_file():
        return None
    return PageTrials(folder)


def _earlier_folder(stored: StoredRun) -> Path | None:
    """Return the folder of the run that this one is compared with, or else that of its control."""
    if stored.before and stored.before.folder:
        return stored.before.folder
    control = stored.result.control if stored.result else None
    if control and control.run and control.commit:
        return partner_folder(stored.folder, control.run)
    if control and control.run:
        return stored.runs_dir / Path(control.run).name
    return None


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
