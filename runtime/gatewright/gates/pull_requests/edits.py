"""The edits of a pull request that a reviewer should know of, though they fail no rule."""

from collections.abc import Mapping

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.submodules import FileChange
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.baselines.recording_folders import folder_to_replay
from gatewright.gates.comparing.comparison import Drift
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.runtime.gateway.recording.pieces import PIECES_FOLDER
from gatewright.runtime.records.locks import PROGRAM_SURFACES, lock_fingerprints, read_locks
from gatewright.runtime.records.surfaces import read_surfaces

_PROSE_KINDS = ("prompt", "skill", "model", "instructions", "subagent", "command", "rule", "style")
_PROSE_SUFFIXES = (".md", ".mdx", ".txt", ".prompt", ".j2", ".jinja", ".jinja2")


def owed_surfaces(plan: Plan, gate: Gate, baseline: Baseline | None, base: BaseCommit) -> list[str]:
    """Return the prose surfaces and models that the change edits, and no live baseline has seen."""
    measured: dict[str, str] = {}
    if baseline and baseline.source == "live":
        measured = _prose(baseline.surfaces)
    current = _read_prose(plan, gate)
    owed = _differing_names(measured, current)
    if not owed:
        return []
    base_gate = base.gate(gate.id)
    if base.plan and base_gate:
        # What the base commit had already is not this change's debt.
        owed &= _differing_names(_read_prose(base.plan, base_gate), current)
    return sorted(owed)


def changed_locks(plan: Plan, gate: Gate, base_bar: Bar | None) -> Drift | None:
    """Return how the target's locks differ from the base commit's, if they do."""
    if base_bar is None or base_bar.base_locks is None:
        return None
    locks = read_surfaces(gate.target, plan.root, plan.repository).locks
    # A program that no lock holds is the machine's, and so no part of the change.
    locks = {name: lock for name, lock in locks.items() if name not in PROGRAM_SURFACES}
    return Drift.of_locks(base_bar.base_locks, locks)


def owed_locks(plan: Plan, gate: Gate, baseline: Baseline | None, changed: Drift) -> list[str]:
    """Return those of the changed locks that no live baseline has seen."""
    if baseline is None or baseline.source != "live" or baseline.known_locks is None:
        return changed.names
    current = lock_fingerprints(read_locks(gate.target.installs, plan.root, plan.repository))
    unseen = _differing_names(lock_fingerprints(baseline.locks), current)
    return sorted(unseen.intersection(changed.names))


def changed_recordings(plan: Plan, gate: Gate, base: BaseCommit) -> Drift | None:
    """Return the gate's recordings that the change adds, removes or edits, if there are any."""
    folder = plan.name(folder_to_replay(gate)) + "/"
    names: dict[FileChange, list[str]] = {"added": [], "removed": [], "edited": []}
    for path, change in base.changes.items():
        if path.startswith(folder):
            names[change].append(path.removeprefix(folder))
    if any(not _is_piece(name) for each in names.values() for name in each):
        # Pieces come and go with the recordings that name them.
        names["added"] = [name for name in names["added"] if not _is_piece(name)]
        names["removed"] = [name for name in names["removed"] if not _is_piece(name)]
    drift = Drift(
        added=sorted(names["added"]),
        removed=sorted(names["removed"]),
        edited=sorted(names["edited"]),
    )
    return drift or None


def _is_piece(name: str) -> bool:
    return PIECES_FOLDER in name.split("/")


def _differing_names(before: Mapping[str, str], after: Mapping[str, str]) -> set[str]:
    return {name for name in {*before, *after} if before.get(name) != after.get(name)}


def _read_prose(plan: Plan, gate: Gate) -> dict[str, str]:
    return _prose(read_surfaces(gate.target, plan.root, plan.repository).fingerprints)


def _prose(surfaces: Mapping[str, str]) -> dict[str, str]:
    """Return the surfaces whose effect only a live model shows."""
    return {name: fingerprint for name, fingerprint in surfaces.items() if _is_prose(name)}


def _is_prose(surface: str) -> bool:
    kind = surface.partition(":")[0]
    if kind == "file":
        return surface.lower().endswith(_PROSE_SUFFIXES)
    return kind in _PROSE_KINDS
