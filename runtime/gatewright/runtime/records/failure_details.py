"""Why a stored trial failed, in labelled lines for the reports that are plain text."""

from collections.abc import Iterator, Sequence

from gatewright.runtime.interface.mismatches import Mismatch
from gatewright.runtime.records.log_tails import both_ends, innermost_own_frame, tail_of
from gatewright.runtime.records.trial import Score, Trial
from gatewright.spec.diagnostics import counted

# A label and one line of text. A line that continues the one before it has an empty label.
Detail = tuple[str, str]

# A longer reason does not fit on a line of a terminal.
LINE_CHARACTERS = 120
_REASON_CHARACTERS = 600
_TRIAL_CHARACTERS = 6000
_MOST_CHECKS = 8
_CRASH_LINES = 8
_CRASHES = ("exception", "exit", "crash")
_READ_THE_OUTPUT = {
    *("contains", "required_terms", "forbidden_terms", "regex", "number"),
    *("rubric", "dialogue", "python"),
}


def failure_details(trial: Trial) -> list[Detail] | None:
    """Return the lines to show in place of the trial's reasons, or None if those say it all."""
    if trial.status not in ("failed", "error"):
        return None
    failed = [score for score in trial.scores if score.failed]
    reasons = trial.reasons
    crash = _crash_lines(trial)
    is_short = len("; ".join(reasons)) <= LINE_CHARACTERS
    if is_short and not crash and not any(map(_has_evidence, failed)):
        return None

    # A fault, or the way in which the reply ended, comes before the checks.
    others = reasons[: len(reasons) - len(failed)]
    details = [detail for reason in others for detail in _reason_lines(reason)]
    details += crash
    # Each check gets a share of the room, so that the first cannot crowd out the others.
    shown = failed[:_MOST_CHECKS]
    for score in shown:
        details += _first_lines(_check_lines(score), _TRIAL_CHARACTERS // len(shown))
    if len(failed) > len(shown):
        details.append(("reason", f"and {len(failed) - len(shown):,} more failed"))
    return details


def rests_on_output(score: Score) -> bool:
    """Return whether a check failed for what the output is, without quoting that."""
    return score.failed and not score.mismatches and score.scorer in _READ_THE_OUTPUT


def reasons_in_brief(reasons: Sequence[str], most: int) -> str:
    """Return the reasons in one text of about `most` characters, which they share alike."""
    joined = "; ".join(reasons)
    if len(joined) <= most:
        return joined
    shown = reasons[:_MOST_CHECKS]
    brief = "; ".join(both_ends(reason, most // len(shown)) for reason in shown)
    return brief if len(shown) == len(reasons) else f"{brief}; …"


def _crash_lines(trial: Trial) -> list[Detail]:
    """Return the line at which an agent's Python raised, or else the end of what it printed."""
    fault = trial.fault
    if not (fault and fault.kind in _CRASHES) or trial.log.strip() in fault.message:
        return []
    _, _, traceback = trial.log.rpartition("Traceback (most recent call last)")
    unindented = [line for line in traceback.splitlines()[1:] if line[:1].strip()]
    # A traceback that the agent only logged, and then went on, is not where it ended.
    is_the_end = bool(unindented) and unindented[0] in fault.message
    frame = innermost_own_frame(traceback) if is_the_end else None
    if frame:
        return [("at", both_ends(f"{frame.place}  {frame.code}", LINE_CHARACTERS))]
    return _labelled("log", tail_of(trial.log, _CRASH_LINES))


def _check_lines(score: Score) -> list[Detail]:
    """Return the lines about one failed check: its reason, or its values one below the other."""
    fits_a_line = len(score.reason) <= LINE_CHARACTERS and not _has_evidence(score)
    if fits_a_line or not score.mismatches:
        return _reason_lines(score.reason)
    return [detail for each in score.mismatches for detail in _mismatch_lines(each, score.metric)]


def _first_lines(lines: list[Detail], room: int) -> list[Detail]:
    for index, (_, text) in enumerate(lines):
        room -= len(text)
        if room < 0:
            return [*lines[:index], ("", f"… and {counted(len(lines) - index, 'more line')}")]
    return lines


def _has_evidence(score: Score) -> bool:
    return any(mismatch.log or mismatch.diff for mismatch in score.mismatches or ())


def _reason_lines(reason: str) -> list[Detail]:
    return [("reason", both_ends(reason, _REASON_CHARACTERS))]


def _mismatch_lines(mismatch: Mismatch, metric: str) -> Iterator[Detail]:
    if len(str(mismatch)) <= LINE_CHARACTERS:
        yield "reason", str(mismatch)
    else:
        yield "reason", mismatch.about or f"the check `{metric}` fails"
        yield from _labelled("expected", mismatch.expected)
        yield from _labelled("actual", mismatch.actual)
    yield from _labelled("printed", mismatch.log)
    yield from _labelled("diff", mismatch.diff)


def _labelled(label: str, text: str | None) -> list[Detail]:
    lines = text.expandtabs(4).split("\n") if text else []
    return [("" if index else label, line) for index, line in enumerate(lines)]
