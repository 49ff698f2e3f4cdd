"""Verdicts as JUnit XML: a suite for each gate, with a test for its verdict and for each case."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from gatewright.features.gating.phrases import (
    describe_case,
    describe_counts,
    describe_problem,
    is_broken,
)
from gatewright.gates.verdict import (
    CaseChange,
    GateResult,
    Inspection,
    Preflight,
    Verdict,
    Verdicts,
)
from gatewright.output.causes import cause_lines
from gatewright.output.findings import finding_label
from gatewright.output.incremental import replay_facts
from gatewright.output.text import printable

# The element within a test that says how it ended. A test with only `system-out` has passed.
_OutcomeTag = Literal["failure", "error", "skipped", "system-out"]

_VERDICT_TEST = "(verdict)"
_COUNTED_TAGS_BY_ATTRIBUTE = {
    "tests": "testcase",
    "failures": "failure",
    "errors": "error",
    "skipped": "skipped",
}
_INSPECTION_TAGS: dict[Verdict, _OutcomeTag] = {"fail": "failure", "unknown": "error"}


class _Suite(NamedTuple):
    name: str
    # Makes its tests anew. Those of a large eval are too many to keep.
    tests: Callable[[], Iterable[Element]]


@dataclass
class _Totals:
    """What some tests add up to."""

    tags: Counter[str] = field(default_factory=Counter)
    seconds: float = 0

    def add(self, test: Element) -> None:
        for element in test.iter():
            self.tags[element.tag] += 1
        self.seconds += float(test.attrib["time"])

    def opening_tag(self, tag: str, name: str) -> str:
        """Return the start of an element that states the totals."""
        element = Element(tag, name=name)
        for attribute, counted_tag in _COUNTED_TAGS_BY_ATTRIBUTE.items():
            element.set(attribute, str(self.tags[counted_tag]))
        element.set("time", f"{self.seconds:.3f}")
        return tostring(element, "unicode", short_empty_elements=False).removesuffix(f"</{tag}>")


def junit_xml(verdicts: Verdicts) -> Iterator[bytes]:
    """Yield the content of a JUnit file, in pieces."""
    suites = [_Suite(result.id, partial(_gate_tests, result)) for result in verdicts.gates]
    suites += [_Suite(each.id, partial(_skipped_tests, each)) for each in verdicts.skipped]
    suites += [
        _Suite(f"({each.id})", partial(_inspection_tests, each)) for each in verdicts.inspections
    ]
    for piece in _pieces(suites):
        yield piece.encode(errors="xmlcharrefreplace")


def _pieces(suites: Sequence[_Suite]) -> Iterator[str]:
    all_totals = _Totals()
    opening_tags = []
    for suite in suites:
        totals = _Totals()
        for test in suite.tests():
            totals.add(test)
            all_totals.add(test)
        opening_tags.append(totals.opening_tag("testsuite", printable(suite.name)))

    yield "<?xml version='1.0' encoding='utf-8'?>\n"
    yield all_totals.opening_tag("testsuites", "gatewright")
    for suite, opening_tag in zip(suites, opening_tags, strict=True):
        yield f"\n  {opening_tag}"
        class_name = printable(suite.name)
        for test in suite.tests():
            test.attrib = {"classname": class_name, **test.attrib}
            for outcome in test:
                test.text = "\n      "
                outcome.tail = "\n    "
            yield "\n    " + tostring(test, "unicode")
        yield "\n  </testsuite>"
    yield "\n</testsuites>\n"


def _gate_tests(result: GateResult) -> Iterator[Element]:
    yield _verdict_test(result)
    for case in result.cases:
        yield _case_test(case, result)
    for case_id in result.unchanged:
        yield _new_test(case_id, result.seconds.get(case_id, 0))


def _verdict_test(result: GateResult) -> Element:
    test = _new_test(_VERDICT_TEST)
    messages = [
        f"{finding_label(finding, result.blocks)}: {finding.message}" for finding in result.findings
    ]
    messages += cause_lines(result)
    messages += [f"{label}: {text}" for label, text in replay_facts(result).items()]
    if result.blocks and result.verdict != "pass":
        _add_outcome(test, "error" if result.verdict == "unknown" else "failure", messages)
    elif messages:
        _add_outcome(test, "system-out", messages)
    return test


def _case_test(case: CaseChange, result: GateResult) -> Element:
    test = _new_test(case.id, result.seconds.get(case.id, 0))
    if case.position:
        test.set("file", printable(case.position.file))
        test.set("line", str(case.position.line))
    _add_outcome(test, _case_tag(case, result), describe_case(case))
    return test


def _case_tag(case: CaseChange, result: GateResult) -> _OutcomeTag:
    """Return how a case's test ended. None fails in a gate that does not stop the merge."""
    if result.blocks and is_broken(case, result):
        return "failure"
    if result.blocks and case.change == "unknown":
        return "error"
    if case.change in ("unknown", "removed"):
        return "skipped"
    return "system-out"


def _skipped_tests(preflight: Preflight) -> Iterator[Element]:
    test = _new_test(_VERDICT_TEST)
    _add_outcome(test, "skipped", [preflight.reason])
    yield test


def _inspection_tests(inspection: Inspection) -> Iterator[Element]:
    test = _new_test(_VERDICT_TEST)
    lines = [describe_counts(inspection)]
    lines.extend(describe_problem(problem) for problem in inspection.problems)
    _add_outcome(test, _INSPECTION_TAGS.get(inspection.verdict, "system-out"), lines)
    yield test


def _new_test(name: str, seconds: float = 0) -> Element:
    """Return a test. One that was not timed gets 0, since readers take a missing time for NaN."""
    return Element("testcase", name=printable(name), time=f"{seconds:.3f}")


def _add_outcome(test: Element, tag: _OutcomeTag, lines: Sequence[str]) -> None:
    outcome = SubElement(test, tag)
    outcome.text = "\n".join(printable(line) for line in lines)
    if tag != "system-out":
        first_line, _, _ = outcome.text.partition("\n")
        outcome.set("message", first_line)
