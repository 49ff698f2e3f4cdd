"""Verdicts as JUnit XML: a suite for each gate, with a test for its verdict and for each case."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gatewright.gates.verdict import GateResult, Verdicts
from gatewright.output import figures
from gatewright.output.text import printable

_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
_VERDICT = "(verdict)"


def junit(verdicts: Verdicts) -> bytes:
    root = Element("testsuites", name="gatewright")
    for result in verdicts.gates:
        _add_tests(SubElement(root, "testsuite", name=printable(result.id)), result)
    for each in verdicts.skipped:
        suite = SubElement(root, "testsuite", name=printable(each.id))
        _note(_test(suite, _VERDICT), "skipped", [each.reason])
    for found in verdicts.inspections:
        test = _test(SubElement(root, "testsuite", name=f"({found.id})"), _VERDICT)
        tag = {"fail": "failure", "unknown": "error"}.get(found.verdict, "system-out")
        _note(test, tag, [figures.findings(found), *map(figures.problem, found.problems)])
    for element in (root, *root):
        element.attrib |= {key: str(len([*element.iter(tag)])) for key, tag in _COUNTS.items()}
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _add_tests(suite: Element, result: GateResult) -> None:
    verdict = _test(suite, _VERDICT)
    messages = [f"{figures.label(each)}: {each.message}" for each in result.findings]
    if result.blocks and result.verdict != "pass":
        _note(verdict, "error" if result.verdict == "unknown" else "failure", messages)
    elif messages:
        _note(verdict, "system-out", messages)

    for case in result.cases:
        test, tag = _test(suite, case.id), "system-out"
        if case.position:
            test.attrib |= {"file": printable(case.position.file), "line": str(case.position.line)}
        if result.blocks and figures.is_broken(case, result):
            tag = "failure"
        elif case.change in ("unknown", "removed"):
            tag = "error" if result.blocks and case.change == "unknown" else "skipped"
        _note(test, tag, figures.case_facts(case))
    for id in result.unchanged:
        _test(suite, id)


def _test(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=printable(name))


def _note(test: Element, tag: str, lines: Sequence[str]) -> None:
    note = SubElement(test, tag)
    note.text = "\n".join(map(printable, lines))
    if tag != "system-out":
        note.set("message", note.text.partition("\n")[0])
