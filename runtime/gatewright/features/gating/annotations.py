"""Verdicts as annotations on the lines of a pull request."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from gatewright.features.gating.phrases import describe_case, describe_owed_eval, is_broken
from gatewright.gates.verdict import GateResult, Position, Verdicts
from gatewright.output.annotations import Annotation, Level
from gatewright.output.causes import cause_lines

# GitHub shows this many of each level for a step.
_MOST_OF_A_LEVEL = 10


def gate_annotations(verdicts: Verdicts) -> Iterator[Annotation]:
    """Yield as many annotations as GitHub shows.

    The gates take turns, so that one with many broken cases does not hide the others.
    """
    sources = [_owed_eval_annotations(verdicts), _inspection_annotations(verdicts)]
    sources.extend(_result_annotations(result) for result in verdicts.gates)
    counts: Counter[Level] = Counter()
    for annotation in _in_turns(sources):
        if counts[annotation.level] < _MOST_OF_A_LEVEL:
            counts[annotation.level] += 1
            yield annotation


def _in_turns(sources: Iterable[Iterator[Annotation]]) -> Iterator[Annotation]:
    """Yield the first of each source, then the second of each, and so on."""
    for turn in zip_longest(*sources):
        yield from (annotation for annotation in turn if annotation is not None)


def _owed_eval_annotations(verdicts: Verdicts) -> Iterator[Annotation]:
    for preflight in verdicts.preflights:
        if preflight.owed:
            title = f"Gate {preflight.id}: a live eval is owed"
            yield Annotation("warning", title, [describe_owed_eval(preflight)])


def _inspection_annotations(verdicts: Verdicts) -> Iterator[Annotation]:
    for inspection in verdicts.inspections:
        for problem in inspection.problems:
            lines = [problem.message, f"hint: {problem.hint}"]
            yield Annotation(problem.severity, problem.code, lines, _properties(problem.position))


def _result_annotations(result: GateResult) -> Iterator[Annotation]:
    level: Level = "error" if result.blocks else "warning"
    for case in result.cases:
        if case.position and is_broken(case, result):
            title = f"Gate {result.id}: {case.id} {case.change}"
            yield Annotation(level, title, describe_case(case), _properties(case.position))
    if result.verdict != "pass":
        title = f"Gate {result.id}: {result.verdict}"
        messages = [finding.message for finding in result.findings if finding.verdict != "pass"]
        messages += cause_lines(result)
        yield Annotation(level, title, messages, _properties(result.position))


def _properties(position: Position | None) -> dict[str, object]:
    if position is None:
        return {}
    return {"file": position.file, "line": position.line}
