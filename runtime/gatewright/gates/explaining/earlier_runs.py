"""The stored runs that hold trials of the old agent, which cost nothing to show."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from gatewright.compiler.plan.services import is_unseen_service
from gatewright.compiler.repository.files import write_atomically
from gatewright.gates.baselines.references import Origin
from gatewright.gates.confirming.pairing import Pairing
from gatewright.gates.explaining.trial_pairs import EarlierRun
from gatewright.gates.verdict import GateResult
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.redaction.hidden_trials import hidden_again
from gatewright.runtime.records.repeated_texts import TextPacker
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import (
    RUN_FILE,
    TRIALS_FILE,
    Run,
    find_runs,
    partner_folder,
    read_run_outline,
    read_trials,
)
from gatewright.runtime.records.trial import Trial

# In a gate's run, this holds the runs that only explain it. No re-run or `latest` looks there.
EXPLAINING_FOLDER = "before"
# In that, this holds a copy of the earlier trials that the verdict shows.
_SHOWN_FOLDER = "shown"
_MOST_STORED_RUNS = 2


def runs_of_check(folder: Path, result: GateResult, pairing: Pairing | None) -> list[EarlierRun]:
    """Return the runs that the check in a folder made of an older agent, if they were sound."""
    runs = []
    if pairing and not pairing.refusal and result.paired_baseline:
        for old in pairing.runs:
            runs.append(EarlierRun("paired", partner_folder(folder, old.run), old.commit))
    control = result.control
    if control and control.run and not control.commit:
        runs.append(EarlierRun("control", folder.with_name(Path(control.run).name), result.base))
    return [run for run in runs if (run.folder / TRIALS_FILE).is_file()]


def runs_of_agent(
    runs_dir: Path, results: Results, origin: Origin, other_than: str
) -> list[EarlierRun]:
    """Return some stored runs of the agent behind a baseline's results, the likeliest first."""
    files = runs_dir.glob(f"*-{origin.target}-{results.eval}-*/{RUN_FILE}")
    stored = [
        (folder, run)
        for folder, run in find_runs(files, read_run_outline)
        if run.id != other_than and run.source == results.source and _is_of(origin, run)
    ]
    stored.sort(key=lambda each: _likeness(each[1], results), reverse=True)
    return [
        EarlierRun.of_stored(folder, run, is_doubtful=True)
        for folder, run in stored[:_MOST_STORED_RUNS]
        if (folder / TRIALS_FILE).is_file()
    ]


def keep_shown_trials(folder: Path, trials: Sequence[Trial], redactor: Redactor) -> None:
    """Copy earlier trials into a gate's run, which then shows them wherever it is taken.

    They may have been stored before one of today's secrets was declared.
    """
    if trials:
        file = folder / EXPLAINING_FOLDER / _SHOWN_FOLDER / TRIALS_FILE
        file.parent.mkdir(parents=True, exist_ok=True)
        packer = TextPacker()
        write_atomically(file, (hidden_again(trial, redactor, packer) for trial in trials))


def shown_trials(folder: Path) -> Iterable[Trial]:
    """Return the earlier trials that are kept in a gate's run."""
    shown = folder / EXPLAINING_FOLDER / _SHOWN_FOLDER
    return read_trials(shown) if (shown / TRIALS_FILE).is_file() else ()


def _is_of(origin: Origin, run: Run) -> bool:
    """Return whether a run is known to be of this agent, and of no other version."""
    if not run.finished or run.is_auxiliary or run.edited_files:
        return False
    if (run.target, run.prompt_variant) != (origin.target, origin.prompt_variant):
        return False
    is_fingerprinted = run.loaded_is_complete and not any(map(is_unseen_service, run.surfaces))
    return (is_fingerprinted or _is_refresh(run)) and origin.is_same_agent(Origin.of(run))


def _is_refresh(run: Run) -> bool:
    return run.purpose.startswith("baseline")


def _likeness(run: Run, results: Results) -> tuple[object, ...]:
    summary = results.summary
    has_its_figures = (run.summary.trials, run.summary.score) == (summary.trials, summary.score)
    return has_its_figures, _is_refresh(run), run.started
