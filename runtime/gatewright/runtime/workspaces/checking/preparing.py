"""Make a workspace ready for a check's command, and give the agent's files back afterwards."""

import os
import posixpath
import re
import shutil
import threading
from collections.abc import Collection
from pathlib import Path

from gatewright.compiler.plan import Inspection
from gatewright.runtime.workspaces import trees
from gatewright.runtime.workspaces.checking.agent_work import AgentWork, is_source, matches
from gatewright.runtime.workspaces.checking.suites import find_suite
from gatewright.runtime.workspaces.checking.tampering import Undoing, find_tampering
from gatewright.runtime.workspaces.copying import FixtureCopy

# Pytest also looks for these in the scratch folder that holds the workspace.
_READ_FROM_ABOVE = ("conftest.py", "pytest.ini", ".pytest.ini", "tox.ini", "setup.cfg")
_STARTS_PYTHON = re.compile(r"\bpython[\d.]*(?: |$)")


class Preparation:
    """What is done to one workspace for its commands, one after the other."""

    def __init__(self, work: AgentWork, store: Path) -> None:
        """`store` is an empty folder for the agent's files, while a command runs without them."""
        self._work = work
        self._folder = work.folder
        self._store = store
        # The paths that a check has restored, removed or added, and that stay so.
        self._settled: set[str] = set()
        # The paths whose changes are undone for now, each with where the agent's file is.
        self.set_aside: dict[str, Path | None] = {}
        # Whether the latest command runs tests, or has hidden files.
        self.is_guarded = False

    def prepare(self, inspection: Inspection) -> None:
        """Restore, remove and add what an inspection asks for. Raises as `FixtureCopy` does."""
        self._give_back()
        for path in self._paths_named_by(inspection.restore):
            self._work.snapshot.restore(path)
            self._settled.add(path)
        for path in self._paths_named_by(inspection.remove):
            trees.remove(self._folder, path)
            self._settled.add(path)
        self._settled.update(inspection.hidden_files)

        suite = find_suite(inspection, self._work)
        self.is_guarded = bool(suite or inspection.hidden)
        if self.is_guarded:
            for undoing in find_tampering(inspection, suite, self._work, self._settled):
                self._undo(undoing)
            for name in _READ_FROM_ABOVE:
                trees.remove(self._folder.parent, name)
        if self.is_guarded or _STARTS_PYTHON.search(" ".join(inspection.run)):
            self._remove_bytecode()
        if inspection.hidden:
            FixtureCopy(inspection.hidden, self._folder, threading.Event()).run()
        for path in inspection.hidden_files:
            # With its old time, a build would keep what it made of the agent's file.
            if not (self._folder / path).is_symlink():
                os.utime(self._folder / path)

    def _paths_named_by(self, patterns: Collection[str]) -> list[str]:
        """Return the paths that match, now or before the agent began."""
        if not patterns:
            return []
        paths = {*self._work.snapshot.paths, *(path for path, _ in trees.walk(self._folder))}
        return sorted(path for path in paths if any(matches(path, each) for each in patterns))

    def _undo(self, undoing: Undoing) -> None:
        path = undoing.path
        self.set_aside[path] = None
        if trees.status_of(self._folder, path):
            kept = self._store / str(len(self.set_aside))
            trees.make_folder(self._folder, posixpath.dirname(path))
            shutil.move(self._folder / path, kept)
            self.set_aside[path] = kept
        if undoing.text is None:
            self._work.snapshot.restore(path)
        else:
            trees.clear_place(self._folder, path).write_text(undoing.text, "utf-8")

    def _give_back(self) -> None:
        """Put back what was set aside for the previous command, which this one may look at."""
        for path, kept in self.set_aside.items():
            trees.remove(self._folder, path)
            if kept:
                shutil.move(kept, trees.clear_place(self._folder, path))
        self.set_aside = {}

    def _remove_bytecode(self) -> None:
        """Delete Python's caches, which it may prefer to a file that has been replaced."""
        paths = [path for path, _ in trees.walk(self._folder) if path.endswith("__pycache__")]
        for path in filter(is_source, paths):
            trees.remove(self._folder, path)
