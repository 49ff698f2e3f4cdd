"""Find what the agent wrote that could make tests pass by other means than the code under test."""

import posixpath
import re
from collections.abc import Collection, Iterator
from os.path import lexists
from typing import NamedTuple

from gatewright.compiler.plan import Inspection
from gatewright.runtime.workspaces.checking.agent_work import (
    AgentWork,
    matches,
    top_module_at,
    with_parents,
)
from gatewright.runtime.workspaces.checking.assignment import is_assigned
from gatewright.runtime.workspaces.checking.runner_settings import (
    has_other_settings,
    with_settings_restored,
)
from gatewright.runtime.workspaces.checking.suites import (
    Suite,
    given_text,
    is_among_tests,
    is_test,
    started_by,
)

# Python looks in the working folder first for these, and for the tool that `-m` names.
_RUNNER_MODULES = {"pytest", "_pytest", "py", "pluggy", "iniconfig", "unittest"}
_OTHER_TOOLS = {"coverage", "doctest", "nose2", "nox", "tox"}
# Make reads one of these in place of a Makefile.
_BEFORE_MAKEFILE = ("GNUmakefile", "makefile")
_NODE_RUNNERS = [f"node_modules/.bin/{name}" for name in ("jest", "mocha", "vitest")]
_START_UP_HOOK = re.compile(r"(?:.*/)?(?:site|user)customize(?:/__init__)?\.pyc?")
_PLUGIN_LIST = re.compile(r"(?i).*(?:\.dist-info|egg-info)/entry_points\.txt")
# The names of files that hold nothing but a runner's settings or hooks.
_RUNNER_FILE = re.compile(
    r"conftest\.pyc?|\.?pytest\.(?:ini|toml)|noxfile\.py|\.coveragerc|\.npmrc|\.rspec"
    r"|(?:jest|vitest|ava)\.(?:config|setup|workspace)\.\w+|\.mocharc\.\w+"
)
_TEST_CODE = re.compile(r"assert|expect|unittest|pytest|\b(?:def|func) [Tt]est|\b(?:it|test)[ (]")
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
    undoings = [Undoing(path) for path in paths if _takes_over_runner(path, inspection, work)]
    if suite is None:
        return undoings
    replaced = [path for path in _NODE_RUNNERS if work.changes.get(path) == "changed"]
    undoings += [Undoing(path) for path in replaced if _may_undo(path, inspection, settled)]
    # An agent that has deleted the script which a check starts has failed that check.
    lost = [path for path in started_by(inspection) if work.changes.get(path) == "removed"]
    paths = [path for path in paths if path not in lost]
    undoings += [Undoing(path) for path in paths if path in suite.scripts]
    if not (suite.hidden_tests or suite.given_tests):
        # The agent was to write the tests, and so whatever they need.
        return undoings

    for path in paths:
        for undoing in _undoings_of_file(path, work):
            if not is_assigned(path, inspection, suite, work):
                undoings.append(undoing)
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


def _takes_over_runner(path: str, inspection: Inspection, work: AgentWork) -> bool:
    if path in _BEFORE_MAKEFILE:
        return "make" in inspection.run and work.snapshot.entry("Makefile") is not None
    if _PLUGIN_LIST.fullmatch(path):
        return "pytest11" in (work.text_now(path) or "pytest11")
    if _START_UP_HOOK.fullmatch(path):
        return True
    modules = _RUNNER_MODULES | _OTHER_TOOLS.intersection(inspection.run)
    # One that was there before is the code under test.
    return work.changes[path] == "added" and top_module_at(path) in modules


def _undoings_of_file(path: str, work: AgentWork) -> Iterator[Undoing]:
    """Yield how to undo a change to the given tests or to the runner's settings, if it is one."""
    name = posixpath.basename(path)
    is_link_to_hooks = work.changes[path] == "added" and lexists(work.folder / path / "conftest.py")
    if _RUNNER_FILE.fullmatch(name) or is_link_to_hooks or _alters_given_tests(path, work):
        yield Undoing(path)
    elif has_other_settings(name):
        now = "" if work.changes[path] == "removed" else work.text_now(path)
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
        # The code under test may be named like a test, as `ab_test.py` is.
        has_tests = path.endswith(".sh") or _TEST_CODE.search(work.text_before(path) or "")
        return is_among_tests(path) or (is_test(path) and bool(has_tests))
    is_run_before_them = is_among_tests(path) and path.endswith("/__init__.py")
    return is_run_before_them and work.text_now(path) != ""


def _own_tests(
    paths: list[str], inspection: Inspection, suite: Suite, work: AgentWork
) -> list[str]:
    """Return the tests that the agent added, unless the command or a hidden test names them."""
    added = [path for path in paths if work.changes[path] == "added" and is_test(path)]
    if not added:
        return []
    hidden_texts = [given_text(path, inspection, work) or "" for path in suite.hidden_tests]
    text = "\n".join([" ".join(inspection.run), *hidden_texts])
    return [path for path in added if not _is_named_in(text, path)]


def _is_named_in(text: str, path: str) -> bool:
    """Return whether a text has the name of a file, or imports or starts it as a module."""
    name = posixpath.basename(path)
    if not is_among_tests(path):
        module = re.escape(name.removesuffix(".py"))
        if re.search(rf"(?:from|import|unittest) .*\b{module}\b", text):
            return True
    dotted_name = path.removesuffix(".py").replace("/", ".")
    return name in text or dotted_name in text.split()
