"""Tell a test runner whose tests passed from one that the code under test ended with status 0."""

import json
import os
import re
import shutil
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from gatewright.compiler.plan import Inspection
from gatewright.compiler.repository.paths import real_path
from gatewright.compiler.resolving.entry_files import is_script
from gatewright.runtime import hooks
from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.sandbox.programs import Finished
from gatewright.runtime.workspaces.checking.agent_work import AgentWork, source_text, top_module_at
from gatewright.runtime.workspaces.checking.suites import given_text, is_test, started_by

_PLUGIN = "gatewright_witness"
_NOTES = "notes.jsonl"
_UNITTEST_PASSED = re.compile(r"(?m)^Ran (\d+) tests? in .*\s+OK(?: \(.*skipped=(\d+))?")
_JEST_ENDED = re.compile(r"process\.exit called with")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# Such a pipe has the status of its last program, which is always 0.
_PIPED_PYTEST = re.compile(r"\bpytest\b[^;|]*\| *(?:tail|head|tee)\b[^;&|]*$")
# These two are not indented, and so stand under no condition. Each group names modules.
_EXITS_AT_ONCE = re.compile(
    r"(?m)^(?:import \w+; *)*(?:(?:sys\.exit|os\._exit|exit|quit|process\.exit)\(|raise SystemExit)"
)
_IMPORT = re.compile(
    r"(?m)^from ([\w.]+) import|^import ([\w., ]+)$"
    r"""|^\S.*(?:require\(| from )["'][\w./-]*/([\w-]+)(?:\.\w+)?["']"""
)
_ENDED_EARLY = "before its tests had ended"
_NONE_PASSED = "though no test passed"


class Witness:
    """What notes the outcome of one command's tests, apart from its exit status."""

    def __init__(self, inspection: Inspection, work: AgentWork, folder: Path) -> None:
        """Install pytest's plugin in an empty folder."""
        self._inspection = inspection
        self._work = work
        self._folder = folder
        metadata = folder / f"{_PLUGIN}-1.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {_PLUGIN}\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text(f"[pytest11]\n{_PLUGIN} = {_PLUGIN}\n")
        shutil.copy(Path(hooks.__file__).with_name(f"{_PLUGIN}.py"), folder)

    def watching(self, launch: Launch) -> Launch:
        """Return the launch with the variables by which any pytest finds the plugin."""
        path = os.pathsep.join(filter(None, [launch.env.get("PYTHONPATH"), str(self._folder)]))
        env = {**launch.env, "PYTHONPATH": path, "GATEWRIGHT_WITNESS": str(self._folder / _NOTES)}
        return replace(launch, env=env, writable=[*launch.writable, self._folder])

    def doubt(self, finished: Finished) -> str | None:
        """Return why a status of 0 is no pass, in words that follow "exited with status 0"."""
        rewritten = self._rewritten_test()
        if rewritten:
            return f"though `{rewritten}` was rewritten meanwhile"
        notes = self._read_notes()
        if notes["started"]:
            return self._doubt_of_pytest(notes)
        log = without_colours(finished.log)
        if self._starts("unittest"):
            return _doubt_of_unittest(log)
        if _JEST_ENDED.search(log) or (self._starts("pytest") and self._shadows_python()):
            return _ENDED_EARLY
        exiting = self._module_that_exits()
        return f"as soon as it imported `{exiting}`" if exiting else None

    def _rewritten_test(self) -> str | None:
        """Return a hidden test that the agent's code, or a process that it left, has replaced."""
        inspection = self._inspection
        started = started_by(inspection)
        for path in inspection.hidden_files:
            if is_test(path) or path in started:
                original = given_text(path, inspection, self._work)
                # A script may clear up after itself.
                if original and self._work.text_now(path) not in (original, None):
                    return path
        return None

    def _doubt_of_pytest(self, notes: dict[str, list[str]]) -> str | None:
        if notes["interrupted"] or len(notes["started"]) > len(notes["finished"]):
            return _ENDED_EARLY
        skipping = _agents_code_among(notes["skipped in"], self._work)
        if skipping:
            return f"though `{skipping}` skipped a test"
        if set(notes["finished"]) == {"idle"}:
            return _NONE_PASSED
        # A script that starts pytest may expect tests to fail.
        is_piped = _PIPED_PYTEST.search(" ".join(self._inspection.run))
        if "failed" in notes["finished"] and (self._starts("pytest") or is_piped):
            return "though its tests failed"
        return None

    def _starts(self, runner: str) -> bool:
        """Return whether the runner's exit status is the command's own."""
        words = self._inspection.run
        pairs = set(pairwise(words))
        return Path(words[0]).name == runner or ("-m", runner) in pairs or ("run", runner) in pairs

    def _shadows_python(self) -> bool:
        """Return whether the agent wrote a module that Python would import for one of its own."""
        return not sys.stdlib_module_names.isdisjoint(map(top_module_at, self._work.changes))

    def _module_that_exits(self) -> str | None:
        """Return a module of the agent's that a test imports, and that exits as it is loaded."""
        inspection = self._inspection
        work = self._work
        code = [path for path in work.source_changes if is_script(path) and not is_test(path)]
        exiting = [path for path in code if _EXITS_AT_ONCE.search(work.text_now(path) or "")]
        if not exiting:
            return None
        tests = [*inspection.hidden_files, *filter(is_test, work.snapshot.paths)]
        tests += [path for path in started_by(inspection) if path not in work.changes]
        text = "\n".join(given_text(path, inspection, work) or "" for path in tests)
        imported = {name for found in _IMPORT.findall(text) for name in found}
        names = set(re.findall(r"[\w-]+", " ".join(imported)))
        return next((path for path in exiting if _module_name(path) in names), None)

    def _read_notes(self) -> dict[str, list[str]]:
        notes = defaultdict(list)
        for line in (source_text(self._folder / _NOTES) or "").splitlines():
            with suppress(ValueError, TypeError):
                kind, value = json.loads(line)
                notes[str(kind)].append(str(value))
        return notes


def without_colours(log: str) -> str:
    """Return a log without the codes that colour it, which Vitest prints even to a pipe."""
    return _COLOUR.sub("", log)


def _module_name(path: str) -> str:
    return Path(path.removesuffix("/__init__.py")).stem


def _doubt_of_unittest(log: str) -> str | None:
    summary = _UNITTEST_PASSED.search(log)
    if summary is None:
        return "though unittest did not report that its tests passed"
    return _NONE_PASSED if summary[1] == (summary[2] or "0") else None


def _agents_code_among(files: list[str], work: AgentWork) -> str | None:
    """Return one of the files that the agent wrote, and that is no test."""
    folder = real_path(work.folder)
    for file in dict.fromkeys(files):
        path = Path(os.path.relpath(folder / file, folder)).as_posix()
        if path in work.source_changes and not (is_test(path) or path.endswith("conftest.py")):
            return path
    return None
