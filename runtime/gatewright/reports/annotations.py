"""Workflow commands that put a message on a line of the pull request."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Literal

from gatewright.gates.verdict import GateResult, Position, Verdicts
from gatewright.reports import figures
from gatewright.reports.lines import excerpt, shown_path
from gatewright.spec.diagnostics import Diagnostic

Level = Literal["error", "warning"]

# GitHub shows this many of each level for a step, and cuts each at 4,096 characters.
_MOST_OF_A_LEVEL = 10
_MOST_LINES, _LINE_CHARACTERS = 5, 600


def diagnostic_annotations(diagnostics: Sequence[Diagnostic], repository: Path) -> Iterator[str]:
    for each in diagnostics:
        properties: dict[str, object] = {}
        if at := each.location:
            properties = {"file": shown_path(at.file, repository), "line": at.line}
            properties |= {"col": at.column, "endColumn": at.column + at.length - 1}
        properties["title"] = each.code.value
        yield _command(each.severity, properties, [each.message, f"hint: {each.hint}"])


def gate_annotations(verdicts: Verdicts) -> Iterator[str]:
    """The gates take turns, so that one with many broken cases does not hide the others."""
    owed = [
        _at("warning", None, f"Gate {each.id}: a live eval is owed", [figures.owed(each)])
        for each in verdicts.standings
        if each.owed
    ]
    inspected = (
        _at(each.severity, each.position, each.code, [each.message, f"hint: {each.hint}"])
        for inspection in verdicts.inspections
        for each in inspection.problems
    )
    shown: Counter[Level] = Counter()
    for turn in chain.from_iterable(zip_longest(owed, inspected, *map(_of_gate, verdicts.gates))):
        if turn and shown[turn[0]] < _MOST_OF_A_LEVEL:
            shown[turn[0]] += 1
            yield turn[1]


def _of_gate(result: GateResult) -> Iterator[tuple[Level, str]]:
    level: Level = "error" if result.blocks else "warning"
    for case in result.cases:
        if case.position and figures.is_broken(case, result):
            title = f"Gate {result.id}: {case.id} {case.change}"
            yield _at(level, case.position, title, figures.case_facts(case))
    if result.verdict != "pass":
        messages = [each.message for each in result.findings if each.verdict != "pass"]
        yield _at(level, result.position, f"Gate {result.id}: {result.verdict}", messages)


def _at(level: Level, at: Position | None, title: str, lines: Sequence[str]) -> tuple[Level, str]:
    return level, _command(level, {**dict(at or {}), "title": title}, lines)


def _command(level: Level, properties: Mapping[str, object], lines: Sequence[str]) -> str:
    named = ",".join(f"{key}={_property(str(value))}" for key, value in properties.items())
    message = "%0A".join(_data(line) for line in lines[:_MOST_LINES])
    return f"::{level} {named}::{message}"


def _data(text: str) -> str:
    return excerpt(text, _LINE_CHARACTERS)[: _LINE_CHARACTERS + 1].replace("%", "%25")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
