"""The trials of an audit in brief, since their outputs may be too large to hold."""

from dataclasses import dataclass

from gatewright.runtime.contract.usage import total_usage
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import read_trials
from gatewright.runtime.records.trial import Attached, Trial
from gatewright.spec.fingerprint import fingerprint

_TOKEN_COUNTS = ("input_tokens", "output_tokens", "tokens")


class AuditImpossible(Exception):
    """The runs cannot show what an attachment does. The message says why."""


@dataclass(frozen=True)
class AuditedTrial:
    """What an audit needs of a case's first trial."""

    # Fingerprints of what the target said, and of the steps that it took.
    output: str
    trace: str
    fault: str | None
    latency: float
    # The model calls, and their tokens as the model client counted them.
    model_calls: int
    metered: Usage | None
    # What the attachment under audit reported.
    report: Attached | None

    @classmethod
    def of(cls, trial: Trial, attachment: str) -> "AuditedTrial":
        """Return a trial in brief, with the report of the named attachment."""
        steps = trial.trajectory or []
        calls = [step.usage or Usage() for step in steps if step.kind == "model"]
        replies = [exchange.output for exchange in trial.exchanges or ()]
        fault_kind = trial.fault.kind if trial.fault else None
        return cls(
            output=fingerprint(repr([trial.answer, replies, fault_kind])),
            trace=fingerprint(repr(steps)),
            fault=trial.fault.message if trial.fault else None,
            latency=trial.latency or 0,
            model_calls=len(calls),
            metered=total_usage(calls) if calls else None,
            report=(trial.attachments or {}).get(attachment),
        )

    def differs_from(self, other: "AuditedTrial") -> bool:
        """Return whether the two have another output or another trace."""
        return self.output != other.output or self.trace != other.trace

    def miscount(self) -> str | None:
        """Return how the attachment's count of tokens differs from the client's, if it does."""
        reported = self.report.totals if self.report and self.report.totals else Usage()
        metered = self.metered or Usage(0, 0, 0)
        names = [name for name in _TOKEN_COUNTS if getattr(reported, name) is not None]
        if not names:
            return "its `totals` has no count of tokens"
        for name in names:
            claimed = getattr(reported, name)
            actual = getattr(metered, name)
            if claimed != actual:
                return f"it has {claimed:,} {name.replace('_', ' ')}, and the client {actual}"
        return None


def first_trials(outcome: Outcome, attachment: str) -> dict[str, AuditedTrial]:
    """Return the first trial of each case, by id. Raise AuditImpossible if one is unknown."""
    trials = {}
    for trial in read_trials(outcome.folder):
        if trial.number != 0:
            continue
        if trial.status == "unknown":
            raise AuditImpossible(trial.reasons[0])
        trials[trial.case] = AuditedTrial.of(trial, attachment)
    return dict(sorted(trials.items()))
