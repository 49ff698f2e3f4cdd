"""Running the old agent on a few broken cases: on its recordings if it has any, or else live."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.baselines.recording_folders import folder_to_replay
from gatewright.gates.baselines.references import Origin, Reference
from gatewright.gates.confirming.change import created_in_closed_run
from gatewright.gates.confirming.old_agent import OldAgent, old_agent
from gatewright.gates.explaining.earlier_runs import EXPLAINING_FOLDER
from gatewright.gates.explaining.trial_pairs import EarlierRun
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.rules.supply import NotRunnable
from gatewright.runtime.gateway.recording.files import recording_file
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import Spent
from gatewright.runtime.running.arms import open_old_version
from gatewright.runtime.running.session import RunSession
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.budget import Budget
from gatewright.spec.models import Mode

# For all cases together. Each gets one at least, and never more than its baseline has.
_MOST_LIVE_TRIALS = 20
_MOST_REPLAYED_TRIALS = 200
_MOST_LIVE_TRIALS_OF_A_CASE = 5
# The old agent gets twice the time that the check took, within these bounds.
_LEAST_SECONDS = 60
_MOST_SECONDS = 600


@dataclass
class OldTrials:
    """The runs that are made to explain one check, within what it has left of its budget."""

    plan: Plan
    gate: Gate
    base: BaseCommit | None
    # The check's own run, its settings, and all that it has spent.
    checked: Outcome
    settings: RunSettings
    spent_before: Sequence[Spent]
    outcomes: list[Outcome] = field(default_factory=list)
    runs: list[EarlierRun] = field(default_factory=list)
    # Why some case may have got no trial, and why the trials may not all be the old agent's work.
    why_missing: str | None = None
    doubt: str | None = None

    def __post_init__(self) -> None:
        self._started = time.monotonic()
        self._seconds_of_check = (datetime.now(UTC) - self.checked.run.started).total_seconds()

    @property
    def spent(self) -> list[Spent]:
        """Return what each run's agent, judge and simulated user have spent."""
        runs = [outcome.run for outcome in self.outcomes]
        return [spent for run in runs for spent in (run.spent, *run.helpers_spent.values())]

    def run(self, origin: Origin, case_ids: Sequence[str], reference: Reference) -> None:
        """Run one old agent on its cases. Raises NotRunnable, NotBuilt or BadInput."""
        check = self.checked.run
        # An incremental check is there to save live trials, and its recordings have the answers.
        mode = "replay" if check.is_incremental else check.mode
        baseline_trials = {id: reference.results.cases[id].trials for id in case_ids}
        created = created_in_closed_run(self.plan, self.checked.folder)
        with old_agent(self.plan, self.gate, origin, self.base, created, mode) as agent:
            settings = self._settings_for(agent)
            if mode == "live" and settings.recordings:
                replays = {
                    id: trials
                    for id, trials in baseline_trials.items()
                    if recording_file(settings.recordings, id, 0).is_file()
                }
                for id in self._measure(agent, replays, settings, "replay"):
                    del baseline_trials[id]
            self._measure(agent, baseline_trials, settings, mode)

    def _measure(
        self, agent: OldAgent, baseline_trials: Mapping[str, int], settings: RunSettings, mode: Mode
    ) -> list[str]:
        """Make one run, and return the ids of the cases that it measured."""
        if not baseline_trials:
            return []
        trials = self._trials_to_run(baseline_trials, mode)
        seed = 0 if mode == "replay" and self.settings.seed is None else self.checked.run.seed
        settings = replace(settings, mode=mode, seed=seed, budget=self._budget_left(mode))
        cases = [self.checked.cases[id] for id in trials]
        opening = open_old_version(self.plan, self.gate, agent.arm, agent.commit, cases, settings)
        with opening as session:
            session.measure(trials)
            outcome = session.finish()
            self.outcomes.append(outcome)
            doubt = _shared_code(agent, session)
        self.runs.append(EarlierRun("explaining", outcome.folder, agent.commit, bool(doubt)))
        self.doubt = self.doubt or doubt
        self.why_missing = outcome.why_cut_short or next(iter(outcome.unknown_reasons), None)
        return [id for id, case in outcome.run.cases.items() if case.measured]

    def _trials_to_run(self, baseline_trials: Mapping[str, int], mode: Mode) -> dict[str, int]:
        if mode == "replay":
            most = _MOST_REPLAYED_TRIALS // len(baseline_trials)
        else:
            most = min(_MOST_LIVE_TRIALS // len(baseline_trials), _MOST_LIVE_TRIALS_OF_A_CASE)
        return {id: max(min(trials, most), 1) for id, trials in baseline_trials.items()}

    def _settings_for(self, agent: OldAgent) -> RunSettings:
        """Return settings that reuse and record nothing, with the recordings of its own commit."""
        recordings = None
        if agent.arm.copy:
            old_gates = agent.arm.copy.plan.gates
            alike = (gate for gate in old_gates.values() if gate.target.id == agent.arm.target.id)
            old_gate = old_gates.get(self.gate.id) or next(alike, None)
            recordings = folder_to_replay(old_gate) if old_gate else None
        if recordings is None or not recordings.is_dir():
            recordings = folder_to_replay(self.gate)
            if self.base:
                recordings = self.base.folder(recordings)
        return RunSettings(
            purpose=f"before:{self.gate.id}",
            recordings=recordings,
            concurrency=self.settings.concurrency,
            runs_dir=self.checked.folder / EXPLAINING_FOLDER,
        )

    def _budget_left(self, mode: Mode) -> Budget:
        """Return what the next run may spend. Raise NotRunnable if that is nothing."""
        budget = self.settings.budget.over(self.gate.rules.budget).over(self.plan.budget)
        allowed = min(max(2 * self._seconds_of_check, _LEAST_SECONDS), _MOST_SECONDS)
        if budget.seconds:
            allowed = min(allowed, budget.seconds - self._seconds_of_check)
        seconds = _left("time", allowed, [time.monotonic() - self._started])
        if mode != "live":
            return Budget(seconds=seconds)
        spent = [*self.spent_before, *self.spent]
        tokens = None
        cost = None
        if budget.tokens:
            tokens = int(_left("tokens", budget.tokens, [each.tokens for each in spent]))
        if budget.cost:
            cost = _left("cost", budget.cost, [each.cost for each in spent])
        return Budget(tokens=tokens, cost=cost, seconds=seconds)


def _left(name: str, limit: float, amounts: Sequence[float | None]) -> float:
    """Return what is left of a limit. Raise NotRunnable unless something is known to be."""
    left = limit - sum(limit if amount is None else amount for amount in amounts)
    if left <= 0:
        raise NotRunnable(f"the budget for {name} is used up")
    return left


def _shared_code(agent: OldAgent, session: RunSession) -> str | None:
    try:
        agent.require_own_code(session)
    except NotRunnable as error:
        return str(error)
    return None
