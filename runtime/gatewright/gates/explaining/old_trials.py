"""Running the old agent on a few broken cases: on its recordings if it has any, or else live."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.recording_folders import folder_to_replay
from gatewright.gates.baselines.references import Origin, Reference
from gatewright.gates.confirming.change import created_in_closed_run
from gatewright.gates.confirming.old_agent import OldAgent, old_agent
from gatewright.gates.earlier_answer import RunKind
from gatewright.gates.explaining.earlier_runs import EXPLAINING_FOLDER
from gatewright.gates.explaining.trial_pairs import EarlierRun
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.rules.supply import NotRunnable
from gatewright.gates.running.gate_run import GateRun
from gatewright.gates.verdict import GateResult
from gatewright.runtime.gateway.recording.files import recording_file
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import Spent
from gatewright.runtime.running.arms import open_old_version
from gatewright.runtime.running.copies import NotBuilt
from gatewright.runtime.running.session import RunSession
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.budget import Budget
from gatewright.spec.diagnostics import BadInput
from gatewright.spec.models import Mode

# For all cases together. No case gets more than its baseline has.
_MOST_LIVE_TRIALS = 20
_MOST_REPLAYED_TRIALS = 200
_MOST_LIVE_TRIALS_OF_A_CASE = 5
# The old agent gets twice the time that the check took, within these bounds.
_LEAST_SECONDS = 60
_MOST_SECONDS = 600


@dataclass(frozen=True)
class FinishedCheck:
    """A check whose verdict is fixed, and how it was run."""

    plan: Plan
    gate: Gate
    bars: Sequence[Bar]
    base: BaseCommit | None
    gate_run: GateRun
    settings: RunSettings
    # False for the bar that an acceptance has replaced, whose agent the check itself did not run.
    is_held_to_bars: bool = True


class OldTrials:
    """The runs that are made to explain one check, within what it has left of its budget."""

    def __init__(self, check: FinishedCheck, result: GateResult) -> None:
        self._check = check
        self._result = result
        self._checked = check.gate_run.outcome
        self._budget = check.settings.budget.over(check.gate.rules.budget).over(check.plan.budget)
        self._seconds = self._seconds_allowed()
        self._deadline = time.monotonic() + self._seconds
        self._outcomes: list[Outcome] = []
        self._runs: list[EarlierRun] = []
        # Why some case may have got no trial, and why the trials may owe something to the change.
        self.why_missing: str | None = None
        self.doubt: str | None = None

    @property
    def trials(self) -> int:
        """Return how many trials were begun."""
        return sum(outcome.trials_spent for outcome in self._outcomes)

    @property
    def spent(self) -> list[Spent]:
        """Return what each run's agent, judge and simulated user have spent."""
        runs = [outcome.run for outcome in self._outcomes]
        return [spent for run in runs for spent in (run.spent, *run.helpers_spent.values())]

    def run(
        self, origin: Origin, case_ids: Sequence[str], reference: Reference
    ) -> list[EarlierRun]:
        """Run one old agent on its cases as far as it can be, and return the runs that it made."""
        made_before = len(self._runs)
        try:
            self._require_leave()
            self._run_agent(origin, {id: reference.results.cases[id].trials for id in case_ids})
        except (NotRunnable, NotBuilt, BadInput) as error:
            self.why_missing = str(error)
        return self._runs[made_before:]

    def _require_leave(self) -> None:
        """Raise NotRunnable if this check is to run no old agent."""
        check = self._check
        if any(rules.control is False for rules in (check.gate.rules, check.bars[0].rules)):
            raise NotRunnable("the gate says `control: false`")

    def _run_agent(self, origin: Origin, baseline_trials: dict[str, int]) -> None:
        check = self._check
        run = self._checked.run
        # An incremental check may have no key, which its replays do not need.
        least_mode = "replay" if run.is_incremental else run.mode
        created = created_in_closed_run(check.plan, self._checked.folder)
        with old_agent(
            check.plan, check.gate, origin, check.base, created, least_mode, only_explains=True
        ) as agent:
            recordings = self._recordings_of(agent)
            if not run.is_incremental:
                self._require_no_refusal(agent)
            if run.mode == "live":
                recorded = {
                    id: trials
                    for id, trials in baseline_trials.items()
                    if recording_file(recordings, id, 0).is_file()
                }
                for id in self._measure(agent, recorded, recordings, "replay"):
                    del baseline_trials[id]
            if baseline_trials:
                self._require_no_refusal(agent)
                self._measure(agent, baseline_trials, recordings, run.mode)

    def _require_no_refusal(self, agent: OldAgent) -> None:
        """Raise NotRunnable if the check has found already that this agent cannot be run."""
        refusal = self._check.gate_run.refusal
        if refusal and not agent.is_stand_in:
            raise NotRunnable(refusal.reason)

    def _measure(
        self, agent: OldAgent, baseline_trials: Mapping[str, int], recordings: Path, mode: Mode
    ) -> list[str]:
        """Make one run, and return the ids of the cases that it measured."""
        trials = self._trials_to_run(baseline_trials, mode)
        if not trials:
            return []
        check = self._check
        settings = self._settings_for(recordings, mode)
        cases = [self._checked.cases[id] for id in trials]
        opening = open_old_version(check.plan, check.gate, agent.arm, agent.commit, cases, settings)
        with opening as session:
            session.measure(trials)
            outcome = session.finish()
            self._outcomes.append(outcome)
            doubt = _shared_code(agent, session)
            self.why_missing = self._why_unmeasured(outcome, session) or self.why_missing
        kind: RunKind = "stand_in" if agent.is_stand_in else "explaining"
        self._runs.append(EarlierRun(kind, outcome.folder, agent.commit, bool(doubt)))
        self.doubt = self.doubt or doubt
        return [id for id, case in outcome.run.cases.items() if case.measured]

    def _trials_to_run(self, baseline_trials: Mapping[str, int], mode: Mode) -> dict[str, int]:
        trials = {}
        for id, recorded in baseline_trials.items():
            most = _MOST_REPLAYED_TRIALS // len(baseline_trials)
            if mode != "replay":
                share = _MOST_LIVE_TRIALS // len(baseline_trials)
                most = min(share, self._live_trials_left(id))
            if most > 0:
                trials[id] = min(recorded, most)
            else:
                self.why_missing = "`max_trials` leaves it no trial"
        return trials

    def _live_trials_left(self, case_id: str) -> int:
        rules = self._check.bars[0].rules
        if rules.deterministic or not rules.max_trials:
            return _MOST_LIVE_TRIALS_OF_A_CASE
        used = self._checked.own_run.cases[case_id].trials
        return min(rules.max_trials - used, _MOST_LIVE_TRIALS_OF_A_CASE)

    def _recordings_of(self, agent: OldAgent) -> Path:
        """Return the folder of its own commit's recordings, or else that of the base commit's."""
        gate = self._check.gate
        old_gates = agent.arm.copy.plan.gates if agent.arm.copy else {}
        alike = (each for each in old_gates.values() if each.target.id == agent.arm.target.id)
        old_gate = old_gates.get(gate.id) or next(alike, None)
        if old_gate and folder_to_replay(old_gate).is_dir():
            return folder_to_replay(old_gate)
        base = self._check.base
        return base.folder(folder_to_replay(gate)) if base else folder_to_replay(gate)

    def _settings_for(self, recordings: Path, mode: Mode) -> RunSettings:
        """Return the settings of a run that reuses and records nothing."""
        asked = self._check.settings
        return RunSettings(
            purpose=f"before:{self._check.gate.id}",
            mode=mode,
            recordings=recordings,
            concurrency=asked.concurrency,
            budget=self._budget_left(mode),
            # Recordings were not made with the seed that a live check draws.
            seed=asked.seed if mode == "replay" else self._checked.run.seed,
            runs_dir=self._checked.folder / EXPLAINING_FOLDER,
            progress=asked.progress,
        )

    def _seconds_allowed(self) -> float:
        taken = (datetime.now(UTC) - self._checked.run.started).total_seconds()
        allowed = min(max(2 * taken, _LEAST_SECONDS), _MOST_SECONDS)
        return min(allowed, self._budget.seconds - taken) if self._budget.seconds else allowed

    def _budget_left(self, mode: Mode) -> Budget:
        """Return what the next run may spend. Raise NotRunnable if that is nothing."""
        seconds = self._deadline - time.monotonic()
        if seconds <= 0:
            raise NotRunnable("the time for it is used up")
        if mode != "live":
            return Budget(seconds=seconds)
        result = self._result
        if not result.blocks:
            raise NotRunnable("a check that lets the merge go ahead spends no live trial on it")
        control = result.control.spent if result.control else None
        parts = [result.spent, *result.helpers_spent.values(), control, *self.spent]
        spent = [part for part in parts if part]
        tokens = _left("tokens", self._budget.tokens, [part.tokens for part in spent])
        cost = _left("cost", self._budget.cost, [part.cost for part in spent])
        return Budget(tokens=int(tokens) if tokens else None, cost=cost, seconds=seconds)

    def _why_unmeasured(self, outcome: Outcome, session: RunSession) -> str | None:
        """Return why a run has unknown trials. Its own words would name only a part of a budget."""
        if time.monotonic() >= self._deadline:
            return f"it took longer than the {self._seconds:.0f} s that it is given"
        if outcome.why_cut_short and session.is_out_of_budget:
            return "the budget is used up"
        return outcome.why_cut_short or next(iter(outcome.unknown_reasons), None)


def _left(name: str, limit: float | None, amounts: Sequence[float | None]) -> float | None:
    """Return what is left of a limit, if one is set. Raise NotRunnable if nothing may be."""
    if not limit:
        return None
    left = limit - sum(limit if amount is None else amount for amount in amounts)
    if left <= 0:
        raise NotRunnable(f"the budget for {name} is used up")
    return left


def _shared_code(agent: OldAgent, session: RunSession) -> str | None:
    """Return how the open session's trials may have used the change's code, if they may."""
    try:
        agent.require_own_code(session)
    except NotRunnable as error:
        return str(error)
    return None
