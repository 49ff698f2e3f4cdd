"""Putting what a blame has found into one sentence."""

from collections.abc import Sequence
from itertools import combinations

from gatewright.features.diagnosis.blame_record import Reversal
from gatewright.gates.comparing.comparison import Drift
from gatewright.runtime.records.locks import LOCK_PREFIX
from gatewright.spec.diagnostics import listed

_MOST_FILES_NAMED = 3


def describe_fault(guilty: Sequence[Reversal], drift: Drift) -> str:
    """Say which edits are at fault, and whether they act alone."""
    names = ", ".join(map(_name, guilty))
    surfaces = [reversal.surface for reversal in guilty]
    moved = [change for change in drift.packages if LOCK_PREFIX + change.lock in surfaces]
    of_locks = Drift(added=[], removed=[], edited=[], packages=moved)
    bumps = f" ({of_locks.describe_packages()})" if moved else ""
    if len(guilty) == 1:
        return f"{names} is at fault: reverting it mends cases{bumps}"
    if all(len(reversal.together) == len(guilty) - 1 for reversal in guilty):
        return f"{names} are at fault together: only reverting them all mends cases{bumps}"
    if any(reversal.together for reversal in guilty):
        return f"{names} are at fault, and some of them only together{bumps}"
    if all(_act_together(*pair) for pair in combinations(guilty, 2)):
        how = "any one mends the same cases"
        if any(reversal.is_partial for reversal in guilty):
            how = "one alone mends the cases only in part"
        return f"{names} are at fault together: reverting {how}{bumps}"
    return f"{names} are at fault: reverting each mends cases{bumps}"


def _name(reversal: Reversal) -> str:
    """Return a surface's name, with its files unless that name gives them."""
    files = [file for file in reversal.files if not reversal.surface.endswith(f":{file}")]
    if not files:
        return f"`{reversal.surface}`"
    return f"`{reversal.surface}` (in {listed(files, _MOST_FILES_NAMED)})"


def _act_together(one: Reversal, other: Reversal) -> bool:
    """Return whether two edits mend the same cases, and are not one file under two names."""
    is_one_file = one.files == other.files and any(
        each.surface.startswith("code:") for each in (one, other)
    )
    return one.mended_cases == other.mended_cases and not is_one_file
