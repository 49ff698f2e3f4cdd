"""A run's verdict, kept beside it with all that is needed to reach that verdict again."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.files import write_atomically
from gatewright.gates.bars import Bar
from gatewright.gates.confirming.pairing import Pairing
from gatewright.gates.evaluation.evaluate import Evaluation
from gatewright.gates.running.gate_run import GateRun
from gatewright.gates.verdict import Finding, GateResult
from gatewright.runtime.records.base import SparseRecord
from gatewright.runtime.records.long_json import stored_line
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.redaction.reports import ReportRedactor
from gatewright.runtime.records.runs import RUN_FILE, Run, partner_folder, read_run, read_stored
from gatewright.runtime.records.stored_cases import write_cases

JUDGED_FILE = "judged.json"
# The version of the method. Raise it whenever the same trials may come to another verdict.
METHOD = 2


class Judged(SparseRecord):
    """What a run was held to, and how it came out."""

    left_out_at_default = ("method", "waives_drift", "pairing")

    format: Literal[1]
    method: int = Field(1, description="By which it was judged: 1 in release 0.1.0, and 2 since.")
    bars: list[Bar] = Field(description="The first is the one compared with.", min_length=1)
    own: Bar = Field(description="The gate's own, which says whether the baseline is stale.")
    most_trials: int | None = Field(
        description="Of a case, where the gate chose the trials as it went. Else null."
    )
    given: list[Finding] = Field(description="Those that came from files or from other runs.")
    stopped: str | None = None
    waives_drift: bool = Field(True, description="False in a scheduled run, which fails on drift.")
    pairing: Pairing | None = Field(None, description="Where an old agent was asked for.")
    result: GateResult

    @classmethod
    def of(
        cls, gate_run: GateRun, evaluation: Evaluation, own_bar: Bar, result: GateResult
    ) -> "Judged":
        """Return the record of how a run came to its result."""
        return cls(
            format=1,
            method=METHOD,
            bars=list(evaluation.bars),
            own=own_bar,
            most_trials=gate_run.most_trials,
            given=list(evaluation.outside_findings),
            stopped=gate_run.outcome.why_cut_short,
            waives_drift=gate_run.waives_drift,
            pairing=Pairing.of(gate_run.old_runs, gate_run.refusal),
            result=result,
        )


def write_judged(plan: Plan, outcome: Outcome, judged: Judged) -> None:
    """Store the verdict and the cases beside the run, with secrets hidden."""
    # The run is named by its id, since its path is of this machine and a bundle travels.
    result = judged.result.model_copy(update={"run": outcome.run.id})
    write_cases(outcome.folder, outcome.cases, plan)
    judged = judged.model_copy(update={"result": result})
    write_atomically(outcome.folder / JUDGED_FILE, stored_line(judged, ReportRedactor(plan).json))


def read_judged(folder: Path) -> Judged | None:
    """Return the verdict that is stored in a run's folder, or None if no gate made the run."""
    file = folder / JUDGED_FILE
    if not file.is_file():
        return None
    judged = read_stored(file, Judged)
    # The file mostly has one baseline several times, which is kept once.
    own = judged.own.baseline
    bars = [replace(bar, baseline=own) if bar.baseline == own else bar for bar in judged.bars]
    return judged.model_copy(update={"bars": bars})


def read_confirming_runs(folder: Path, judged: Judged) -> list[Run]:
    """Return the old agents' runs in a run's folder, if its verdict rests on them."""
    if not (judged.pairing and judged.result.paired_baseline):
        return []
    files = [partner_folder(folder, stored.run) / RUN_FILE for stored in judged.pairing.runs]
    return [read_run(file) for file in files if file.is_file()]
