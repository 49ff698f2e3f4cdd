"""Tell a test runner whose tests passed from one that the code under test ended with status 0."""

import json
import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.repository.paths import real_path
from gatewright.runtime import hooks
from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.sandbox.programs import Finished
from gatewright.runtime.workspaces.checking.agent_work import AgentWork, source_text
from gatewright.runtime.workspaces.checking.suites import is_test

_PLUGIN = "gatewright_witness"
_NOTES = "notes.jsonl"
_UNITTEST_PASSED = re.compile(r"(?m)^Ran (\d+) tests? in .*\s+OK(?: \(.*skipped=(\d+))?")
_JEST_ENDED = re.compile(r"process\.exit called with")
_ENDED_EARLY = "before its tests had ended"
_NONE_PASSED = "though no test passed"


class Witness:
    """What notes the outcome of one command's tests, apart from its exit status."""

    def __init__(self, folder: Path) -> None:
        """Install pytest's plugin in an empty folder."""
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

    def doubt(self, command: Sequence[str], finished: Finished, work: AgentWork) -> str | None:
        """Return why a status of 0 is no pass, in words that follow "exited with status 0"."""
        if _starts(command, "unittest"):
            return _doubt_of_unittest(finished.log)
        if _JEST_ENDED.search(finished.log):
            return _ENDED_EARLY
        notes = self._read_notes()
        if notes["interrupted"] or len(notes["started"]) > len(notes["finished"]):
            return _ENDED_EARLY
        skipping = _agents_code_among(notes["skipped in"], work)
        if skipping:
            return f"though `{skipping}` skipped a test"
        if notes["finished"] and set(notes["finished"]) == {"idle"}:
            return _NONE_PASSED
        # A script may expect tests to fail, or keep the plugin out.
        if not _starts(command, "pytest"):
            return None
        if "failed" in notes["finished"]:
            return "though its tests failed"
        return _ENDED_EARLY if not notes["started"] and _shadows_python(work) else None

    def _read_notes(self) -> dict[str, list[str]]:
        notes = defaultdict(list)
        for line in (source_text(self._folder / _NOTES) or "").splitlines():
            with suppress(ValueError, TypeError):
                kind, value = json.loads(line)
                notes[str(kind)].append(str(value))
        return notes


def _starts(command: Sequence[str], runner: str) -> bool:
    """Return whether the runner's exit status is the command's own."""
    if Path(command[0]).name == runner:
        return True
    pairs = zip(command, command[1:], strict=False)
    return any(first in ("-m", "run") and second == runner for first, second in pairs)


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


def _shadows_python(work: AgentWork) -> bool:
    """Return whether the agent wrote a module that Python would import for one of its own."""
    names = (re.split(r"[./]", path)[0] for path in work.changes if path.endswith((".py", ".pyc")))
    return not sys.stdlib_module_names.isdisjoint(names)
