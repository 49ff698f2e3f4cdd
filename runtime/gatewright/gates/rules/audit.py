"""Hold an attachment to changing nothing: run the target without it, and compare."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import NamedTuple

from gatewright.compiler.plan import Gate, Plan, Target
from gatewright.gates.purposes import for_check
from gatewright.gates.verdict import Finding, finding
from gatewright.runtime.gateway.meter import total
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import stored_trials
from gatewright.runtime.records.trial import Attached, Trial
from gatewright.runtime.running.session import RunSettings, run_once
from gatewright.spec.diagnostics import counted, listed
from gatewright.spec.fingerprint import fingerprint
from gatewright.spec.gate import GateManifest

# A time is the best of this many runs before it fails a gate.
_MOST_RUNS = 3
_FIGURES = ("input_tokens", "output_tokens", "tokens")


class _Seen(NamedTuple):
    """A case's first trial in brief, since outputs may be too large to hold."""

    output: str
    trace: str
    fault: str | None
    latency: float
    metered: Usage | None
    model_calls: int
    report: Attached | None


_Pass = Mapping[str, _Seen]


class _Unmeasured(Exception):
    pass


@dataclass
class Audit:
    plan: Plan
    gate: Gate
    name: str
    settings: RunSettings
    outcomes: list[Outcome] = field(default_factory=list)

    @classmethod
    def run(
        cls,
        plan: Plan,
        gate: Gate,
        bars: Sequence[GateManifest],
        outcome: Outcome,
        settings: RunSettings,
    ) -> tuple[list[Finding], list[Outcome]]:
        """`outcome` is the gate's own run, with every attachment. Also gives the further runs."""
        settings = replace(for_check(gate, settings, "audit"), seed=outcome.run.seed)
        settings = replace(settings, record=False, resume=False, merge=())
        findings, outcomes = list[Finding](), list[Outcome]()
        for name in dict.fromkeys(rules.attachment for rules in bars if rules.attachment):
            limits = [rules.max_overhead for rules in bars if rules.attachment == name]
            limit = min((each for each in limits if each is not None), default=None)
            audit = cls(plan, gate, name, settings, outcomes)
            try:
                findings += audit._judge(outcome, limit)
            except _Unmeasured as reason:
                findings.append(
                    finding("attachment", "unknown", f"`{name}` is not tested: {reason}")
                )
        return findings, outcomes

    def _judge(self, outcome: Outcome, limit: float | None) -> list[Finding]:
        target = self.gate.target
        others = tuple(each for each in target.attachments if each.name != self.name)
        if others == target.attachments:
            raise _Unmeasured("the target no longer has it")
        bare = replace(target, attachments=others)
        attached, without = self._read(outcome), self._measure(bare)
        if all(each.fault for each in without.values()):
            raise _Unmeasured("without it, no trial produced an answer")
        findings = [*self._changes(attached, without, bare)]
        if all(each.verdict == "pass" for each in findings):
            _require_use(attached)
        findings += self._miscounts(attached)
        if not any(each.verdict != "pass" for each in findings):
            findings.append(self._overhead([attached], [without], bare, limit))
        return findings

    def _changes(self, attached: _Pass, without: _Pass, bare: Target) -> Iterator[Finding]:
        changed = [id for id in attached if attached[id][:2] != without[id][:2]]
        rewritten = [id for id, each in attached.items() if each.report and each.report.rewrites]
        if rewritten and not changed:
            message = f"`{self.name}` changes what the model is asked in {listed(rewritten)}"
            yield finding("attachment", "fail", message)
            return
        if not changed:
            same = f"the outputs and traces of {counted(len(attached), 'case')} are the same"
            yield finding("attachment", "pass", f"with and without `{self.name}`, {same}")
            return
        again = self._measure(bare)
        if unsteady := [id for id in changed if again[id][:2] != without[id][:2]]:
            message = f"{listed(unsteady)} came out differently twice without `{self.name}`"
            yield finding("attachment", "unknown", f"{message}: use the mode `stub` or `replay`")
        changed = [id for id in changed if id not in unsteady]
        outputs = [id for id in changed if attached[id].output != without[id].output]
        for what, ids in (("output", outputs), ("trace", [i for i in changed if i not in outputs])):
            if ids:
                why = f": {fault}" if (fault := attached[ids[0]].fault) else ""
                message = f"`{self.name}` changes the {what} of {listed(ids)}{why}"
                yield finding("attachment", "fail", message)

    def _miscounts(self, attached: _Pass) -> Iterator[Finding]:
        answered = {id: each for id, each in attached.items() if not each.fault}
        if not any(each.report and each.report.totals for each in answered.values()):
            if answered:
                message = f"`{self.name}` gives no `totals`, so its tokens are not compared"
                yield finding("attachment", "pass", message)
            return
        metered = [each.metered for each in answered.values() if each.metered]
        if not metered or (tokens := total(metered).tokens) is None:
            raise _Unmeasured("the model client has no count of tokens to compare its own with")
        wrong = {id: how for id, each in answered.items() if (how := _miscount(each))}
        if wrong:
            first = next(iter(wrong))
            message = f"`{self.name}` miscounts {listed(wrong)}: in `{first}` {wrong[first]}"
            yield finding("attachment", "fail", message)
        else:
            message = f"`{self.name}` agrees with the client on {counted(tokens, 'token')}"
            yield finding("attachment", "pass", message)

    def _overhead(
        self, attached: list[_Pass], without: list[_Pass], bare: Target, limit: float | None
    ) -> Finding:
        """Its own time, taken where it runs, over the target's time without it."""
        ids = [id for id, each in attached[0].items() if each.report]
        own = sum(min(r.seconds for run in attached if (r := run[id].report)) for id in ids)
        # The median, since a first trial pays for warming up and would flatter the attachment.
        whole = sum(median(run[id].latency for run in without) for id in ids)
        if not whole:
            raise _Unmeasured("it reported no time")
        is_over = limit is not None and own > limit * whole
        if is_over and len(attached) < _MOST_RUNS:
            more = [*attached, self._measure(self.gate.target)], [*without, self._measure(bare)]
            return self._overhead(*more, bare, limit)
        times = f"{own / len(ids) * 1000:,.2f} ms to {whole / len(ids) * 1000:,.2f} ms a trial"
        message = f"`{self.name}` adds {own / whole:.1%} ({times})"
        if limit is not None:
            message += f", {'over' if is_over else 'within'} the limit of {limit * 100:g}%"
        return finding("max_overhead", "fail" if is_over else "pass", message)

    def _measure(self, target: Target) -> _Pass:
        once = {case.id: 1 for case in self.gate.eval.cases}
        self.outcomes.append(run_once(self.plan, target, self.gate.eval, once, self.settings))
        return self._read(self.outcomes[-1])

    def _read(self, outcome: Outcome) -> _Pass:
        seen = {}
        for trial in stored_trials(outcome.folder):
            if trial.number == 0:
                if trial.status == "unknown":
                    raise _Unmeasured(trial.reasons[0])
                seen[trial.case] = _in_brief(trial, self.name)
        return dict(sorted(seen.items()))


def _require_use(attached: _Pass) -> None:
    reports = [(each.report, each.model_calls) for each in attached.values() if each.report]
    if missed := sum(max(calls - r.calls, 0) for r, calls in reports if r.calls is not None):
        reason = "`wrap_model` gets only chat completions that pass the model client"
        raise _Unmeasured(f"{counted(missed, 'model call')} went past it; {reason}")
    if not any(r.events if r.calls is None else r.calls for r, _ in reports):
        raise _Unmeasured("no trial made a call or took a step that it wraps")


def _in_brief(trial: Trial, name: str) -> _Seen:
    steps, report = trial.trajectory or [], (trial.attachments or {}).get(name)
    calls = [step.usage or Usage() for step in steps if step.kind == "model"]
    said = [each.output for each in trial.exchanges or ()]
    return _Seen(
        output=fingerprint(repr([trial.answer, said, trial.fault and trial.fault.kind])),
        trace=fingerprint(repr(steps)),
        fault=trial.fault.message if trial.fault else None,
        latency=trial.latency or 0,
        metered=total(calls) if calls else None,
        model_calls=len(calls),
        report=report,
    )


def _miscount(seen: _Seen) -> str | None:
    own, metered = (seen.report and seen.report.totals) or Usage(), seen.metered or Usage(0, 0, 0)
    pairs = {name: (getattr(own, name), getattr(metered, name)) for name in _FIGURES}
    if not (given := {name: pair for name, pair in pairs.items() if pair[0] is not None}):
        return "its `totals` has no count of tokens"
    for name, (its, truth) in given.items():
        if its != truth:
            return f"it has {its:,} {name.replace('_', ' ')}, and the client {truth}"
    return None
