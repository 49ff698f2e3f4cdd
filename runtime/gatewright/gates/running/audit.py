"""The audit: hold an attachment to changing nothing, by running the target without it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import NamedTuple

from gatewright.compiler.plan import Gate, Plan, Target
from gatewright.gates.bars import Bar
from gatewright.gates.running.audited_trials import AuditedTrial, AuditImpossible, first_trials
from gatewright.gates.running.work import settings_for_check
from gatewright.gates.verdict import Finding, finding, verdict_of
from gatewright.runtime.contract.usage import total_usage
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.running.arms import Arm, run_arms
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.diagnostics import counted, listed

_RULE = "attachment"
# A time is the best of this many runs before it fails a gate.
_MOST_RUNS = 3

# The first trial of each case in one run, by the case's id.
_AuditedRun = Mapping[str, AuditedTrial]


@dataclass
class AuditResult:
    """What the audits of a gate found, and the further runs that they made."""

    findings: list[Finding] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)


def run_audit(
    plan: Plan, gate: Gate, bars: Sequence[Bar], outcome: Outcome, settings: RunSettings
) -> AuditResult:
    """Audit each attachment that a bar names. `outcome` is the gate's run, with all of them."""
    settings = replace(
        settings_for_check(gate, settings, "audit"),
        seed=outcome.run.seed,
        record=False,
        resume=False,
        merge=(),
    )
    result = AuditResult()
    for name in dict.fromkeys(bar.rules.attachment for bar in bars if bar.rules.attachment):
        audit = _Audit(plan, gate, name, _overhead_limit(name, bars), settings)
        try:
            result.findings += audit.judge(outcome)
        except AuditImpossible as reason:
            result.findings.append(finding(_RULE, "unknown", f"`{name}` is not tested: {reason}"))
        result.outcomes += audit.outcomes
    return result


def _overhead_limit(attachment: str, bars: Sequence[Bar]) -> float | None:
    """Return the strictest `max_overhead` of the bars that name the attachment."""
    limits = [bar.rules.max_overhead for bar in bars if bar.rules.attachment == attachment]
    return min((limit for limit in limits if limit is not None), default=None)


class _Overhead(NamedTuple):
    """The attachment's own time and the target's time without it, each summed over the cases."""

    attachment_seconds: float
    target_seconds: float
    cases: int

    def exceeds(self, limit: float | None) -> bool:
        return limit is not None and self.attachment_seconds > limit * self.target_seconds

    def __str__(self) -> str:
        share = self.attachment_seconds / self.target_seconds
        attachment_ms = self.attachment_seconds / self.cases * 1000
        target_ms = self.target_seconds / self.cases * 1000
        return f"{share:.1%} ({attachment_ms:,.2f} ms to {target_ms:,.2f} ms a trial)"


@dataclass
class _Audit:
    """The audit of one attachment."""

    plan: Plan
    gate: Gate
    name: str
    max_overhead: float | None
    settings: RunSettings
    outcomes: list[Outcome] = field(default_factory=list)

    def judge(self, outcome: Outcome) -> list[Finding]:
        """Return what the attachment changes, miscounts and costs. May raise AuditImpossible."""
        if self._bare_target.attachments == self.gate.target.attachments:
            raise AuditImpossible("the target no longer has it")
        attached = first_trials(outcome, self.name)
        bare = self._run(self._bare_target)
        if all(trial.fault for trial in bare.values()):
            raise AuditImpossible("without it, no trial produced an answer")

        findings = list(self._judge_changes(attached, bare))
        if verdict_of(findings) == "pass":
            _require_use(attached)
        findings += self._judge_token_counts(attached)
        if verdict_of(findings) == "pass":
            findings.append(self._judge_overhead(attached, bare))
        return findings

    @property
    def _bare_target(self) -> Target:
        target = self.gate.target
        others = tuple(other for other in target.attachments if other.name != self.name)
        return replace(target, attachments=others)

    def _judge_changes(self, attached: _AuditedRun, bare: _AuditedRun) -> Iterator[Finding]:
        changed = [case for case, trial in attached.items() if trial.differs_from(bare[case])]
        if not changed:
            yield self._judge_requests(attached)
            return

        bare_again = self._run(self._bare_target)
        unsteady = [case for case in changed if bare_again[case].differs_from(bare[case])]
        if unsteady:
            problem = f"{listed(unsteady)} came out differently twice without `{self.name}`"
            yield finding(_RULE, "unknown", f"{problem}: use the mode `stub` or `replay`")

        steady = [case for case in changed if case not in unsteady]
        yield from self._report_changes(steady, attached, bare)

    def _report_changes(
        self, changed: list[str], attached: _AuditedRun, bare: _AuditedRun
    ) -> Iterator[Finding]:
        """Yield a failure for the cases whose output changed, and one for the others."""
        changed_parts: dict[str, list[str]] = {"output": [], "trace": []}
        for case in changed:
            part = "trace" if attached[case].output == bare[case].output else "output"
            changed_parts[part].append(case)
        for part, cases in changed_parts.items():
            if cases:
                message = f"`{self.name}` changes the {part} of {listed(cases)}"
                fault = attached[cases[0]].fault
                yield finding(_RULE, "fail", f"{message}: {fault}" if fault else message)

    def _judge_requests(self, attached: _AuditedRun) -> Finding:
        """Judge an attachment that changes no output or trace, but might change a request."""
        rewritten = [
            case for case, trial in attached.items() if trial.report and trial.report.rewrites
        ]
        if rewritten:
            message = f"`{self.name}` changes what the model is asked in {listed(rewritten)}"
            return finding(_RULE, "fail", message)
        same = f"the outputs and traces of {counted(len(attached), 'case')} are the same"
        return finding(_RULE, "pass", f"with and without `{self.name}`, {same}")

    def _judge_token_counts(self, attached: _AuditedRun) -> list[Finding]:
        answered = {case: trial for case, trial in attached.items() if not trial.fault}
        if not answered:
            return []
        if not any(trial.report and trial.report.totals for trial in answered.values()):
            message = f"`{self.name}` gives no `totals`, so its tokens are not compared"
            return [finding(_RULE, "pass", message)]

        tokens = _metered_tokens(answered)
        wrong = [case for case, trial in answered.items() if trial.miscount()]
        if wrong:
            example = f"in `{wrong[0]}` {answered[wrong[0]].miscount()}"
            return [finding(_RULE, "fail", f"`{self.name}` miscounts {listed(wrong)}: {example}")]
        message = f"`{self.name}` agrees with the client on {counted(tokens, 'token')}"
        return [finding(_RULE, "pass", message)]

    def _judge_overhead(self, attached: _AuditedRun, bare: _AuditedRun) -> Finding:
        limit = self.max_overhead
        attached_runs = [attached]
        bare_runs = [bare]
        overhead = _overhead(attached_runs, bare_runs)
        while overhead.exceeds(limit) and len(attached_runs) < _MOST_RUNS:
            attached_runs.append(self._run(self.gate.target))
            bare_runs.append(self._run(self._bare_target))
            overhead = _overhead(attached_runs, bare_runs)

        is_over = overhead.exceeds(limit)
        message = f"`{self.name}` adds {overhead}"
        if limit is not None:
            message += f", {'over' if is_over else 'within'} the limit of {limit * 100:g}%"
        return finding("max_overhead", "fail" if is_over else "pass", message)

    def _run(self, target: Target) -> _AuditedRun:
        """Run each case once on the target."""
        eval = self.gate.eval
        once = dict.fromkeys(eval.by_id, 1)
        outcome = run_arms(self.plan, [Arm("audit", target)], eval, once, self.settings)["audit"]
        self.outcomes.append(outcome)
        return first_trials(outcome, self.name)


def _require_use(attached: _AuditedRun) -> None:
    """Raise AuditImpossible unless the attachment saw what it wraps, and all of it."""
    missed_calls = 0
    was_used = False
    for trial in attached.values():
        report = trial.report
        if report is None:
            continue
        if report.calls is None:
            was_used |= bool(report.events)
        else:
            was_used |= report.calls > 0
            missed_calls += max(trial.model_calls - report.calls, 0)
    if missed_calls:
        reason = "`wrap_model` gets only chat completions that pass the model client"
        raise AuditImpossible(f"{counted(missed_calls, 'model call')} went past it; {reason}")
    if not was_used:
        raise AuditImpossible("no trial made a call or took a step that it wraps")


def _metered_tokens(run: _AuditedRun) -> int:
    metered = [trial.metered for trial in run.values() if trial.metered]
    tokens = total_usage(metered).tokens if metered else None
    if tokens is None:
        raise AuditImpossible("the model client has no count of tokens to compare its own with")
    return tokens


def _overhead(attached_runs: list[_AuditedRun], bare_runs: list[_AuditedRun]) -> _Overhead:
    """Return the attachment's best time, taken where it runs, and the target's without it."""
    cases = [case for case, trial in attached_runs[0].items() if trial.report]
    attachment_seconds = 0.0
    target_seconds = 0.0
    for case in cases:
        reports = [run[case].report for run in attached_runs]
        attachment_seconds += min(report.seconds for report in reports if report)
        # The median, since a first trial pays for warming up and would flatter the attachment.
        target_seconds += median(run[case].latency for run in bare_runs)
    if not target_seconds:
        raise AuditImpossible("it reported no time")
    return _Overhead(attachment_seconds, target_seconds, len(cases))
