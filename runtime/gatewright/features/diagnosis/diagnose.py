"""What broke in a run, why, and what changed under it."""

from gatewright.features.diagnosis.blame import Blame, read_blame
from gatewright.features.diagnosis.causes import Cause, group_failures
from gatewright.gates.comparing.comparison import Drift
from gatewright.gates.differences import Difference
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.gates.verdict import CaseChange, Finding, Verdict
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.results import Summary
from gatewright.runtime.records.runs import read_trials
from gatewright.runtime.records.trial import Source

_BROKEN = ("regressed", "failing", "worse")


class WeakestStep(Record):
    """A node of a workload, or a tool of an agent."""

    name: str
    failures: int


class Diagnosis(Record):
    run: str
    target: str
    eval: str
    source: Source
    smoke: bool
    summary: Summary
    gate: str | None
    verdict: Verdict | None
    findings: list[Finding]
    # What it is compared with, if anything.
    against: str | None
    broken: list[CaseChange]
    score: Difference | None
    causes: list[Cause]
    weakest_step: WeakestStep | None
    surfaces: Drift | None
    blame: Blame | None


def diagnose(examined: StoredRun) -> Diagnosis:
    run, result, compared = examined.run, examined.result, examined.differences
    broken = [case for case in examined.changes if case.change in _BROKEN]
    failures = group_failures(read_trials(examined.folder), {case.id for case in broken})

    def described(case: CaseChange) -> CaseChange:
        asked, failed = examined.cases.cases.get(case.id), failures.examples.get(case.id)
        told = {"output": failed.output, "reason": failed.reason} if failed else {}
        return case.model_copy(update={"input": asked and asked.input[:400], **told})

    weakest = (WeakestStep(name=name, failures=n) for name, n in failures.steps.most_common(1))
    return Diagnosis(
        run=run.id,
        target=run.target,
        eval=run.eval,
        source=run.source,
        smoke=run.smoke,
        summary=run.summary,
        gate=result.id if result else None,
        verdict=result.verdict if result else None,
        findings=[each for each in result.findings if each.verdict != "pass"] if result else [],
        against=examined.before.name if examined.before else None,
        broken=[*map(described, broken)],
        score=next(iter(compared.differences), None) if compared else None,
        causes=failures.causes,
        weakest_step=next(weakest, None),
        surfaces=compared.surfaces if compared else None,
        blame=read_blame(examined.folder),
    )
