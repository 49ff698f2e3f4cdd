"""Calibrate a judge against people's labels, from stored verdicts or by asking it."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import Case, Check, Eval, Plan
from gatewright.features.scorers.agreement import Calibration, measure_agreement
from gatewright.features.scorers.labels import LabelledRow, read_labelled_rows
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.running.scorer_services import RunScorerServices
from gatewright.runtime.scoring.score import score_trial
from gatewright.runtime.setup.environment import load_env_files
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.budget import Budget
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic

_CONCURRENT_CALLS = 4


def calibrate_verdicts(file: Path, named_columns: Mapping[str, str]) -> Calibration:
    """Compare the labels in a file with the verdicts that it holds."""
    rows = read_labelled_rows(file, ("human", "verdict"), named_columns)
    return measure_agreement(rows, "static")


def calibrate_judge(
    file: Path, named_columns: Mapping[str, str], plan: Plan, eval: Eval
) -> Calibration:
    """Ask an eval's judge about each labelled row of a file, and compare its verdicts."""
    rows = read_labelled_rows(file, ("human", "rubric", "input", "output"), named_columns)
    labelled = [row for row in rows if row.human is not None]
    asyncio.run(_judge_rows(labelled, plan, eval))
    return measure_agreement(rows, "live")


async def _judge_rows(rows: Sequence[LabelledRow], plan: Plan, eval: Eval) -> None:
    helpers = _open_judge(plan, eval)
    # The workers share this iterator, so each row goes to just one of them.
    waiting = iter(rows)

    async def work() -> None:
        for row in waiting:
            await _judge_row(row, helpers)

    try:
        await asyncio.gather(*(work() for _ in range(_CONCURRENT_CALLS)))
    finally:
        await helpers.close()


def _open_judge(plan: Plan, eval: Eval) -> RunScorerServices:
    if eval.judge is None:
        hint = "give it a `judge` and a case with a `rubric`"
        raise BadInput(Diagnostic(Code.MISSING_KEY, f"eval `{eval.id}` uses no judge", hint))
    load_env_files(plan.env_files)
    setup = replace(
        RunSetup.outside_a_run(plan, eval.judge),
        budget=plan.budget or Budget(),
        secrets=frozenset(eval.secrets),
    )
    return RunScorerServices(setup, eval)


async def _judge_row(row: LabelledRow, helpers: RunScorerServices) -> None:
    """Score the row as a trial with one rubric, and note its verdict or why there is none."""
    answer = Answer(row.texts["output"])
    trial = Trial(row.name, number=0, seed=0, source="live", status="unknown", answer=answer)
    if row.texts["rubric"] and not helpers.why_hopeless:
        await score_trial(trial, _as_case(row), helpers)
    if trial.scores:
        row.verdict = trial.status == "passed"
    else:
        reason = "".join(trial.reasons) or helpers.why_hopeless or "it has no rubric"
        row.why_unknown = helpers.redactor.text(reason)


def _as_case(row: LabelledRow) -> Case:
    rubric = Check("rubric", "rubric", [{"text": row.texts["rubric"], "holds": True}])
    return Case(
        id=row.name,
        input=row.texts["input"],
        turns=[],
        tags=(),
        checks=(rubric,),
        fingerprint="",
        input_fingerprint="",
        min_trials=1,
        place=row.place,
    )
