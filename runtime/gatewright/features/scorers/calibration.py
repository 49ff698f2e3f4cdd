"""How well a judge agrees with people."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from gatewright.compiler.loading.case_files import read_records
from gatewright.compiler.plan import Case, Check, Eval, Plan
from gatewright.compiler.problems import Problems
from gatewright.compiler.readers.source import Document
from gatewright.compiler.readers.table_reader import column_name
from gatewright.runtime.records.trial import Answer, Record, Source, Trial
from gatewright.runtime.running.helpers import Helpers
from gatewright.runtime.scoring.score import score
from gatewright.runtime.setup.environment import load_env_files
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.budget import Budget
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, NotMeasured, listed

FIELDS = {
    "human": ("human_label", "human", "human_verdict", "label"),
    "verdict": ("automated_verdict", "judge_verdict", "verdict", "judge_label", "judge"),
    "rubric": ("rubric", "criteria", "criterion"),
    "input": ("input", "user_message", "question", "prompt"),
    "output": ("output", "response", "answer"),
}
_WORDS = dict.fromkeys(("true", "yes", "y", "pass", "passed", "1", "1.0"), True)
_WORDS |= dict.fromkeys(("false", "no", "n", "fail", "failed", "0", "0.0"), False)
_RESAMPLES = 10_000
_AT_ONCE = 4


class Calibration(Record):
    """Of the rows that have both a person's label and a verdict."""

    source: Source
    true_passes: int
    true_fails: int
    # The judge passed what a person failed, and the other way round.
    false_passes: int
    false_fails: int
    rows: int
    agreed: int
    agreement: float
    agreement_interval: tuple[float, float]
    # Cohen's. Null where both sides give one and the same label throughout.
    kappa: float | None
    kappa_interval: tuple[float, float] | None
    disagreements: list[str]
    unlabelled: int
    # The labelled rows that have no verdict, each with why.
    unknown: dict[str, str]


@dataclass
class _LabelledRow:
    name: str
    document: Document
    values: Mapping[str, object]
    human: bool | None
    verdict: bool | None = None
    why_unknown: str = "it has no verdict"


def calibrate(
    file: Path, names: Mapping[str, str], judging: tuple[Plan, Eval] | None
) -> Calibration:
    """`names` are the fields that the user named. With `judging`, that eval's judge is asked."""
    problems = Problems()
    needed = ("human", "rubric", "input", "output") if judging else ("human", "verdict")
    columns = [*names.values(), *(name for key in needed for name in FIELDS[key])]
    documents = read_records(file, columns, problems)
    problems.finish()
    rows = _rows(documents or [], needed, names, problems)
    problems.finish()
    if judging:
        asyncio.run(_judge([row for row in rows if row.human is not None], *judging))
    return _summary(rows, "live" if judging else "static")


def _rows(
    documents: Sequence[Document],
    needed: Sequence[str],
    names: Mapping[str, str],
    problems: Problems,
) -> list[_LabelledRow]:
    records = [
        {column_name(k): v for k, v in d.value.items()} if isinstance(d.value, dict) else {}
        for d in documents
    ]
    present, fields = {key for record in records for key in record}, {}
    for key in needed:
        usual = [column_name(names[key])] if key in names else FIELDS[key]
        if not (found := next((name for name in usual if name in present), None)):
            hint = f"name it with --field {key}=NAME, from {listed(sorted(present), 20)}"
            raise BadInput(
                Diagnostic(Code.MISSING_KEY, f"no row has a field {listed(usual, 1)}", hint)
            )
        fields[key] = found

    def label(document: Document, key: str, value: object) -> bool | None:
        word = "" if value is None else str(value).strip().casefold()
        if word and word not in _WORDS:
            hint = "write yes or no, pass or fail, true or false, or leave it empty"
            problems.error(
                Code.BAD_VALUE, document.place / fields[key], f"`{value}` is no label", hint
            )
        return _WORDS.get(word)

    rows = []
    for number, (document, record) in enumerate(zip(documents, records, strict=True), 1):
        values = {key: record.get(name) for key, name in fields.items()}
        row = _LabelledRow(
            str(record.get("id", f"row {number}")),
            document,
            values,
            label(document, "human", values["human"]),
        )
        if error := record.get("judge_error") if "verdict" in fields else None:
            row.why_unknown = str(error)
        elif "verdict" in fields:
            row.verdict = label(document, "verdict", values["verdict"])
        rows.append(row)
    return rows


async def _judge(rows: list[_LabelledRow], plan: Plan, eval: Eval) -> None:
    if eval.judge is None:
        hint = "give it a `judge` and a case with a `rubric`"
        raise BadInput(Diagnostic(Code.MISSING_KEY, f"eval `{eval.id}` uses no judge", hint))
    load_env_files(plan.env_files)
    secrets = frozenset(eval.secrets)
    setup = RunSetup(
        eval.judge,
        plan.root,
        "live",
        plan.root,
        False,
        plan.budget or Budget(),
        secrets,
        plan.env_files,
    )
    helpers, pending = Helpers(setup, eval), iter(rows)

    async def lane() -> None:
        for row in pending:
            texts = {key: "" if value is None else str(value) for key, value in row.values.items()}
            checks = (Check("rubric", "rubric", [{"text": texts["rubric"], "holds": True}]),)
            case = Case(row.name, texts["input"], [], (), checks, "", "", 1, row.document.place)
            trial = Trial(row.name, 0, 0, "live", "unknown", answer=Answer(texts["output"]))
            if texts["rubric"] and not helpers.why_hopeless:
                await score(trial, case, helpers)
            row.verdict = trial.status == "passed" if trial.scores else None
            row.why_unknown = helpers.redactor.text(
                "".join(trial.reasons) or helpers.why_hopeless or "it has no rubric"
            )

    try:
        await asyncio.gather(*(lane() for _ in range(_AT_ONCE)))
    finally:
        await helpers.close()


def _summary(rows: Sequence[_LabelledRow], source: Source) -> Calibration:
    labelled = [row for row in rows if row.human is not None]
    if not (both := [row for row in labelled if row.verdict is not None]):
        raise NotMeasured(
            "no row has both a label and a verdict"
            + "".join(f": {r.why_unknown}" for r in labelled[:1])
        )
    cells = (True, True), (False, False), (False, True), (True, False)
    counts = [sum((row.human, row.verdict) == cell for row in both) for cell in cells]
    agreed = counts[0] + counts[1]
    interval = binomtest(agreed, len(both)).proportion_ci(method="wilson")
    # Half a row in each cell, or a judge that has not erred yet would seem sure never to.
    shares = (np.array(counts) + 0.5) / (len(both) + 2)
    resampled = _kappa(np.random.default_rng(0).multinomial(len(both), shares, _RESAMPLES))
    kappa = float(_kappa(np.array([counts]))[0])
    low, high = (np.nan, np.nan) if np.isnan(kappa) else np.nanpercentile(resampled, [2.5, 97.5])
    return Calibration(
        source=source,
        true_passes=counts[0],
        true_fails=counts[1],
        false_passes=counts[2],
        false_fails=counts[3],
        rows=len(both),
        agreed=agreed,
        agreement=agreed / len(both),
        agreement_interval=(interval.low, interval.high),
        kappa=None if np.isnan(kappa) else kappa,
        kappa_interval=None if np.isnan(kappa) else (min(low, kappa), max(high, kappa)),
        disagreements=[row.name for row in both if row.human != row.verdict],
        unlabelled=len(rows) - len(labelled),
        unknown={row.name: row.why_unknown for row in labelled if row.verdict is None},
    )


def _kappa(counts: "np.typing.NDArray[np.int64]") -> "np.typing.NDArray[np.float64]":
    """For each row of true passes, true fails, false passes and false fails."""
    passes, fails, lenient, harsh = counts.T.astype(float)
    room = (passes + lenient) * (lenient + fails) + (passes + harsh) * (harsh + fails)
    with np.errstate(invalid="ignore"):
        return np.asarray(2 * (passes * fails - lenient * harsh) / room)
