"""Read trials that another harness ran: `<variant>/<task>[/<run>]/timing.json`."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from gatewright.compiler.plan import Case, Check
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.json_reader import read_json
from gatewright.compiler.readers.source import read_source
from gatewright.features.variants.benchmark import BenchmarkTrial, VariantMeasurement
from gatewright.features.variants.paths import display_path
from gatewright.features.variants.tasks import TaskIndex
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.results import Results, summarise
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.records.trial import Score, Trial
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import listed

_TIMING_FILE = "timing.json"
# Any of these may say whether the run passed.
_OUTCOME_FILES = (_TIMING_FILE, "result.json", "grading.json")
_RUN_FOLDER_NAME = re.compile(r"(run.?)?\d+")
_DATA_FOLDER_NAMES = ("outputs", "inputs")
_IMPLAUSIBLE_AMOUNT = 1e15
# The one check of each task, which stands for the other harness's grading.
_CAPTURED_CHECK = Check(metric="captured", scorer="captured", config=None)


def read_captured(folder: Path, tasks: TaskIndex) -> VariantMeasurement:
    """Read the runs in one variant's folder. They count only if every task's are whole."""
    trials = []
    reasons = []
    stray_folders = []
    for task_folder in _subfolders(folder):
        task = tasks.id_of_folder(task_folder.name)
        if task is None:
            stray_folders.append(task_folder.name)
            continue
        for run_folder in _run_folders(task_folder):
            trial = _read_trial(task, run_folder)
            trials.append(trial)
            if trial.lost_fields:
                reasons.append(_describe_loss(trial, run_folder))

    reasons.extend(_describe_missing_tasks(folder, trials, tasks))
    if stray_folders:
        reasons.append(f"the task file has no task {listed(stray_folders)}")
    results = None if reasons else _as_results(folder.name, trials, tasks)
    return VariantMeasurement(trials, reasons, results, display_path(folder))


def _describe_loss(trial: BenchmarkTrial, run_folder: Path) -> str:
    loss = f"{display_path(run_folder)} has lost {listed(trial.lost_fields)}"
    if _read_object(run_folder / _TIMING_FILE):
        return loss
    return f"{loss}, with no readable {_TIMING_FILE}"


def _describe_missing_tasks(
    folder: Path, trials: Sequence[BenchmarkTrial], tasks: TaskIndex
) -> Iterator[str]:
    tasks_run = {trial.task for trial in trials}
    missing = [id for id in tasks.places if id not in tasks_run]
    if not trials:
        yield f"{display_path(folder)} has no captured run"
    elif missing:
        yield f"there is no run of the task {listed(missing)}"


def _subfolders(folder: Path) -> list[Path]:
    """Return the folders inside one, without those that are hidden."""
    return sorted(path for path in folder.glob("[!.]*") if path.is_dir())


def _run_folders(task_folder: Path) -> list[Path]:
    """Return the runs of a task. Its own folder is one if it has an outcome, or holds no other."""
    runs = [folder for folder in _subfolders(task_folder) if _is_run(folder, task_folder)]
    if _has_outcome_file(task_folder) or not runs:
        return [task_folder, *runs]
    return runs


def _is_run(folder: Path, task_folder: Path) -> bool:
    if _has_outcome_file(folder) or _RUN_FOLDER_NAME.fullmatch(folder.name):
        return True
    # It may be a run that has lost its files. Beside the task's own outcome, it holds only data.
    return not _has_outcome_file(task_folder) and folder.name not in _DATA_FOLDER_NAMES


def _has_outcome_file(folder: Path) -> bool:
    return any((folder / name).exists() for name in _OUTCOME_FILES)


def _read_object(file: Path) -> Mapping[str, object]:
    """Return the JSON object in a file, or an empty one if there is none to be read."""
    source = read_source(file, None, Problems())
    if not source:
        return {}
    document = read_json(source, Problems())
    if document and isinstance(document.value, dict):
        return document.value
    return {}


def _read_trial(task: str, run_folder: Path) -> BenchmarkTrial:
    timing = _read_object(run_folder / _TIMING_FILE)
    tokens = _as_amount(timing.get("total_tokens"))
    return BenchmarkTrial(
        task=task,
        passed=_read_outcome(run_folder),
        time_seconds=_seconds(timing),
        tokens=None if tokens is None else math.ceil(tokens),
    )


def _seconds(timing: Mapping[str, object]) -> float | None:
    milliseconds = _as_amount(timing.get("duration_ms"))
    if milliseconds is not None:
        return milliseconds / 1000
    return _as_amount(timing.get("total_duration_seconds"))


def _as_amount(value: object) -> float | None:
    """Return a positive number, or None. Harnesses write 0 for a figure that they did not get."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if 0 < value < _IMPLAUSIBLE_AMOUNT else None


def _read_outcome(run_folder: Path) -> bool | None:
    """Return whether the run passed, or None if no file says so or two contradict each other."""
    outcomes = {_outcome_in(_read_object(run_folder / name)) for name in _OUTCOME_FILES}
    outcomes.discard(None)
    return outcomes.pop() if len(outcomes) == 1 else None


def _outcome_in(document: Mapping[str, object]) -> bool | None:
    """Return the document's `passed`, or else whether all the expectations that it lists held."""
    passed = _passed_flag(document)
    if passed is not None:
        return passed
    expectations = as_list(document.get("expectations") or document.get("assertion_results"))
    flags = [_passed_flag(expectation) for expectation in expectations]
    if not flags or None in flags:
        return None
    return all(flags)


def _passed_flag(value: object) -> bool | None:
    passed = value.get("passed") if isinstance(value, Mapping) else None
    return passed if isinstance(passed, bool) else None


def _as_results(variant: str, trials: Sequence[BenchmarkTrial], tasks: TaskIndex) -> Results:
    """Fold captured trials as if they had run here, so that one comparison serves both kinds."""
    tally = Tally({id: _as_case(id, place) for id, place in tasks.places.items()})
    for trial in trials:
        tally.add(_as_trial(trial, number=tally.count(trial.task)))
    cases = tally.results()
    return Results(
        target=variant,
        eval="tasks",
        source="live",
        surfaces={},
        scorers={},
        summary=summarise(cases),
        cases=cases,
    )


def _as_case(id: str, place: Place) -> Case:
    return Case(
        id=id,
        input="",
        turns=[],
        tags=(),
        checks=(_CAPTURED_CHECK,),
        fingerprint=id,
        input_fingerprint=id,
        min_trials=1,
        place=place,
    )


def _as_trial(captured: BenchmarkTrial, number: int) -> Trial:
    passed = bool(captured.passed)
    score = Score(
        metric=_CAPTURED_CHECK.metric,
        value=float(passed),
        passed=passed,
        reason="",
        weight=1,
        provenance="heuristic",
        scorer=_CAPTURED_CHECK.scorer,
        version=1,
    )
    return Trial(
        case=captured.task,
        number=number,
        seed=0,
        source="live",
        status="passed" if passed else "failed",
        score=score.value,
        scores=(score,),
        usage=Usage(tokens=captured.tokens),
        latency=captured.time_seconds,
    )
