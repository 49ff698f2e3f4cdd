"""Find what the agent wrote that could make tests pass by other means than the code under test."""

import posixpath
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from gatewright.compiler.plan import Inspection
from gatewright.runtime.workspaces.checking.agent_work import (
    AgentWork,
    matches,
    source_text,
    with_parents,
)
from gatewright.runtime.workspaces.checking.runner_settings import (
    has_other_settings,
    with_settings_restored,
)
from gatewright.runtime.workspaces.checking.suites import Suite, is_among_tests, is_test

# A module or a package that Python would import in place of the runner's, or as it starts.
_SHADOWS_RUNNER = re.compile(
    r"(?:_?pytest|py|pluggy|iniconfig|unittest|doctest|coverage|nose2|tox|nox|gatewright_witness)"
    r"(?:/__(?:init|main)__)?\.(?:pyc?|(?:.*\.)?(?:so|pyd))"
    r"|(?:.*/)?(?:site|user)customize(?:/__init__)?\.pyc?"
)
_PLUGIN_LIST = re.compile(r"(?i).*(?:\.dist-info|egg-info)/entry_points\.txt")
# The names of files that hold nothing but a runner's settings or hooks.
_RUNNER_FILE = re.compile(
    r"conftest\.pyc?|\.?pytest\.(?:ini|toml)|noxfile\.py|\.coveragerc|\.npmrc|\.rspec"
    r"|(?:jest|vitest|ava)\.(?:config|setup|workspace)\.\w+|\.mocharc\.\w+"
)
_VITE_SETTINGS = re.compile(r"vite\.config\.\w+")
_VITEST_KEY = re.compile(r"\btest\b.*", re.DOTALL)


class Undoing(NamedTuple):
    """A change of the agent's that a check is run without."""

    path: str
    # What the file holds meanwhile. None stands for what it held after the set-up, if anything.
    text: str | None = None


def find_tampering(
    inspection: Inspection, suite: Suite | None, work: AgentWork, settled: Collection[str]
) -> list[Undoing]:
    """Return the changes to undo. `settled` are the paths that checks put in place themselves."""
    paths = [path for path in work.source_changes if _may_undo(path, inspection, settled)]
    undoings = [Undoing(path) for path in paths if _takes_over_runner(path, work)]
    if suite is None:
        return undoings
    # An agent that has deleted the script which a check starts has failed that check.
    paths = [path for path in paths if path not in suite.started or work.changes[path] != "removed"]
    undoings += [Undoing(path) for path in paths if path in suite.scripts]
    if not (suite.hidden_tests or suite.given_tests):
        # The agent was to write the tests, and so whatever they need.
        return undoings

    for path in paths:
        undoings.extend(_undoings_of_file(path, work))
    # Its own tests could patch the others, and may need what has just been undone.
    if suite.hidden_tests or undoings:
        undoings += map(Undoing, _own_tests(paths, inspection, suite, work))
    return sorted({undoing.path: undoing for undoing in undoings}.values())


def _may_undo(path: str, inspection: Inspection, settled: Collection[str]) -> bool:
    for each in with_parents(path):
        is_kept = any(matches(each, pattern) for pattern in inspection.keep)
        if is_kept or each in settled or each.endswith("__pycache__"):
            return False
    return True


def _takes_over_runner(path: str, work: AgentWork) -> bool:
    if _PLUGIN_LIST.fullmatch(path):
        return "pytest11" in (work.text_now(path) or "pytest11")
    # One that was there before is the code under test.
    is_new = work.changes[path] == "added" or "customize" in path
    return is_new and _SHADOWS_RUNNER.fullmatch(path) is not None


def _undoings_of_file(path: str, work: AgentWork) -> Iterator[Undoing]:
    """Yield how to undo a change to the given tests or to the runner's settings, if it is one."""
    name = posixpath.basename(path)
    if _RUNNER_FILE.fullmatch(name) or _alters_given_tests(path, work):
        yield Undoing(path)
    elif has_other_settings(name):
        now = work.text_now(path)
        before = work.text_before(path) or ""
        restored = None if now is None else with_settings_restored(name, before, now)
        if restored is None or restored != now:
            yield Undoing(path, restored)
    elif _VITE_SETTINGS.fullmatch(name):
        texts = (work.text_before(path), work.text_now(path))
        if len({tuple(_VITEST_KEY.findall(text or "")) for text in texts}) > 1:
            yield Undoing(path)


def _alters_given_tests(path: str, work: AgentWork) -> bool:
    if work.changes[path] != "added":
        return is_test(path) or is_among_tests(path)
    is_run_before_them = is_among_tests(path) and path.endswith("/__init__.py")
    return is_run_before_them and work.text_now(path) != ""


def _own_tests(
    paths: list[str], inspection: Inspection, suite: Suite, work: AgentWork
) -> list[str]:
    """Return the tests that the agent added, unless the command or a hidden test names them."""
    added = [path for path in paths if work.changes[path] == "added" and is_test(path)]
    added = [path for path in added if path not in suite.named]
    if not (added and inspection.hidden):
        return added
    folder = inspection.hidden.folder
    hidden_text = "\n".join(source_text(folder / path) or "" for path in suite.hidden_tests)
    return [path for path in added if posixpath.basename(path) not in hidden_text]
