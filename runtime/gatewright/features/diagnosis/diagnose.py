"""What broke in a run, why, and what changed under it."""

from dataclasses import replace

from gatewright.features.diagnosis.blame_record import Blame, read_blame
from gatewright.features.diagnosis.causes import (
    EXAMPLE_CHARACTERS,
    Cause,
    FailuresByCause,
    group_failures,
)
from gatewright.gates.cause_result import CheckCause
from gatewright.gates.comparing.comparison import Drift
from gatewright.gates.differences import Difference
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.gates.verdict import CaseChange, Finding, Verdict
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.results import Summary
from gatewright.runtime.records.runs import read_trials
from gatewright.runtime.records.trial import Source
from gatewright.spec.cuts import keep_start

_BROKEN_CHANGES = ("regressed", "failing", "worse")


class WeakestStep(Record):
    """The node of a workload, or the tool of an agent, that the most failures point at."""

    name: str
    failures: int


class Diagnosis(Record):
    """The failures of a run, and how it differs from what it is compared with."""

    run: str
    target: str
    eval: str
    source: Source
    smoke: bool
    summary: Summary
    # The gate that judged the run, if one did, and its findings that are no mere advice.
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
    # The edits that the gate named.
    cause: CheckCause | None
    blame: Blame | None


def diagnose(stored: StoredRun) -> Diagnosis:
    """Return the diagnosis of a stored run. This runs no trial."""
    run = stored.run
    result = stored.result
    findings = result.findings if result else []
    comparison = stored.differences
    differences = comparison.differences if comparison else []
    broken = [case for case in stored.changes if case.change in _BROKEN_CHANGES]
    failures = group_failures(read_trials(stored.folder), {case.id for case in broken})
    return Diagnosis(
        run=run.id,
        target=run.target,
        eval=run.eval,
        source=run.source,
        smoke=run.smoke,
        summary=run.summary,
        gate=result.id if result else None,
        verdict=result.verdict if result else None,
        findings=_without_advice(findings),
        against=stored.before.name if stored.before else None,
        broken=[_with_example(case, stored, failures) for case in broken],
        score=next(iter(differences), None),
        causes=failures.causes,
        weakest_step=_weakest_step(failures),
        surfaces=comparison.surfaces if comparison else None,
        cause=result.cause if result else None,
        blame=read_blame(stored.folder),
    )


def _without_advice(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.verdict != "pass"]


def _with_example(change: CaseChange, stored: StoredRun, failures: FailuresByCause) -> CaseChange:
    """Return the change with the case's input, and the output and reason of its first failure."""
    case = stored.cases.cases.get(change.id)
    change = replace(change, input=keep_start(case.input, EXAMPLE_CHARACTERS) if case else None)
    failure = failures.examples.get(change.id)
    if failure:
        return replace(change, output=failure.output, reason=failure.reason)
    return change


def _weakest_step(failures: FailuresByCause) -> WeakestStep | None:
    if not failures.steps:
        return None
    name, count = failures.steps.most_common(1)[0]
    return WeakestStep(name=name, failures=count)
