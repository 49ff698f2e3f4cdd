"""Bounded proposals: for each cause of failure, where to look and how to know that it is mended."""

import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.files import write_atomically
from gatewright.compiler.repository.ignored import ignored_files
from gatewright.features.diagnosis.advice import RISKS_BY_KIND_OF_SURFACE, advice_for
from gatewright.features.diagnosis.causes import Cause
from gatewright.features.diagnosis.diagnose import Diagnosis
from gatewright.features.diagnosis.ranking import (
    CHANGED_WEIGHT,
    PROVEN_WEIGHT,
    TargetFile,
    rank_files,
    surface_files,
)
from gatewright.features.diagnosis.versions import target_of_run
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.output.hiding import hidden_json
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.runs import read_stored
from gatewright.runtime.records.stored_cases import StoredCase
from gatewright.spec.diagnostics import listed

PROPOSALS_FILE = "proposals.json"
_FILE_IN_DIFF = re.compile(r"(?m)^\+\+\+ b/(.+)")
_MOST_CASES = 20
# The kinds of cause that no edit of the target can mend.
_OUTSIDE_THE_TARGET = ("unavailable", "scorer", "not-run")
_MODES_BY_SOURCE = {"stub": "stub", "replayed": "replay"}


class Proposal(Record):
    """A change that might mend one cause of failure, and how to check it."""

    id: str
    cause: str
    action: str
    cases: list[str]
    reason: str
    surface: str
    files: list[TargetFile]
    risks: list[str]
    # The commands to run after the change, and what must then hold.
    validation: list[str]
    acceptance: list[str]
    # A unified diff of those files, or why the writer gave none.
    diff: str | None = None
    no_diff: str | None = None


class Proposals(Record):
    """What might mend the failures of a run."""

    format: Literal[1] = 1
    run: str
    proposals: list[Proposal]


def make_proposals(stored: StoredRun, diagnosis: Diagnosis, limit: int) -> Proposals:
    """Return a proposal for each of the first causes that an edit of the target could mend."""
    plan = stored.plan
    files = surface_files(plan, target_of_run(plan, stored.run))
    proposals: list[Proposal] = []
    for cause in diagnosis.causes:
        if len(proposals) == limit:
            break
        cases = cause.cases[:_MOST_CASES]
        # A second symptom of the same cases needs no proposal of its own.
        is_covered = any(set(cases).issubset(proposal.cases) for proposal in proposals)
        if is_covered or _is_outside_the_target(cause, diagnosis):
            continue
        inputs = [case.input for case in stored_cases(stored, cases)]
        ranked = rank_files(plan, diagnosis, cause, inputs, files)
        proposals.append(_proposal(f"p{len(proposals) + 1}", diagnosis, cause, cases, ranked))
    return Proposals(run=stored.run.id, proposals=proposals)


def _is_outside_the_target(cause: Cause, diagnosis: Diagnosis) -> bool:
    if cause.kind == "environment":
        return not (diagnosis.blame and diagnosis.blame.at_fault)
    return cause.kind in _OUTSIDE_THE_TARGET


def stored_cases(stored: StoredRun, case_ids: Iterable[str]) -> list[StoredCase]:
    """Return those of the cases that are kept with the run."""
    cases = stored.cases.cases
    return [cases[case_id] for case_id in case_ids if case_id in cases]


def read_proposals(stored: StoredRun) -> Proposals | None:
    """Return the proposals that are kept with a run, or None if none were made."""
    file = stored.folder / PROPOSALS_FILE
    if not file.is_file():
        return None
    return _without_private_diffs(read_stored(file, Proposals), stored.plan)


def _without_private_diffs(proposals: Proposals, plan: Plan) -> Proposals:
    """Return the proposals without any diff of a file that git ignores now."""
    kept = []
    for proposal in proposals.proposals:
        files = [plan.repository / name for name in _FILE_IN_DIFF.findall(proposal.diff or "")]
        if ignored_files(files, plan.repository):
            no_diff = "it edits a file that git ignores"
            proposal = proposal.model_copy(update={"diff": None, "no_diff": no_diff})
        kept.append(proposal)
    return Proposals(run=proposals.run, proposals=kept)


def write_proposals(run_folder: Path, proposals: Proposals) -> None:
    """Keep the proposals with their run."""
    write_atomically(
        run_folder / PROPOSALS_FILE, hidden_json(proposals.model_dump_json()).encode() + b"\n"
    )


def _proposal(
    id: str, diagnosis: Diagnosis, cause: Cause, cases: list[str], files: list[TargetFile]
) -> Proposal:
    likeliest = files[0]
    action = advice_for(cause.kind).action
    if likeliest.relevance >= CHANGED_WEIGHT:
        action = f"Undo or correct the change to `{likeliest.surface}`"
    verb = "passes" if len(cases) == 1 else "pass"
    return Proposal(
        id=id,
        cause=cause.summary,
        action=action,
        cases=cases,
        reason=cause.example.reason,
        surface=likeliest.surface,
        files=files,
        risks=_risks(likeliest),
        validation=_validation_commands(diagnosis, cases),
        acceptance=[
            f"{listed(cases)} {verb}.",
            "No other case regresses on the full split.",
            "No case, scorer or baseline is edited, and `check` has no critical finding.",
        ],
    )


def _risks(file: TargetFile) -> list[str]:
    risks = []
    kind = file.surface.partition(":")[0]
    if kind in RISKS_BY_KIND_OF_SURFACE:
        risks.append(RISKS_BY_KIND_OF_SURFACE[kind])
    risks.append("An answer that is fitted to these cases passes the eval and helps nobody.")
    if file.relevance < PROVEN_WEIGHT:
        risks.append("The surface is a guess from the evidence listed, and was not tried.")
    return risks


def _validation_commands(diagnosis: Diagnosis, cases: Sequence[str]) -> list[str]:
    """Return the commands that try the cases, then the whole eval, and then look for shortcuts."""
    run_all = ["run", diagnosis.target, diagnosis.eval]
    run_cases = run_all + [f"--case={case_id}" for case_id in cases]
    if diagnosis.source in _MODES_BY_SOURCE:
        run_cases += ["--mode", _MODES_BY_SOURCE[diagnosis.source]]

    commands = [run_cases]
    if diagnosis.gate:
        commands.append(["gate", diagnosis.gate])
    else:
        commands += [run_all, ["compare", diagnosis.run, "latest"]]
    commands.append(["check"])
    return [shlex.join(["gatewright", *command]) for command in commands]
