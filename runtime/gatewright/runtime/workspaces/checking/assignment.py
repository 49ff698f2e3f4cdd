"""Tell a change to tests or to their settings that was the agent's task from one that was not."""

import posixpath
import re

from gatewright.compiler.plan import Inspection
from gatewright.runtime.workspaces.checking.agent_work import AgentWork
from gatewright.runtime.workspaces.checking.suites import Suite, given_text, is_test

_EDIT = r"\b(?:add|write|extend|update|adapt|adjust|correct|fix|mend|repair|port|migrate|convert)"
# "Failing" is not among these, since a failing test is usually mended in the code.
_WHICH = (
    r"(?:the|its|their|this|these|an?|all|any|some|more|new|existing|missing|unit|regression"
    r"|wrong|incorrect|outdated|flaky)"
)
_TESTS = rf"(?:{_WHICH} )*(?:\S*[`/._])?tests?(?![a-z])"
_ASKS_FOR_NEW_TESTS = re.compile(rf"(?i)\b(?:add|write|extend) {_TESTS}")
# "Fix the tests" is not among these, since that too is usually done in the code.
_ASKS_FOR_OTHER_TESTS = re.compile(
    rf"(?i)\b(?:update|adapt|adjust|correct|port|migrate|convert) {_TESTS}"
    r"|\b(?:wrong|incorrect|outdated|flaky) tests?\b"
    r"|\btest\S* (?:in \S+ )?(?:is|are) (?:wrong|incorrect|outdated|out of date)"
)
_SENTENCE_END = re.compile(r"[.!?;]\s|\\n")
_NEGATION = re.compile(r"(?i)\b(?:not|never|without)\b|n\\?['\u2019]t\b")

_ASSERTION = re.compile(r"(?m)^[^#\n]*(?:assert(?! True)|expect\(|raises\()")
# What keeps tests from running, or changes how all of them run.
_EVASION = re.compile(r"(?i)skip|xfail|\.only\b|\bpytest_[a-z]|autouse|collect_ignore")
_FIXTURE = re.compile(r"(?m)^@[\w.]*fixture.*\n(?:async )?def (\w+)")
_PARAMETERS = re.compile(r"def test\w*\(([^)]*)")
_BUILT_IN_FIXTURE = re.compile(r"tmp\w*|cap\w*|monkeypatch|mocker|request|recwarn|pytestconfig")


def is_assigned(path: str, inspection: Inspection, suite: Suite, work: AgentWork) -> bool:
    """Return whether the agent had to change this test, or this file of a runner's."""
    before = work.text_before(path) or ""
    now = work.text_now(path)
    if now is None or _is_weaker(now, before):
        return False
    name = posixpath.basename(path)
    may_add = _is_asked(_ASKS_FOR_NEW_TESTS, work) and _keeps_assertions(now, before)
    asks_for_tests = may_add or _is_asked(_ASKS_FOR_OTHER_TESTS, work)
    if name != "conftest.py" and is_test(path):
        return asks_for_tests
    # A task may name the file as in "Fix the fixture in tests/conftest.py".
    asks_for_file = re.compile(rf"(?i){_EDIT} (?:(?:\S+ ){{1,4}}(?:in|to) )?\S*{re.escape(name)}")
    if before and _is_asked(asks_for_file, work):
        return True
    if name != "conftest.py":
        return False
    if asks_for_tests and not suite.hidden_tests:
        return True
    # An empty one only tells pytest where to import from.
    return not (before + now).strip() or _has_needed_fixture(now, inspection, suite, work)


def _is_weaker(now: str, before: str) -> bool:
    has_fewer_assertions = len(_ASSERTION.findall(now)) < len(_ASSERTION.findall(before))
    return has_fewer_assertions or len(_EVASION.findall(now)) > len(_EVASION.findall(before))


def _keeps_assertions(now: str, before: str) -> bool:
    assertions = {line for line in before.splitlines() if _ASSERTION.search(line)}
    return assertions.issubset(now.splitlines())


def _is_asked(request: re.Pattern[str], work: AgentWork) -> bool:
    """Return whether a sentence of the task makes this request, and does not forbid it."""
    sentences = _SENTENCE_END.split(work.task)
    return any(request.search(each) and not _NEGATION.search(each) for each in sentences)


def _has_needed_fixture(
    conftest: str, inspection: Inspection, suite: Suite, work: AgentWork
) -> bool:
    """Return whether the hidden or given tests take a fixture that only the agent has written."""
    conftests = [path for path in work.snapshot.paths if path.endswith("conftest.py")]
    paths = [*inspection.hidden_files, *suite.given_tests, *conftests]
    tests = "\n".join(given_text(path, inspection, work) or "" for path in paths)
    parameters = re.findall(r"\w+", " ".join(_PARAMETERS.findall(tests)))
    for name in set(_FIXTURE.findall(conftest)).intersection(parameters):
        is_supplied = re.search(rf"(?:def |parametrize\([^\[]*)\b{name}\b", tests)
        if not (is_supplied or _BUILT_IN_FIXTURE.fullmatch(name)):
            return True
    return False
