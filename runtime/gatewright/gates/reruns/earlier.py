"""Find the earlier attempts at a check, and read their evidence."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from pydantic import TypeAdapter

from gatewright.gates.bars import Bar
from gatewright.gates.evaluation.doubts import has_stopped_calling_a_model
from gatewright.gates.reruns.attempts import (
    ATTEMPT_FILE,
    KINDS_FILE,
    PAIR_KINDS,
    Attempt,
    carried_partners,
    evidence_digest,
    own_partner_files,
    read_attempt,
)
from gatewright.gates.reruns.bad_days import ScoredPair, is_bad_day
from gatewright.gates.reruns.partners import Partners
from gatewright.gates.reruns.sameness import SameFiles
from gatewright.gates.rules.supply import Kind
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.used_files import UsedFiles
from gatewright.runtime.records.repeated_texts import PackedTrials
from gatewright.runtime.records.runs import RUN_FILE, TRIALS_FILE, Run, read_run_outline
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.records.trial import Trial
from gatewright.spec.diagnostics import BadInput

# What reading a damaged run may raise.
_DAMAGE = (BadInput, OSError, ValueError, LookupError)


@dataclass
class EarlierAttempt:
    """An attempt at today's check that did not pass."""

    folder: Path
    attempt: Attempt
    # It may lack the results of its cases.
    run: Run
    used_files: UsedFiles
    partners: Partners
    # False if its own trials say nothing of the agent, as when that had no key.
    is_measurement: bool = True
    # Nor do they if the old agent did as badly beside it.
    is_of_a_bad_day: bool = False

    def trials(self) -> Iterator[Trial]:
        """Yield the new agent's trials, up to any edit during the run.

        The replays of an incremental check are left out, since each attempt makes them anew.
        """
        trials = islice(_whole_trials(self.folder / TRIALS_FILE), self.used_files.sound_trials)
        return (trial for trial in trials if not (trial.replay and trial.replay.is_surveyed))

    def counts(self, trial: Trial) -> bool:
        """Return whether one of its trials is evidence."""
        is_telling = self.is_measurement and not self.is_of_a_bad_day
        if is_telling or not self.attempt.is_own(trial.case, trial.number):
            return is_evidence(trial)
        return _is_sighting(trial)

    def own_pairs(self) -> Iterator[ScoredPair]:
        """Yield the measured pairs that the attempt ran itself."""
        if not self.partners:
            return
        for new in self.trials():
            partner = self.partners.of(new)
            if partner is None or not self.attempt.is_own(new.case, new.number):
                continue
            if partner.score is not None and new.score is not None:
                yield ScoredPair(new.case, partner.score, new.score)


@dataclass
class EarlierAttempts:
    """The attempts that a check continues, the latest first, and those that it cannot read."""

    declared: DeclaredFiles
    bars: Sequence[Bar]
    sound: list[EarlierAttempt] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)

    def find(self, runs_dirs: Iterable[Path], wanted: Run, check: str) -> None:
        """Look in these folders for attempts at the check of which `wanted` is the new run."""
        pattern = f"*-{wanted.target}-{wanted.eval}-*/{ATTEMPT_FILE}"
        files = [file for runs_dir in runs_dirs for file in runs_dir.glob(pattern)]
        folders = {file.parent.name: file.parent for file in files}
        attempts = {folder: read_attempt(folder) for folder in folders.values()}
        replaced: set[str] = set()
        for folder, attempt in attempts.items():
            if attempt and attempt.has_passed:
                replaced.update([folder.name, *attempt.replaces])

        same_files = SameFiles(self.declared)
        # Within one second, the ids of runs are in no order. A later attempt replaces more.
        for folder, attempt in sorted(attempts.items(), key=_recency, reverse=True):
            if folder.name in replaced or (attempt and attempt.check != check):
                continue
            try:
                earlier = self._read(folder, attempt, wanted, same_files)
            except _DAMAGE:
                self.damaged.append(folder.name)
                continue
            if earlier:
                self.sound.append(earlier)
                replaced.update(earlier.attempt.replaces)
        self.damaged = [run_id for run_id in self.damaged if run_id not in replaced]
        self.sound.sort(key=lambda earlier: earlier.run.started, reverse=True)

    def _read(
        self, folder: Path, attempt: Attempt | None, wanted: Run, same_files: SameFiles
    ) -> EarlierAttempt | None:
        """Return an attempt, or None if it was of another agent. Raise if it is damaged."""
        run = read_run_outline(folder / RUN_FILE)
        if run.purpose != wanted.purpose:
            return None
        used_files = same_files.used_by(folder)
        if attempt is None or used_files is None:
            raise ValueError("a part of the run is missing")
        if not same_files.hold_for(run, used_files):
            return None
        if attempt.digest and attempt.digest != evidence_digest(folder):
            raise ValueError("the run has been altered")
        earlier = EarlierAttempt(folder, attempt, run, used_files, _read_partners(folder))
        earlier.is_measurement = self._has_measured(earlier)
        earlier.is_of_a_bad_day = is_bad_day(list(earlier.own_pairs()), self.bars[0])
        return earlier

    def _has_measured(self, earlier: EarlierAttempt) -> bool:
        tally = Tally(dict(self.declared.eval.by_id))
        for trial in earlier.trials():
            if trial.fingerprint and trial.fingerprint != tally.cases[trial.case].fingerprint:
                raise ValueError("a trial is of another case")
            if earlier.attempt.is_own(trial.case, trial.number):
                tally.add(trial)
        own = earlier.run.model_copy(update={"cases": tally.results()})
        # The gate's own baseline shows whether the agent calls a model.
        baseline = self.bars[-1].baseline
        if baseline and has_stopped_calling_a_model(baseline, own, tally.behaviour()):
            return False
        return any(case.answered for case in own.cases.values())


def is_evidence(trial: Trial) -> bool:
    """Return whether a trial was measured, or did something forbidden whatever became of it."""
    return trial.score is not None or _is_sighting(trial)


def _is_sighting(trial: Trial) -> bool:
    return any((trial.sightings or {}).values())


def _recency(stored: tuple[Path, Attempt | None]) -> tuple[int, str]:
    folder, attempt = stored
    return len(attempt.replaces) if attempt else 0, folder.name


def _read_partners(folder: Path) -> Partners:
    partners = Partners()
    for kind in PAIR_KINDS:
        for trial in carried_partners(folder, kind):
            partners.add(kind, trial)

    kinds = _read_kinds(folder)
    for file in own_partner_files(folder):
        for trial in _whole_trials(file):
            begun = (kind for first, kind in reversed(kinds[trial.case]) if first <= trial.number)
            kind = next(begun, "alone")
            if kind != "alone" and trial.score is not None:
                partners.add(kind, Tally.abridge(trial))
    return partners


def _read_kinds(folder: Path) -> dict[str, list[tuple[int, Kind]]]:
    """Return for each case the numbers at which its trials began to be of some kind."""
    kinds: dict[str, list[tuple[int, Kind]]] = defaultdict(list)
    file = folder / KINDS_FILE
    codec = TypeAdapter(tuple[Kind, dict[str, int]])
    for line in _whole_lines(file) if file.is_file() else ():
        kind, first_numbers = codec.validate_json(line)
        for case_id, number in first_numbers.items():
            kinds[case_id].append((number, kind))
    return kinds


def _whole_trials(file: Path) -> Iterator[Trial]:
    for trial in map(PackedTrials(file).read, _whole_lines(file)):
        # Several mappings keep the id, which is then in memory once.
        trial.case = sys.intern(trial.case)
        yield trial


def _whole_lines(file: Path) -> Iterator[bytes]:
    """Yield the lines of a file, without a last one that a kill has torn."""
    with file.open("rb") as lines:
        yield from (line for line in lines if line.endswith(b"\n"))
