"""A plugin of pytest that notes how a session went, for a `command` check.

The code under test runs in pytest's process, and can end that with status 0 or skip a test.
Each note is a line of JSON in the file that GATEWRIGHT_WITNESS names: a kind and a value.
"""

from __future__ import annotations

import json
import os
import traceback
from typing import Any

# With the variable gone, a pytest that this one starts takes no notes.
_NOTES = os.environ.pop("GATEWRIGHT_WITNESS", None)
_SKIPS = ("Skipped", "XFailed", "SkipTest")
_outcomes: set[str] = set()
_skipping_files: set[str] = set()


def pytest_sessionstart() -> None:
    """Note that there are tests to wait for."""
    _note("started")


def pytest_runtest_makereport(call: Any) -> None:
    """Note the files whose code led to a skip."""
    if call.excinfo is not None and call.excinfo.typename in _SKIPS:
        for frame in traceback.extract_tb(call.excinfo.tb):
            if frame.filename not in _skipping_files:
                _skipping_files.add(frame.filename)
                _note("skipped in", frame.filename)


def pytest_collectreport(report: Any) -> None:
    """Note the file whose code skipped a whole module."""
    if report.skipped and isinstance(report.longrepr, tuple):
        _note("skipped in", str(report.longrepr[0]))


def pytest_runtest_logreport(report: Any) -> None:
    """Keep the outcome of a test. One that fails as it is marked to has passed."""
    if report.when == "call":
        _outcomes.add("passed" if hasattr(report, "wasxfail") else report.outcome)


def pytest_keyboard_interrupt() -> None:
    """Note that the session was ended early, as `pytest.exit` does."""
    _note("interrupted")


def pytest_sessionfinish(session: Any, exitstatus: int) -> None:
    """Note how the session ended."""
    only_lists = not {"--co", "--collect-only"}.isdisjoint(session.config.invocation_params.args)
    if exitstatus:
        _note("finished", "failed")
    else:
        _note("finished", "passed" if only_lists or "passed" in _outcomes else "idle")


def _note(kind: str, value: str = "") -> None:
    if _NOTES:
        with open(_NOTES, "a", encoding="utf-8") as notes:
            notes.write(json.dumps([kind, value]) + "\n")
