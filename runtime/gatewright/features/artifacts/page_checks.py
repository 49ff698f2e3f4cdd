"""The checks of a trial, as the HTML page gets them. `script/checks.js` shows them."""

from dataclasses import asdict

from gatewright.runtime.interface.mismatches import Mismatch
from gatewright.runtime.records.trial import Score, Trial
from gatewright.runtime.scoring.marked_steps import with_step_numbers
from gatewright.spec.cuts import keep_both_ends

_SCORE_DECIMALS = 3

# A check's metric, whether it passed, its value, its reason, and then each of its mismatches.
PageCheck = tuple[str, bool, float, str, *tuple[dict[str, object], ...]]


def page_checks(trial: Trial, room: int) -> list[PageCheck]:
    """Return the trial's checks, each in about `room` characters."""
    return [_page_check(with_step_numbers(score, trial), room) for score in trial.scores]


def _page_check(score: Score, room: int) -> PageCheck:
    value = round(score.value, _SCORE_DECIMALS)
    reason = keep_both_ends(score.reason, room // 2)
    mismatches = score.mismatches or []
    if sum(map(_size, mismatches)) > room:
        mismatches = []
    return score.metric, score.passed, value, reason, *map(_fields, mismatches)


def _size(mismatch: Mismatch) -> int:
    return len(str(mismatch)) + len(mismatch.log or "") + len(mismatch.diff or "")


def _fields(mismatch: Mismatch) -> dict[str, object]:
    return {name: value for name, value in asdict(mismatch).items() if value}
