"""The old agents' side of a stored check, handed out again as if it were being run."""

from collections.abc import Mapping
from pathlib import Path

from gatewright.gates.baselines.references import Origin
from gatewright.gates.confirming.pairing import Pairing
from gatewright.gates.rules.supply import NotRunnable
from gatewright.gates.stored.stored_trials import StoredTrials
from gatewright.runtime.records.runs import RUN_FILE, partner_folder, read_run
from gatewright.runtime.records.stored_cases import Cases
from gatewright.runtime.records.tally import Tally


class StoredOldAgents:
    """The `OldAgents` of a stored run, which lies in `folder` and is drawn from `new`."""

    def __init__(self, folder: Path, new: StoredTrials, cases: Cases, pairing: Pairing) -> None:
        self._new = new
        self._refusal = pairing.refusal
        self._sound_batches = 0
        self._old: dict[Origin, StoredTrials] = {}
        for stored in pairing.runs:
            old_folder = partner_folder(folder, stored.run)
            if (old_folder / RUN_FILE).is_file():
                run = read_run(old_folder / RUN_FILE)
                self._old[stored.origin] = StoredTrials(old_folder, run, cases)

    def measure_pairs(self, origin: Origin, pairs: Mapping[str, int]) -> Tally:
        """Take these pairs, and return the old agent's trials so far. Raise NotRunnable."""
        old = self._old.get(origin)
        has_run = old is not None and old.has_trials_left
        if old and has_run:
            self._new.measure(pairs)
            old.measure(pairs)
        if self._refusal and self._sound_batches == self._refusal.sound_batches:
            raise NotRunnable(self._refusal.reason)
        if not (old and has_run):
            raise NotRunnable("the stored run lacks its trials")
        self._sound_batches += 1
        return old.tally
