"""Keep a run within its budget of tokens and money."""

from dataclasses import dataclass, replace

from gatewright.runtime.gateway.attempt import Attempt, GatewayLayer
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.calls.seams import Seams
from gatewright.runtime.interface.seams import Completion, Unavailable, Usage
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.budget import Budget

_WHY_UNKNOWN = {
    "tokens": "a reply did not report its tokens",
    "cost": "a reply's cost is unknown; report it, or set the model's `price`",
}
# A sum of floats may fall this far short of a limit that it has reached.
_RELATIVE_TOLERANCE = 1e-9


@dataclass
class Spending:
    """What has been spent of a budget. A total is None once a reply has not reported its part."""

    budget: Budget
    tokens: float | None = 0
    cost: float | None = 0
    # What this run and those beside it have reported. A reply without a figure stops only its run.
    joint: "Spending | None" = None

    @classmethod
    def shared(cls, setup: RunSetup, name: str) -> "Spending":
        """Return a count that has one budget with those of this name in the runs beside it."""
        joint = setup.shared_limit(("spending", name), lambda: cls(setup.budget))
        return cls(setup.budget, joint=joint)

    def add(self, usage: Usage) -> None:
        """Count the tokens and the cost of one more reply."""
        self.tokens = _sum_if_known(self.tokens, usage.tokens)
        self.cost = _sum_if_known(self.cost, usage.cost)
        if self.joint:
            self.joint.add(Usage(tokens=usage.tokens or 0, cost=usage.cost or 0))

    def stop_reason(self) -> str | None:
        """Return why no further call may be made, or None while the budget lasts."""
        reason = self.joint.stop_reason() if self.joint else None
        reason = reason or _check_limit("tokens", self.budget.tokens, self.tokens)
        return reason or _check_limit("cost", self.budget.cost, self.cost)


def budget_layer(setup: RunSetup) -> GatewayLayer | None:
    """Return the layer that stops an agent which loops within one trial, or None without a budget.

    Between trials, the run session keeps count.
    """
    if not (setup.budget.tokens or setup.budget.cost):
        return None
    spending = Spending.shared(setup, f"calls of {setup.target.id}")

    def wrap(seams: Seams, attempt: Attempt) -> Seams:
        async def send(request: ModelRequest) -> Completion:
            reason = spending.stop_reason()
            if reason:
                raise Unavailable(reason, permanent=True)
            completion = await seams.model(request)
            if attempt.gateway.source != "replayed" and request.is_billed:
                usage = completion.usage
                if request.calling_target(setup.target).settings.adapter == "claude-code":
                    # It states the cost of a model that the price list lacks when its turn ends.
                    usage = replace(usage, cost=usage.cost or 0)
                spending.add(usage)
            return completion

        return Seams(send, seams.hook)

    return wrap


def _sum_if_known(total: float | None, amount: float | None) -> float | None:
    if total is None or amount is None:
        return None
    return total + amount


def _check_limit(name: str, limit: float | None, spent: float | None) -> str | None:
    """Return why this limit stops the run, if it does."""
    if not limit:
        return None
    if spent is None:
        return f"the budget for {name} cannot be kept: {_WHY_UNKNOWN[name]}"
    if spent >= limit * (1 - _RELATIVE_TOLERANCE):
        return f"the budget for {name} is used up: {spent:,g} of {limit:,g}"
    return None
