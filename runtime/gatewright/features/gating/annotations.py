"""Verdicts as annotations on the lines of a pull request."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, zip_longest

from gatewright.gates.verdict import GateResult, Position, Verdicts
from gatewright.output import figures
from gatewright.output.annotations import Annotation, Level

# GitHub shows this many of each level for a step.
_MOST_OF_A_LEVEL = 10


def gate_annotations(verdicts: Verdicts) -> Iterator[Annotation]:
    """Yield as many annotations as GitHub shows.

    The gates take turns, so that one with many broken cases does not hide the others.
    """
    queues = [_of_owed_evals(verdicts), _of_inspections(verdicts), *map(_of_gate, verdicts.gates)]
    shown: Counter[Level] = Counter()
    for annotation in chain.from_iterable(zip_longest(*queues)):
        if annotation and shown[annotation.level] < _MOST_OF_A_LEVEL:
            shown[annotation.level] += 1
            yield annotation


def _of_owed_evals(verdicts: Verdicts) -> Iterator[Annotation]:
    for standing in verdicts.preflights:
        if standing.owed:
            title = f"Gate {standing.id}: a live eval is owed"
            yield Annotation("warning", title, [figures.owed(standing)])


def _of_inspections(verdicts: Verdicts) -> Iterator[Annotation]:
    for inspection in verdicts.inspections:
        for problem in inspection.problems:
            lines = [problem.message, f"hint: {problem.hint}"]
            yield Annotation(problem.severity, problem.code, lines, _properties(problem.position))


def _of_gate(result: GateResult) -> Iterator[Annotation]:
    level: Level = "error" if result.blocks else "warning"
    for case in result.cases:
        if case.position and figures.is_broken(case, result):
            title = f"Gate {result.id}: {case.id} {case.change}"
            yield Annotation(level, title, figures.case_facts(case), _properties(case.position))
    if result.verdict != "pass":
        title = f"Gate {result.id}: {result.verdict}"
        messages = [finding.message for finding in result.findings if finding.verdict != "pass"]
        yield Annotation(level, title, messages, _properties(result.position))


def _properties(position: Position | None) -> dict[str, object]:
    return dict(position) if position else {}
