"""Grouping a run's failures by their cause."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gatewright.runtime.records.base import Record
from gatewright.runtime.records.log_tails import TRACEBACK_FRAME, both_ends, innermost_own_frame
from gatewright.runtime.records.trial import ENDINGS, Fault, Score, Trial
from gatewright.runtime.scoring.marked_steps import (
    marked_steps,
    step_of,
    trajectory_failures,
    with_step_numbers,
)
from gatewright.spec.cuts import keep_start

# Of an input, an output or a reason that is given as an example.
EXAMPLE_CHARACTERS = 400
_ERROR_CHARACTERS = 120
_INNERMOST_FRAMES = 3
_MOST_STEPS = 5
_MOST_FILES = 10
_SUMMARIES_BY_METRIC = {
    "expected": "the expected answer is missing",
    "required_terms": "required terms are missing",
    "forbidden_terms": "forbidden terms are used",
    "forbidden_tools": "a forbidden tool is called",
    "json_schema": "the output does not fit its schema",
    "grounding": "the answer does not rest on evidence",
    "retrieval": "relevant documents are not found",
    "rubric": "the judge finds the rubric unmet",
    "process": "a rule of process is broken",
    "dialogue": "the dialogue misses its goal or route",
}
# The parts of an error message that differ from case to case.
_QUOTATION_OR_NUMBER = re.compile(r"""'[^']*'|"[^"]*"|\d+""")


class FailureExample(Record):
    """One failed trial, in brief."""

    case: str
    output: str | None
    reason: str

    @classmethod
    def of(cls, trial: Trial, reason: str) -> "FailureExample":
        """Return the start of a trial's output, and of the reason why it failed."""
        output = keep_start(trial.answer.output, EXAMPLE_CHARACTERS) if trial.answer else None
        return cls(case=trial.case, output=output, reason=keep_start(reason, EXAMPLE_CHARACTERS))


class Cause(Record):
    """One way in which trials failed, with the cases that it struck."""

    # A metric, or the kind of fault that ended the trials.
    kind: str
    summary: str
    cases: list[str]
    # Whether those cases did better before.
    is_new: bool
    trials: int
    example: FailureExample
    # The tools and nodes that the failures point at, and the files in their tracebacks.
    steps: list[str]
    files: list[str]


@dataclass(frozen=True)
class FailuresByCause:
    """The failures of a run."""

    # The new ones first, and then those of the most cases.
    causes: list[Cause]
    # How many failed trials point at each tool or node.
    steps: Counter[str]
    # The first failure of each case that has one, by the case's id.
    examples: dict[str, FailureExample]


class _Symptom(NamedTuple):
    """What the failures of one cause have in common."""

    kind: str
    summary: str


@dataclass
class _CauseGroup:
    """The failed trials so far that make up one Cause."""

    symptom: _Symptom
    is_new: bool
    example: FailureExample
    trials_by_case: Counter[str] = field(default_factory=Counter)
    steps: Counter[str] = field(default_factory=Counter)
    # A set that keeps its order.
    files: dict[str, None] = field(default_factory=dict)

    def add(self, trial: Trial, steps: Iterable[str]) -> None:
        """Count a trial, whose failure points at these steps."""
        self.trials_by_case[trial.case] += 1
        self.steps.update(steps)
        for file, *_ in TRACEBACK_FRAME.findall(trial.log)[-_INNERMOST_FRAMES:]:
            self.files[file] = None

    def as_cause(self) -> Cause:
        """Return the record of the group."""
        return Cause(
            kind=self.symptom.kind,
            summary=self.symptom.summary,
            cases=sorted(self.trials_by_case),
            is_new=self.is_new,
            trials=self.trials_by_case.total(),
            example=self.example,
            steps=[name for name, _ in self.steps.most_common(_MOST_STEPS)],
            files=list(self.files)[:_MOST_FILES],
        )


def group_failures(trials: Iterable[Trial], broken_cases: Collection[str]) -> FailuresByCause:
    """Group the trials that did not pass. The `broken_cases` are kept apart from the others."""
    groups: dict[tuple[_Symptom, bool], _CauseGroup] = {}
    all_steps: Counter[str] = Counter()
    examples: dict[str, FailureExample] = {}
    for trial in trials:
        if trial.status == "passed":
            continue
        if trial.case not in examples:
            examples[trial.case] = FailureExample.of(trial, "; ".join(trial.reasons))
        steps = _steps_at_fault(trial)
        all_steps.update(steps)
        is_new = trial.case in broken_cases
        for symptom, reason in _reasons_by_symptom(trial).items():
            if (symptom, is_new) not in groups:
                example = FailureExample.of(trial, reason)
                groups[symptom, is_new] = _CauseGroup(symptom, is_new, example)
            groups[symptom, is_new].add(trial, steps)

    causes = [group.as_cause() for group in groups.values()]
    causes.sort(key=lambda cause: (not cause.is_new, -len(cause.cases), cause.summary))
    return FailuresByCause(causes, all_steps, examples)


def _steps_at_fault(trial: Trial) -> set[str]:
    """Return the node that a workload blames, or else the steps that the scores mark."""
    if trial.blame:
        return {trial.blame}
    trajectory = trial.trajectory or []
    return {trajectory[index].name for index in marked_steps(trial)}


def _reasons_by_symptom(trial: Trial) -> dict[_Symptom, str]:
    """Return what is wrong with a trial. A fault, or a reply that ended badly, hides the checks."""
    if trial.fault:
        return {_symptom_of_fault(trial, trial.fault): trial.fault.message}
    finish_reason = trial.answer.finish_reason if trial.answer else None
    ending = ENDINGS.get(finish_reason or "")
    if ending:
        return {_Symptom(ending, f"the reply is {ending}"): trial.reasons[-1]}
    reasons: dict[_Symptom, str] = {}
    for score in trial.scores:
        if score.failed:
            reasons.update(_symptoms_of_score(with_step_numbers(score, trial), trial))
    return reasons


def _symptom_of_fault(trial: Trial, fault: Fault) -> _Symptom:
    if trial.status == "unknown":
        kind = "unavailable" if fault.kind == "not-run" else fault.kind
        return _Symptom(kind, "not measured")
    first_line = fault.message.partition("\n")[0]
    summary = "error: " + both_ends(_QUOTATION_OR_NUMBER.sub("…", first_line), _ERROR_CHARACTERS)
    frame = innermost_own_frame(trial.log)
    if frame:
        summary += f", at {frame.place}"
    return _Symptom(fault.kind, summary)


def _symptoms_of_score(score: Score, trial: Trial) -> Iterator[tuple[_Symptom, str]]:
    """Yield each symptom of a failed check, with its reason."""
    failures = trajectory_failures(score)
    if failures:
        for failure in failures:
            step = step_of(failure, score, trial)
            reason = f"step {step}: {failure.description}" if step else failure.description
            yield _Symptom(score.metric, failure.type.lower().replace("_", " ")), reason
    elif score.scorer == "required_tools":
        yield _Symptom(score.metric, score.reason.partition(";")[0]), score.reason
    else:
        summary = _SUMMARIES_BY_METRIC.get(score.metric, f"the check `{score.metric}` fails")
        yield _Symptom(score.metric, summary), score.reason
