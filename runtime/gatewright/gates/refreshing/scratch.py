"""Where the updates of a gate's baseline keep their lock and their note of progress."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan
from gatewright.spec.fingerprint import fingerprint


def scratch_file(plan: Plan, gate: Gate, suffix: str) -> Path:
    """Return the gate's file with this suffix. A read-only project has it in a temporary folder."""
    with suppress(OSError):
        folder = plan.scratch("locks")
        folder.mkdir(exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder / f"{gate.id}{suffix}"
    digest = fingerprint(gate.baseline_file.as_uri())
    return Path(tempfile.gettempdir(), f"gatewright-{digest}{suffix}")
