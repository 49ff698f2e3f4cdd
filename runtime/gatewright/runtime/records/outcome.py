"""A finished run, with what a report shows beside its figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.plan import Case
from gatewright.runtime.gateway.routes import BASE_URL_VARIABLES
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.tally import ExampleTrial
from gatewright.spec.diagnostics import counted, listed


@dataclass(frozen=True)
class Outcome:
    run: Run
    folder: Path
    cases: Mapping[str, Case]
    samples: Mapping[str, ExampleTrial]
    unknown_reasons: Sequence[str]
    # Why it was cut short, which no coverage floor excuses.
    stopped: str | None
    # The addresses of model calls that went round the gateway, where the run was not live.
    bypassed: Sequence[str] = ()

    def why_unknown(self, min_coverage: float = 1) -> str | None:
        """Why the run does not count as a measurement, if it does not."""
        summary = self.run.summary
        measured = summary.trials - summary.unknown
        # No further trial would show more, so no coverage floor excuses it.
        if self.run.behaviour.unseen and not self.stopped:
            return self.run.behaviour.unseen
        if self.stopped or measured < summary.trials * min_coverage - 1e-9:
            scored = f"{measured:,} of {counted(summary.trials, 'trial')} scored"
            return f"{scored}: {self.stopped or self.unknown_reasons[0]}"
        if measured == summary.errors:
            reason = next(each.reason for each in self.samples.values() if each.status == "error")
            return f"no trial produced an answer: {reason}"
        return None

    @property
    def bypass_warning(self) -> str | None:
        """Warn of a run that was meant to record or stand in for a model, and missed its calls."""
        run = self.run
        if self.bypassed:
            return (
                f"model calls to {listed(self.bypassed)} went round the gateway, so this is no "
                f"replay; their client must take its URL from {BASE_URL_VARIABLES}"
            )
        is_meant = run.mode != "live" or run.recorded
        if not is_meant or run.behaviour.model_calls or run.source != "live":
            return None
        return (
            "no model call came through Gatewright, so none was recorded, replayed or stubbed; "
            f"if the agent makes any, its client must take its URL from {BASE_URL_VARIABLES}"
        )

    @property
    def review_warning(self) -> str | None:
        if not (cases := self.run.behaviour.novel_routes):
            return None
        told = f"{listed(cases)} took a novel route, which passes until it is reviewed"
        return f"{told}: see `gatewright path-compare`"

    @property
    def warnings(self) -> dict[str, str]:
        """By the rule that a gate reports each under."""
        told = f"the workload uses {listed(self.run.oracle)}, which a real system would not know"
        found = {
            "mode": self.bypass_warning,
            "routes": self.review_warning,
            "oracle": told if self.run.oracle else None,
        }
        return {rule: warning for rule, warning in found.items() if warning}

    @property
    def trials_spent(self) -> int:
        return self.run.summary.trials - self.run.behaviour.faults.get("not-run", 0)
