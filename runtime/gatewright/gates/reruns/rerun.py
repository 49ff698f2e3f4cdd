"""Carry the trials of earlier attempts into a gate's run, and leave that run for the next."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from gatewright.compiler.repository.files import write_atomically
from gatewright.gates.bars import Bar
from gatewright.gates.reruns.attempts import (
    Attempt,
    carried_partners_file,
    evidence_digest,
    note_kind,
)
from gatewright.gates.reruns.earlier import EarlierAttempt, EarlierAttempts, is_evidence
from gatewright.gates.reruns.partners import Partners, SpilledLines
from gatewright.gates.reruns.sameness import check_fingerprint
from gatewright.gates.rules.supply import Kind
from gatewright.gates.verdict import Carried, Finding, finding
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.trial import Trial, read_trial, trial_json
from gatewright.runtime.running.session import RunSession
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.diagnostics import counted, listed

_RULE = "rerun"


def has_fresh_trials(run: Run) -> bool:
    """Return whether a run's trials are new ones. A recording holds the same ones each time."""
    return run.mode != "replay" and not run.recorded


class Rerun:
    """One attempt at a check, which may be the first. Call `begin`, run trials, and `finish`."""

    def __init__(
        self, session: RunSession, bars: Sequence[Bar], settings: RunSettings, *, is_scheduled: bool
    ) -> None:
        """Look for earlier attempts. The session has had no trial, and need not be open yet."""
        # The session itself is not kept, since its memory is needed before `finish`.
        self._run = session.run
        self._folder = session.folder
        self._settings = settings
        self._check = check_fingerprint(session.run, session.declared, bars[0], is_scheduled)
        self._earlier = EarlierAttempts(session.declared, bars)
        runs_dirs = filter(None, [settings.earlier_runs, session.folder.parent])
        self._earlier.find(runs_dirs, session.run, self._check)
        # The evidence that was carried over, if there was any.
        self.carried: Carried | None = None

    def begin(self, session: RunSession) -> None:
        """Put the evidence into the run, ahead of its own trials."""
        evidence = _Evidence()
        evidence.reserve_numbers({id: session.next_number(id) for id in session.tally.cases})
        resumed = self._resumed()
        continued = [resumed] if resumed else self._earlier.sound
        for earlier in continued:
            trials = evidence.take(earlier, with_own_trials=resumed is None)
            session.carry(trials, earlier.used_files)
        if evidence.trials:
            if self._settings.merge:
                session.carry(evidence.take_shards(session.take_stored()))
            if self._settings.seed is None and not session.run.draws_on:
                # One seed then stands for all the attempts, and `--seed` repeats them elsewhere.
                session.use_seed(continued[0].run.seed)
            session.number_from(evidence.next_numbers)
            evidence.store_partners(session.folder)
        self.carried = evidence.carried
        for earlier in self._earlier.sound:
            # The run's folder has those that count.
            earlier.partners = Partners()

        self._run = session.run
        numbers = ((id, session.next_number(id)) for id in session.tally.cases)
        self._first_numbers = {id: number for id, number in numbers if number}
        # A resumed attempt stays, since this one does not have all its trials yet.
        self._attempt(self._replaced_runs(continued, kept=resumed)).write(session.folder)

    def preview(self) -> Carried | None:
        """Return the evidence that `begin` would carry over, and store nothing."""
        evidence = _Evidence()
        for earlier in self._earlier.sound:
            for _ in evidence.take(earlier, with_own_trials=True):
                pass
        return evidence.carried

    def note_kind(self, kind: Kind, counts: Mapping[str, int]) -> None:
        """Store the kind of the trials that follow the first so many of these cases."""
        run = self._run
        numbers = {}
        for case_id, count in counts.items():
            own_trials = count - run.replays_of(case_id) - run.carried.get(case_id, 0)
            numbers[case_id] = self._first_numbers.get(case_id, 0) + own_trials
        note_kind(self._folder, kind, numbers)

    def finish(self, *, has_passed: bool) -> None:
        """Close the attempt, once its run is closed. After a pass, the next check starts anew."""
        folder = self._folder
        resumed = self._resumed()
        continued = [resumed] if resumed and not has_passed else self._earlier.sound
        replaces = self._replaced_runs(continued, kept=None if has_passed else resumed)
        self._attempt(replaces, has_passed, evidence_digest(folder)).write(folder)

    @property
    def notes(self) -> list[Finding]:
        """Return the notes that name the evidence, and any that was lost."""
        messages = []
        if self.carried:
            messages.append(_describe(self.carried))
        bad_days = [earlier.run.id for earlier in self._earlier.sound if earlier.is_of_a_bad_day]
        if bad_days:
            reason = "since the old agent had fallen as far"
            messages.append(f"the new trials of {listed(bad_days)} are not used, {reason}")
        if self._earlier.damaged:
            damaged = listed(self._earlier.damaged)
            messages.append(f"the evidence in {damaged} is damaged, so it is not used")
        earlier_runs = self._settings.earlier_runs
        if earlier_runs and not earlier_runs.is_dir():
            messages.append("the runs of earlier attempts are missing, so they are not used")
        return [finding(_RULE, "pass", message) for message in messages]

    def _resumed(self) -> EarlierAttempt | None:
        """Return the attempt that `--resume` finishes, whose own trials come from the cache."""
        latest = next(iter(self._earlier.sound), None)
        if latest and not self._settings.merge and latest.run.id in self._run.draws_on:
            return latest
        return None

    def _replaced_runs(
        self, attempts: Sequence[EarlierAttempt], kept: EarlierAttempt | None
    ) -> list[str]:
        """Return the ids of these attempts but `kept`, of all they replace, and of damaged runs."""
        ids = set(self._earlier.damaged)
        for earlier in attempts:
            ids.update(earlier.attempt.replaces)
            if earlier is not kept:
                ids.add(earlier.folder.name)
        return sorted(ids)

    def _attempt(
        self, replaces: list[str], has_passed: bool = False, digest: str | None = None
    ) -> Attempt:
        return Attempt(
            format=1,
            check=self._check,
            replaces=replaces,
            first_numbers=self._first_numbers,
            has_passed=has_passed,
            digest=digest,
        )


class _Evidence:
    """The trials that are carried over. Each counts once, and has a number of its own."""

    def __init__(self) -> None:
        # How many of the new agent's trials earlier attempts gave, and which runs gave them.
        self.trials = 0
        self.runs: list[str] = []
        # The old agent's side of each pair, as a line of a file.
        self._partner_lines: dict[Kind, SpilledLines] = defaultdict(SpilledLines)
        # For each case, a number above all that an earlier attempt has used.
        self.next_numbers: Counter[str] = Counter()
        # Those that are taken, by case. Sets would need three times the memory.
        self._seeds: dict[str, tuple[int, ...]] = defaultdict(tuple)
        self._numbers: dict[str, tuple[int, ...]] = defaultdict(tuple)
        self._least_numbers: Counter[str] = Counter()

    def reserve_numbers(self, least_numbers: Mapping[str, int]) -> None:
        """Give no trial a lower number than these, below which a run has its replays."""
        self._least_numbers = +Counter(least_numbers)
        self.next_numbers |= self._least_numbers

    @property
    def carried(self) -> Carried | None:
        """Return how much has been taken and from where, if anything has."""
        if not self.trials:
            return None
        pairs = sum(lines.count for lines in self._partner_lines.values())
        return Carried(trials=self.trials + pairs, pairs=pairs, runs=self.runs)

    def take(self, earlier: EarlierAttempt, *, with_own_trials: bool) -> Iterator[Trial]:
        """Yield those of an attempt's trials that count, and note their partners."""
        self.next_numbers |= Counter(earlier.attempt.first_numbers)
        trials_before = self.trials
        for trial in earlier.trials():
            if earlier.attempt.is_own(trial.case, trial.number) and not with_own_trials:
                continue
            self._note_number(trial)
            partner = earlier.partners.of(trial)
            if earlier.counts(trial) and self._admit(trial):
                self.trials += 1
                # Its calls were counted by the attempt that made them.
                trial.replay = None
                if partner:
                    old = read_trial(partner.json)
                    old.number = trial.number
                    self._partner_lines[partner.kind].append(trial_json(old))
                yield trial
        if self.trials > trials_before:
            self.runs.append(earlier.run.id)

    def take_shards(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        """Yield the measured trials of shards, unless an earlier attempt has merged them."""
        return (trial for trial in trials if is_evidence(trial) and self._admit(trial))

    def store_partners(self, folder: Path) -> None:
        """Write the old agent's side of the pairs into the new run's folder."""
        for kind, lines in self._partner_lines.items():
            write_atomically(carried_partners_file(folder, kind), lines)

    def _admit(self, trial: Trial) -> bool:
        """Return whether the trial is new here, and give it another number if its own is taken.

        Shards count from 0 each time, and attempts that overlap in time use the same numbers.
        """
        if trial.seed in self._seeds[trial.case]:
            return False
        self._seeds[trial.case] += (trial.seed,)
        is_reserved = trial.number < self._least_numbers[trial.case]
        if is_reserved or trial.number in self._numbers[trial.case]:
            trial.number = self.next_numbers[trial.case]
        self._numbers[trial.case] += (trial.number,)
        self._note_number(trial)
        return True

    def _note_number(self, trial: Trial) -> None:
        self.next_numbers[trial.case] = max(self.next_numbers[trial.case], trial.number + 1)


def _describe(carried: Carried) -> str:
    trials = counted(carried.trials, "trial")
    if carried.pairs:
        trials += f" ({counted(carried.pairs, 'pair')} among them)"
    return (
        f"this continues an earlier attempt, since nothing that the gate depends on has changed: "
        f"the evidence of {trials} is carried over from {listed(carried.runs)}"
    )
