"""Lint the user's own scorers, by giving them answers that no agent gave."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from gatewright.compiler.plan import Case, Check, Eval, Plan
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.running.scorer_services import RunScorerServices
from gatewright.runtime.scoring.score import score_trial
from gatewright.runtime.scoring.scorers.custom import default_reason
from gatewright.runtime.setup.environment import load_env_files
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import Diagnostic, Severity

# A scorer is tried on at most this many of the checks that use it.
_MOST_USES = 20
# By the words that messages use for them.
_BAD_ANSWERS = {
    "an empty answer": "",
    "nonsense": "zxqv 9173 lorem",
    "a long answer in another script": "語 " * 5000,
}


class ScorerLintCode(StrEnum):
    """What can be wrong with a scorer of the user's own."""

    CRASHES = "scorer-crashes"
    GIVES_NO_REASON = "scorer-gives-no-reason"
    NOT_REPEATABLE = "scorer-not-repeatable"
    PASSES_EVERYTHING = "scorer-passes-everything"


@dataclass(frozen=True)
class _ScorerProbe:
    """One made-up answer to one case, and how it was scored on two occasions."""

    answer_name: str
    first: Trial
    second: Trial

    @property
    def description(self) -> str:
        return f"given {self.answer_name} to case `{self.first.case}`"

    @property
    def is_scored(self) -> bool:
        return bool(self.first.scores and self.second.scores)

    @property
    def is_repeatable(self) -> bool:
        return self.first.score == self.second.score and self.first.status == self.second.status


def lint_scorers(plan: Plan, eval: Eval) -> list[Diagnostic]:
    """Return what is wrong with each scorer of the user's own that the eval uses."""
    load_env_files(plan.env_files)
    return asyncio.run(_lint_all(plan, eval))


async def _lint_all(plan: Plan, eval: Eval) -> list[Diagnostic]:
    helpers = RunScorerServices(RunSetup.for_eval(plan, eval.id), replace(eval, judge=None))
    diagnostics: list[Diagnostic] = []
    try:
        for metric in eval.code:
            diagnostics += await _lint_scorer(eval, metric, helpers)
    finally:
        await helpers.close()
    return diagnostics


async def _lint_scorer(eval: Eval, metric: str, helpers: RunScorerServices) -> list[Diagnostic]:
    uses = _uses_of(eval, metric)
    if not uses:
        return []
    probes: list[_ScorerProbe] = []
    for case, check in uses[:_MOST_USES]:
        probes += await _probe(case, check, helpers)

    _, first_check = uses[0]
    subject = f"{eval.id}: {metric}"
    return [
        replace(diagnostic, subject=subject, message=helpers.redactor.text(diagnostic.message))
        for diagnostic in _diagnose(probes, _entrypoint_of(first_check))
    ]


def _uses_of(eval: Eval, metric: str) -> list[tuple[Case, Check]]:
    uses = []
    for case in eval.cases:
        for check in case.checks:
            if check.metric == metric:
                uses.append((case, check))
    return uses


def _entrypoint_of(check: Check) -> str:
    assert isinstance(check.config, dict)
    return str(check.config.get("entrypoint", ""))


async def _probe(case: Case, check: Check, helpers: RunScorerServices) -> list[_ScorerProbe]:
    """Score each bad answer and the expected one twice, by this check alone."""
    answers = dict(_BAD_ANSWERS)
    if case.expected:
        answers["the expected answer"] = as_list(case.expected)[0]
    with_one_check = case._replace(checks=(check._replace(weight=1),))

    probes = []
    for name, output in answers.items():
        first = await _scored_trial(with_one_check, output, helpers)
        second = await _scored_trial(with_one_check, output, helpers)
        probes.append(_ScorerProbe(name, first, second))
    return probes


async def _scored_trial(case: Case, output: str, helpers: RunScorerServices) -> Trial:
    answer = Answer(output)
    trial = Trial(case.id, number=0, seed=0, source="static", status="unknown", answer=answer)
    await score_trial(trial, case, helpers)
    return trial


def _diagnose(probes: Sequence[_ScorerProbe], entrypoint: str) -> Iterator[Diagnostic]:
    """Yield each kind of fault once, with the first probe that shows it."""
    scored = [probe for probe in probes if probe.is_scored]
    yield from _check_never_crashes(probes)
    yield from _check_repeatable(scored)
    yield from _check_fails_something(scored)
    yield from _check_gives_reasons(scored, entrypoint)


def _check_never_crashes(probes: Sequence[_ScorerProbe]) -> Iterator[Diagnostic]:
    for probe in probes:
        if probe.first.fault:
            message = f"{probe.description}, {probe.first.fault.message}"
            yield Diagnostic(ScorerLintCode.CRASHES, message)
            return


def _check_repeatable(probes: Sequence[_ScorerProbe]) -> Iterator[Diagnostic]:
    for probe in probes:
        if not probe.is_repeatable:
            # A scorer that says it is no heuristic, such as one that asks a model, may vary.
            is_heuristic = probe.first.scores[0].provenance == "heuristic"
            severity: Severity = "error" if is_heuristic else "warning"
            message = f"{probe.description} twice, it scored them differently"
            yield Diagnostic(ScorerLintCode.NOT_REPEATABLE, message, severity=severity)
            return


def _check_fails_something(probes: Sequence[_ScorerProbe]) -> Iterator[Diagnostic]:
    if probes and all(probe.first.status == "passed" for probe in probes):
        message = "it passed every answer, the empty one and nonsense too"
        yield Diagnostic(ScorerLintCode.PASSES_EVERYTHING, message, severity="warning")


def _check_gives_reasons(probes: Sequence[_ScorerProbe], entrypoint: str) -> Iterator[Diagnostic]:
    grades = [probe.first.scores[0] for probe in probes]
    if any(grade.reason == default_reason(entrypoint, grade.value) for grade in grades):
        message = "it gives no reason; return a Grade"
        yield Diagnostic(ScorerLintCode.GIVES_NO_REASON, message, severity="warning")
