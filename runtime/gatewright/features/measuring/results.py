"""The results of commands that measure, or forecast, without judging."""

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING

from gatewright.commands.result import CommandResult, Exit
from gatewright.compiler.plan import Plan
from gatewright.features.measuring.report import forecast_blocks, run_blocks, run_document
from gatewright.runtime.records.outcome import Outcome

if TYPE_CHECKING:
    from gatewright.features.measuring.forecast import Forecast
    from gatewright.gates.running.work import GateWork


def run_result(outcome: Outcome) -> CommandResult:
    """Return the result of a command that has made one run."""
    return CommandResult(
        blocks=run_blocks(outcome),
        document=lambda: run_document(outcome),
        exit_code=_exit_code([outcome]),
    )


def forecast_result(forecasts: "Sequence[Forecast]") -> CommandResult:
    """Return the result of a dry run."""
    from gatewright.features.measuring.forecast import Forecasts

    return CommandResult(
        blocks=chain.from_iterable(map(forecast_blocks, forecasts)),
        document=Forecasts(plans=list(forecasts)),
    )


def run_shard(plan: Plan, all_work: "Sequence[GateWork]") -> CommandResult:
    """Run one shard of the work of some gates."""
    from gatewright.gates.running.work import run_gate

    return shard_result(
        [run_gate(plan, work.gate, work.trials, work.settings) for work in all_work]
    )


def shard_result(outcomes: Sequence[Outcome]) -> CommandResult:
    """Return the result of a command that has run one shard for each of some gates."""
    return CommandResult(
        blocks=chain.from_iterable(map(run_blocks, outcomes)),
        document=lambda: {"runs": [run_document(outcome) for outcome in outcomes]},
        exit_code=_exit_code(outcomes),
    )


def _exit_code(outcomes: Sequence[Outcome]) -> Exit:
    return Exit.UNKNOWN if any(map(_is_unknown, outcomes)) else Exit.DONE


def _is_unknown(outcome: Outcome) -> bool:
    if outcome.run.shard:
        # A shard whose agent only broke down has measured that. The merge judges the whole.
        return outcome.run.summary.unknown > 0
    return bool(outcome.why_unknown())
