"""Whether a re-run shows that something outside the check has been mended."""

from collections.abc import Mapping, Sequence

from gatewright.gates.running.ledger import Entry
from gatewright.gates.stats.exact import case_p_value
from gatewright.spec.gate import GateManifest

# Earlier trials count as a collapse if at most this share of them passed.
_SHARE_IN_A_COLLAPSE = 0.1
# Luck makes new trials look so much better with at most this chance.
_CHANCE_OF_LUCK = 0.001
# A re-run stops going on after so many trials for a drop of 1, and a hundred times as many for 0.1.
_MOST_TRIALS = 10


def is_recovering(
    entries: Mapping[str, Sequence[Entry]], carried: Mapping[str, int], rules: GateManifest
) -> bool:
    """Return whether the suite or a case had all but stopped passing, and plainly passes now.

    The first `carried` entries of each case are those of earlier attempts. A recovery that many
    trials have not brought to a pass no longer counts.
    """
    all_earlier: list[bool] = []
    all_own: list[bool] = []
    has_case_recovered = False
    for case_id, row in entries.items():
        earlier = _passes(row[: carried.get(case_id, 0)])
        own = _passes(row[carried.get(case_id, 0) :])
        all_earlier += earlier
        all_own += own
        if len(all_own) > _MOST_TRIALS / rules.drop_to_catch**2:
            return False
        has_case_recovered = has_case_recovered or _is_recovery(earlier, own)
    return has_case_recovered or _is_recovery(all_earlier, all_own)


def _passes(entries: Sequence[Entry]) -> list[bool]:
    return [entry.new.status == "passed" for entry in entries if entry.new.score is not None]


def _is_recovery(earlier: list[bool], own: list[bool]) -> bool:
    if not (earlier and own) or sum(earlier) > _SHARE_IN_A_COLLAPSE * len(earlier):
        return False
    return case_p_value(sum(own), len(own), sum(earlier), len(earlier)) <= _CHANCE_OF_LUCK
