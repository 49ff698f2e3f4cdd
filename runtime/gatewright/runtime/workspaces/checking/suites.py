"""Tell whether a check's command runs tests, and whose those are."""

import posixpath
import re
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.plan import Inspection
from gatewright.runtime.workspaces.checking.agent_work import (
    AgentWork,
    is_source,
    source_text,
    with_parents,
)

_RUNNERS = r"pytest|py\.test|unittest|nose2|tox|nox|jest|vitest|mocha|ava|rspec"
_BUILD_TOOLS = r"npm|pnpm|yarn|bun|deno|make|just|go|cargo|mvnw?|gradlew?|dotnet|manage\.py"
# What stands before the name of a program that is started, and not just mentioned as in `grep`.
_START = (
    r"(?m)(?:^|[;&|(]|sh -\w*c |\s-m |\b(?:run|exec|npx|yarn|pnpm|timeout|env) (?:[^;&|\n]* )?)"
    r"\s*(?:\w+=\S* +)*(?:\S*/)?"
)
_STARTS_RUNNER = re.compile(
    rf"{_START}(?:(?:{_RUNNERS})|(?:{_BUILD_TOOLS}) (?:-\S+ |run )*(?:tests?(?::\S+)?|check)"
    rf"|node (?:\S+ )*--test|python\S* manage\.py test)(?![\w.-])"
)
_STARTS_SCRIPT = re.compile(
    r"(?:^|[;&|])\s*(?:\S*sh -\w*c )?"
    r"(?:(?:\S*/)?(?:python[\d.]*|(?:ba)?sh|node|ruby) (?:-[^c\s]+ )*)?"
    r"([\w.{][^\s;&|]*)"
)
# How a program starts a runner.
_CALLS_RUNNER = re.compile(rf"""["'](?:{_RUNNERS})["'],|\b(?:pytest|unittest)\.main\(""")
_TEST_NAME = re.compile(
    r"(?:test_.*|.*_test|(?:run[_-]?)?tests?)\.(?:py|sh|go|rb|[cm]?[jt]s)"
    r"|.*\.(?:test|spec)\.[cm]?[jt]sx?|.*_spec\.rb"
)
_TEST_FOLDERS = {"test", "tests", "testdata", "__tests__", "__mocks__", "__snapshots__"}
_CODE = re.compile(r".*\.(?:pyc?|so|pyd|sh|go|rs|rb|java|kt|[cm]?[jt]sx?)")


class Suite(NamedTuple):
    """The tests that a command runs."""

    # Those that come from the hidden folder, and those that were there before the agent.
    hidden_tests: list[str]
    given_tests: list[str]
    # The scripts that were there before the agent, and that start the runner.
    scripts: list[str]


def find_suite(inspection: Inspection, work: AgentWork) -> Suite | None:
    """Return the tests that an inspection's command runs, or None if it seems to run none."""
    line = " ".join(inspection.run)
    named = set(map(_as_path, re.split(r"""[\s;&|"']+""", line)))
    started = started_by(inspection)
    texts = {path: given_text(path, inspection, work) or "" for path in started}
    scripts = [path for path in started if _starts_runner(texts[path])]
    hidden_tests = [path for path in inspection.hidden_files if is_test(path)]
    if scripts or _STARTS_RUNNER.search(line) or any(map(is_test, started)):
        hidden_code = filter(_CODE.fullmatch, inspection.hidden_files)
        hidden_tests += [path for path in hidden_code if _is_named(path, named)]
    elif not hidden_tests:
        return None

    given_tests = [path for path in work.snapshot.paths if is_source(path) and is_test(path)]
    own_tests = [path for path in work.source_changes if is_test(path)]
    tests = [*hidden_tests, *given_tests, *own_tests]
    chosen = {path for path in tests if _is_named(path, named)}
    if chosen and chosen.isdisjoint([*hidden_tests, *given_tests]):
        # It asks for the agent's own tests alone.
        return Suite([], [], scripts)
    return Suite(hidden_tests, given_tests, scripts)


def started_by(inspection: Inspection) -> list[str]:
    """Return the programs and the scripts that a command starts, as paths."""
    return list(map(_as_path, _STARTS_SCRIPT.findall(" ".join(inspection.run))))


def is_test(path: str) -> bool:
    """Return whether a path is that of a test, or of code that lies among the tests."""
    name = posixpath.basename(path)
    if name == "__init__.py":
        return False
    return bool(_TEST_NAME.fullmatch(name) or (is_among_tests(path) and _CODE.fullmatch(name)))


def is_among_tests(path: str) -> bool:
    """Return whether a path lies in a folder of tests, with their helpers and their data."""
    return not _TEST_FOLDERS.isdisjoint(path.split("/")[:-1])


def _as_path(word: str) -> str:
    """Return the path in a word such as `./tests/test_calc.py::test_add`."""
    return posixpath.normpath(word.removeprefix("{workspace}/").partition("::")[0])


def _is_named(path: str, named: set[str]) -> bool:
    """Return whether a command's words name a file, its module, or a folder that holds it."""
    dotted_name = path.removesuffix(".py").replace("/", ".")
    return not named.isdisjoint([dotted_name, *with_parents(path)])


def given_text(path: str, inspection: Inspection, work: AgentWork) -> str | None:
    """Return the text that a file has in the project, among the hidden files, or at first."""
    if path.startswith("{project}/"):
        return source_text(Path(inspection.project, path.removeprefix("{project}/")))
    if inspection.hidden and path in inspection.hidden_files:
        return source_text(inspection.hidden.folder / path)
    return work.text_before(path)


def _starts_runner(script: str) -> bool:
    return bool(_STARTS_RUNNER.search(script) or _CALLS_RUNNER.search(script))
