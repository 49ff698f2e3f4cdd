"""Keep a run within its budget of tokens and money."""

from dataclasses import dataclass

from gatewright.runtime.gateway.attempt import Attempt, GatewayLayer
from gatewright.runtime.gateway.model_request import ModelRequest
from gatewright.runtime.gateway.seams import Seams
from gatewright.runtime.interface.seams import Completion, Unavailable, Usage
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.budget import Budget

_TO_KNOW = {
    "tokens": "a reply did not report its tokens",
    "cost": "a reply's cost is unknown; report it, or set the model's `price`",
}


@dataclass
class Spending:
    budget: Budget
    # None once a reply has not said.
    tokens: float | None = 0
    cost: float | None = 0

    def add(self, usage: Usage) -> None:
        self.tokens = (
            None if self.tokens is None or usage.tokens is None else self.tokens + usage.tokens
        )
        self.cost = None if self.cost is None or usage.cost is None else self.cost + usage.cost

    def why_stop(self) -> str | None:
        if not (self.budget.tokens or self.budget.cost):
            return None
        for name, limit, spent in (
            ("tokens", self.budget.tokens, self.tokens),
            ("cost", self.budget.cost, self.cost),
        ):
            if limit and spent is None:
                return f"the budget for {name} cannot be kept: {_TO_KNOW[name]}"
            if limit and spent and spent >= limit * (1 - 1e-9):
                return f"the budget for {name} is used up: {spent:,g} of {limit:,g}"
        return None


def budget(setup: RunSetup) -> GatewayLayer | None:
    """Stops an agent that loops within one trial. Between trials the run session keeps count."""
    if not (setup.budget.tokens or setup.budget.cost):
        return None
    spending = Spending(setup.budget)

    def attach(seams: Seams, attempt: Attempt) -> Seams:
        async def send(request: ModelRequest) -> Completion:
            if reason := spending.why_stop():
                raise Unavailable(reason, permanent=True)
            completion = await seams.model(request)
            if attempt.gateway.source != "replayed" and request.is_billed:
                spending.add(completion.usage)
            return completion

        return Seams(send, seams.hook)

    return attach
