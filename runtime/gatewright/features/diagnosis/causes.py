"""Group a run's failures by their cause."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gatewright.runtime.records.base import Record
from gatewright.runtime.records.trial import ENDINGS, Trial
from gatewright.runtime.scoring.marks import marked_steps, trajectory_failures

_KEPT_CHARACTERS = 400
_WORDS = {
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
_TRACEBACK_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)')
_LIBRARY = re.compile(r"^<|[/\\](lib[/\\]python[\d.]*|site-packages|gatewright[/\\]runtime)[/\\]")


class FailureExample(Record):
    case: str
    output: str | None
    reason: str


class Cause(Record):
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


@dataclass
class _CauseGroup:
    example: FailureExample
    cases: Counter[str] = field(default_factory=Counter)
    steps: Counter[str] = field(default_factory=Counter)
    files: dict[str, None] = field(default_factory=dict)


@dataclass
class FailuresByCause:
    causes: list[Cause]
    # How many failed trials point at each tool or node.
    steps: Counter[str]
    # For each case that failed, its first failure.
    examples: dict[str, FailureExample]


def group_failures(trials: Iterable[Trial], broken: Collection[str]) -> FailuresByCause:
    groups: dict[tuple[str, str, bool], _CauseGroup] = {}
    failures = FailuresByCause([], Counter(), {})
    for trial in (each for each in trials if each.status != "passed"):
        output = trial.answer.output[:_KEPT_CHARACTERS] if trial.answer else None
        told = "; ".join(trial.reasons)[:_KEPT_CHARACTERS]
        failures.examples.setdefault(
            trial.case, FailureExample(case=trial.case, output=output, reason=told)
        )
        steps = {(trial.trajectory or [])[index].name for index in marked_steps(trial)}
        steps = {trial.blame} if trial.blame else steps
        failures.steps.update(steps)
        for (kind, summary), reason in dict(_causes(trial)).items():
            example = FailureExample(
                case=trial.case, output=output, reason=reason[:_KEPT_CHARACTERS]
            )
            group = groups.setdefault((kind, summary, trial.case in broken), _CauseGroup(example))
            group.cases[trial.case] += 1
            group.steps.update(steps)
            group.files |= {file: None for file, _ in _TRACEBACK_FRAME.findall(trial.log)[-3:]}
    causes = (
        Cause(
            kind=kind,
            summary=summary,
            cases=sorted(group.cases),
            is_new=is_new,
            trials=group.cases.total(),
            example=group.example,
            steps=[name for name, _ in group.steps.most_common(5)],
            files=[*group.files][:10],
        )
        for (kind, summary, is_new), group in groups.items()
    )
    failures.causes = sorted(causes, key=lambda c: (not c.is_new, -len(c.cases), c.summary))
    return failures


def _last_frame(log: str) -> str:
    frames = [each for each in _TRACEBACK_FRAME.findall(log) if not _LIBRARY.search(each[0])]
    return f", at {Path(frames[-1][0]).name}:{frames[-1][1]}" if frames else ""


def _causes(trial: Trial) -> Iterator[tuple[tuple[str, str], str]]:
    if fault := trial.fault:
        # Without what differs from case to case.
        general = re.sub(r"""'[^']*'|"[^"]*"|\d+""", "…", fault.message.partition("\n")[0])[:120]
        if trial.status == "unknown":
            yield (fault.kind.replace("not-run", "unavailable"), "not measured"), fault.message
        else:
            yield (fault.kind, f"error: {general}{_last_frame(trial.log)}"), fault.message
    elif ending := ENDINGS.get(trial.answer.finish_reason or "" if trial.answer else ""):
        yield (ending, f"the reply is {ending}"), trial.reasons[-1]
    else:
        for score in (each for each in trial.scores if each.failed):
            if found := trajectory_failures(score):
                for kind, _, description in found:
                    yield (score.metric, kind.lower().replace("_", " ")), description
            elif score.scorer == "required_tools":
                yield (score.metric, score.reason.partition(";")[0]), score.reason
            else:
                words = _WORDS.get(score.metric, f"the check `{score.metric}` fails")
                yield (score.metric, words), score.reason
