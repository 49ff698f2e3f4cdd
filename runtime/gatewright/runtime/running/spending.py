"""Count what a run spends, and decide when it must begin no more trials."""

import math
import time
from typing import Literal, get_args

from gatewright.runtime.gateway.metering.budget import Spending
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.runs import Spent
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.running.executor import UnscoredTrial
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.budget import Budget

# After this many trials in a row have used up their retries, the service is taken to be down.
_MOST_OUTAGES_IN_A_ROW = 20

Spender = Literal["agent", "judge", "user"]


class RunSpending:
    """The tokens, money and time of one run. Its budget is for agent, judge and user together."""

    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        self._started = time.monotonic()
        self._total = Spending.shared(setup, "trials")
        self._has_spending_limit = bool(setup.budget.tokens or setup.budget.cost)
        self._by_spender = {name: Spending(Budget()) for name in ("agent", "judge", "user")}
        self._outages_in_a_row = 0
        self._is_time_up = False
        self._why_stop: str | None = None
        # Why the run was cut short, if it was. A reason that comes after its last trial is none.
        self.why_cut_short: str | None = None

    @property
    def why_stop(self) -> str | None:
        """Return why no further trial is begun. A run beside this one may have spent the budget."""
        if self._has_spending_limit:
            self.stop(self._total.stop_reason())
        return self._why_stop

    @property
    def is_out_of_budget(self) -> bool:
        """Return whether the budget allows no further trial."""
        return bool(self._total.stop_reason()) or self._is_time_up

    def start_clock(self) -> None:
        """Count the budget for time from now, or from when a run beside this one began."""
        self._started = self._setup.shared_limit("start", time.monotonic)

    def seconds_left(self) -> float:
        """Return what is left of the budget for time, which is endless if none is set."""
        seconds = self._setup.budget.seconds or math.inf
        return self._started + seconds - time.monotonic()

    def spent_by(self, spender: Spender) -> Spent:
        """Return what the agent, the judge or the user's model has spent."""
        spending = self._by_spender[spender]
        is_free = not (self._setup.can_call_live or self._setup.is_incremental)
        return Spent.of(spending.tokens, spending.cost, is_free)

    def spent_so_far(self) -> list[Spent]:
        """Return what each of the three has spent."""
        return [self.spent_by(spender) for spender in get_args(Spender)]

    def stop(self, reason: str | None) -> None:
        """Begin no further trial, if there is a reason. An earlier reason stays."""
        self._why_stop = self._why_stop or reason

    def note_time_is_up(self) -> None:
        """Stop because the budget for time is used up."""
        self._is_time_up = True
        self._why_stop = f"the budget for time is used up: {self._setup.budget.seconds:g} s"

    def note_left_unrun(self) -> str:
        """Note that stopping has cost the run a trial, and return the reason for that trial."""
        self.why_cut_short = self.why_stop
        return self.why_stop or ""

    def count_trial(self, unscored: UnscoredTrial) -> None:
        """Count what a trial cost, and stop if it shows that no other could succeed."""
        trial = unscored.trial
        if unscored.paid:
            self.pay("agent", unscored.paid.agent)
            self.pay("user", unscored.paid.user)
        elif trial.source != "replayed":
            if trial.answer or trial.usage.tokens:
                self.pay("agent", trial.usage)
            self.pay("user", trial.user_usage)
        if trial.replay and trial.replay.difference and self._setup.mode == "replay":
            # Touched trials say nothing of the others.
            return
        if not (trial.fault and trial.status == "unknown"):
            self._outages_in_a_row = 0
            return
        self._outages_in_a_row += 1
        if unscored.is_hopeless or self._outages_in_a_row >= _MOST_OUTAGES_IN_A_ROW:
            self._why_stop = trial.fault.message
            self.why_cut_short = trial.fault.message

    def count_judging(self, trial: Trial) -> None:
        """Count what the judge of a trial cost."""
        # Recorded traces cost nothing, but a live judge of them does.
        is_paid = trial.source != "replayed" or self._setup.mode == "live"
        # An incremental check pays for each live question as it is asked.
        if is_paid and not self._setup.is_incremental:
            self.pay("judge", trial.judge_usage)

    def pay(self, spender: Spender, usage: Usage | None) -> None:
        """Count what some live calls have used, if there were any."""
        if usage is None:
            return
        self._by_spender[spender].add(usage)
        if self._has_spending_limit:
            self._total.add(usage)
