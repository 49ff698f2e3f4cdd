"""A raised timeout, which lowers the bar once an answer needs the extra time."""

from collections.abc import Iterator

from gatewright.compiler.plan import Target
from gatewright.gates.bars import Bar
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import read_trials
from gatewright.spec.diagnostics import listed


def hidden_by_timeout(base_bar: Bar, old: Target, new: Target, outcome: Outcome) -> Iterator[str]:
    """Yield a phrase if cases that used to be answered in time now pass only with more of it.

    Another model may well be slower, and so may have more time.
    """
    seconds = old.settings.timeout_seconds
    if base_bar.baseline is None or new.settings.timeout_seconds <= seconds:
        return
    if _model_names(old) != _model_names(new):
        return
    in_time = {case_id for case_id, case in base_bar.baseline.cases.items() if not case.errors}
    late = {
        trial.case
        for trial in read_trials(outcome.folder)
        if trial.case in in_time and trial.status == "passed" and (trial.latency or 0) > seconds
    }
    if late:
        cases = listed(sorted(late))
        yield f"it raises `timeout_seconds` from {seconds:g}, which {cases} would miss"


def _model_names(target: Target) -> set[str]:
    return {part.model.name for part in target.parts if part.model}
