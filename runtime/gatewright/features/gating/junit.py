"""Verdicts as JUnit XML: a suite for each gate, with a test for its verdict and for each case."""

from collections.abc import Sequence
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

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
from gatewright.output.findings import finding_label
from gatewright.output.incremental import cause_facts, replay_facts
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


def junit_xml(verdicts: Verdicts) -> bytes:
    """Return the content of a JUnit file."""
    root = Element("testsuites", name="gatewright")
    root.extend([_gate_suite(result) for result in verdicts.gates])
    root.extend([_skipped_suite(preflight) for preflight in verdicts.skipped])
    root.extend([_inspection_suite(inspection) for inspection in verdicts.inspections])
    _set_totals(root)
    for suite in root:
        _set_totals(suite)
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _gate_suite(result: GateResult) -> Element:
    suite = _new_suite(result.id)
    _add_verdict_test(suite, result)
    for case in result.cases:
        _add_case_test(suite, case, result)
    for case_id in result.unchanged:
        _add_test(suite, case_id, result.seconds.get(case_id, 0))
    return suite


def _add_verdict_test(suite: Element, result: GateResult) -> None:
    test = _add_test(suite, _VERDICT_TEST)
    messages = [
        f"{finding_label(finding, result.blocks)}: {finding.message}" for finding in result.findings
    ]
    facts = cause_facts(result) | replay_facts(result)
    messages += [f"{label}: {text}" for label, text in facts.items()]
    if result.blocks and result.verdict != "pass":
        _add_outcome(test, "error" if result.verdict == "unknown" else "failure", messages)
    elif messages:
        _add_outcome(test, "system-out", messages)


def _add_case_test(suite: Element, case: CaseChange, result: GateResult) -> None:
    test = _add_test(suite, case.id, result.seconds.get(case.id, 0))
    if case.position:
        test.set("file", printable(case.position.file))
        test.set("line", str(case.position.line))
    _add_outcome(test, _case_tag(case, result), describe_case(case))


def _case_tag(case: CaseChange, result: GateResult) -> _OutcomeTag:
    """Return how a case's test ended. None fails in a gate that does not stop the merge."""
    if result.blocks and is_broken(case, result):
        return "failure"
    if result.blocks and case.change == "unknown":
        return "error"
    if case.change in ("unknown", "removed"):
        return "skipped"
    return "system-out"


def _skipped_suite(preflight: Preflight) -> Element:
    suite = _new_suite(preflight.id)
    test = _add_test(suite, _VERDICT_TEST)
    _add_outcome(test, "skipped", [preflight.reason])
    return suite


def _inspection_suite(inspection: Inspection) -> Element:
    suite = _new_suite(f"({inspection.id})")
    test = _add_test(suite, _VERDICT_TEST)
    lines = [describe_counts(inspection)]
    lines.extend(describe_problem(problem) for problem in inspection.problems)
    _add_outcome(test, _INSPECTION_TAGS.get(inspection.verdict, "system-out"), lines)
    return suite


def _new_suite(name: str) -> Element:
    return Element("testsuite", name=printable(name))


def _add_test(suite: Element, name: str, seconds: float = 0) -> Element:
    """Add a test. One that was not timed gets 0, since readers take a missing time for NaN."""
    test = SubElement(suite, "testcase", classname=suite.attrib["name"], name=printable(name))
    test.set("time", f"{seconds:.3f}")
    return test


def _add_outcome(test: Element, tag: _OutcomeTag, lines: Sequence[str]) -> None:
    outcome = SubElement(test, tag)
    outcome.text = "\n".join(printable(line) for line in lines)
    if tag != "system-out":
        first_line, _, _ = outcome.text.partition("\n")
        outcome.set("message", first_line)


def _set_totals(element: Element) -> None:
    for attribute, tag in _COUNTED_TAGS_BY_ATTRIBUTE.items():
        count = len(list(element.iter(tag)))
        element.set(attribute, str(count))
    seconds = sum(float(test.attrib["time"]) for test in element.iter("testcase"))
    element.set("time", f"{seconds:.3f}")
