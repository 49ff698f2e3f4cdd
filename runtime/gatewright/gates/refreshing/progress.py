"""Which gates an unfinished `--add-trials` has served, so that `--resume` pays for none twice."""

from collections.abc import Iterable
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.files import write_atomically
from gatewright.gates.refreshing.scratch import scratch_file
from gatewright.spec.fingerprint import fingerprint


def note_added(plan: Plan, gate: Gate, trials: int) -> None:
    """Note that the gate's baseline, as it is now, has just had this many trials added."""
    write_atomically(_note_file(plan, gate), _note(gate, trials))


def was_added(plan: Plan, gate: Gate, trials: int) -> bool:
    """Return whether a command that did not finish added this many trials to the baseline."""
    file = _note_file(plan, gate)
    if not (file.is_file() and gate.baseline_file.is_file()):
        return False
    return file.read_bytes() == _note(gate, trials)


def forget_added(plan: Plan, gates: Iterable[Gate]) -> None:
    """Remove the notes on these gates, once the command has served them all."""
    for gate in gates:
        _note_file(plan, gate).unlink(missing_ok=True)


def _note_file(plan: Plan, gate: Gate) -> Path:
    return scratch_file(plan, gate, ".added")


def _note(gate: Gate, trials: int) -> bytes:
    baseline = gate.baseline_file.read_text(encoding="utf-8", errors="replace")
    return fingerprint([trials, baseline]).encode()
