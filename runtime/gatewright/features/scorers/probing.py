"""Give an eval's scorers answers that no agent gave, to see how they behave."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from gatewright.compiler.plan import Case, Check, Eval, Plan
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.surfaces import drop_stale_bytecode
from gatewright.runtime.records.trial import Answer, Record, Trial
from gatewright.runtime.running.helpers import Helpers, scorer_target
from gatewright.runtime.scoring.score import score
from gatewright.runtime.scoring.scorers.custom import bare_reason
from gatewright.runtime.setup.environment import load_env_files
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.base import as_list
from gatewright.spec.budget import Budget
from gatewright.spec.diagnostics import Severity

_MOST_CASES = 20
_BAD_ANSWERS = {
    "an empty answer": "",
    "nonsense": "zxqv 9173 lorem",
    "a long answer in another script": "語 " * 5000,
}


class Remark(Record):
    """What a lint has to say of one thing."""

    subject: str
    severity: Severity
    message: str


def lint_scorers(plan: Plan, eval: Eval) -> list[Remark]:
    """Of the scorers that are the user's own."""
    setup = RunSetup(
        scorer_target(),
        plan.root,
        "live",
        plan.root,
        False,
        Budget(),
        plan.secrets,
        plan.env_files,
    )
    load_env_files(plan.env_files)
    drop_stale_bytecode([file for files in eval.code.values() for file in files])

    async def probe_all() -> list[Remark]:
        helpers, found = Helpers(setup, replace(eval, judge=None)), list[Remark]()
        try:
            for name in eval.code:
                uses = [
                    (c, check) for c in eval.cases for check in c.checks if check.metric == name
                ]
                probes = [p for use in uses[:_MOST_CASES] for p in await _probes(*use, helpers)]
                config: Any = uses[0][1].config if uses else {}
                subject, entrypoint = f"{eval.id}: {name}", config.get("entrypoint", "")
                found += _remarks(subject, entrypoint, probes, helpers.redactor)
        finally:
            await helpers.close()
        return found

    return asyncio.run(probe_all())


# What was given, and how it was scored on two occasions.
_Probe = tuple[str, Trial, Trial]


async def _probes(case: Case, check: Check, helpers: Helpers) -> list[_Probe]:
    alone, probes = case._replace(checks=(check._replace(weight=1),)), []
    expected = {"the expected answer": as_list(case.expected)[0]} if case.expected else {}
    for about, output in (_BAD_ANSWERS | expected).items():
        one, other = (
            Trial(case.id, 0, 0, "static", "unknown", answer=Answer(output)) for _ in "12"
        )
        for trial in (one, other):
            await score(trial, alone, helpers)
        probes.append((about, one, other))
    return probes


def _remarks(
    subject: str, entrypoint: str, probes: Sequence[_Probe], redactor: Redactor
) -> Iterator[Remark]:
    def remark(severity: Severity, message: str) -> Remark:
        return Remark(subject=subject, severity=severity, message=redactor.text(message))

    def given(probe: _Probe) -> str:
        return f"given {probe[0]} to case `{probe[1].case}`"

    scored = [probe for probe in probes if probe[1].scores and probe[2].scores]
    if crashed := next((probe for probe in probes if probe[1].fault), None):
        yield remark("error", f"{given(crashed)}, {crashed[1].reasons[0]}")
    if unsteady := next(
        (p for p in scored if (p[1].score, p[1].status) != (p[2].score, p[2].status)), None
    ):
        is_meant = unsteady[1].scores[0].provenance != "heuristic"
        yield remark(
            "warning" if is_meant else "error",
            f"{given(unsteady)} twice, it scored them differently",
        )
    if scored and all(trial.status == "passed" for _, trial, _ in scored):
        yield remark("warning", "it passed every answer, the empty one and nonsense too")
    grades = (trial.scores[0] for _, trial, _ in scored)
    if any(each.reason == bare_reason(entrypoint, each.value) for each in grades):
        yield remark("warning", "it gives no reason; return a Grade")
