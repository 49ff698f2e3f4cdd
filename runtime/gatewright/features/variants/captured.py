"""Read trials that another harness ran: `<variant>/<task>[/<run>]/timing.json`."""

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from gatewright.compiler.loading.case_files import read_task_file
from gatewright.compiler.plan import Case, Check
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.json_reader import read_json
from gatewright.compiler.readers.source import read_source
from gatewright.features.variants.benchmark import Measured, Reading
from gatewright.features.variants.static import shown
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.results import Results, summarise
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.records.trial import Score, Trial
from gatewright.spec.base import as_list, as_text
from gatewright.spec.diagnostics import Code, listed

_TIMING = "timing.json"
_OUTCOMES = (_TIMING, "result.json", "grading.json")


class Tasks:
    """The ids of a task file. Their input files and rubrics were the other harness's concern."""

    def __init__(self, file: Path) -> None:
        problems = Problems()
        self.places: dict[str, Place] = {}
        self._by_folder: dict[str, str] = {}
        for value, place in read_task_file(file, problems):
            written = value if isinstance(value, dict) else {}
            id = as_text(written.get("id"))
            if not (isinstance(id, str) and id.strip()):
                problems.error(Code.MISSING_KEY, place, "the task has no `id`", "add one")
            elif self.places.setdefault(id := id.strip(), place) != place:
                message = f"another task has the id `{id}`"
                problems.error(Code.DUPLICATE_ID, place / "id", message, "rename one")
            else:
                names = f"eval-{id}", written.get("name"), written.get("eval_name")
                self._by_folder |= {name: id for name in names if isinstance(name, str)}
        problems.finish()

    def of_folder(self, name: str) -> str | None:
        return name if name in self.places else self._by_folder.get(name)


def read_captured(folder: Path, tasks: Tasks) -> Measured:
    measured = Measured(folder=shown(folder))
    extra = []
    for each in _folders(folder):
        if (id := tasks.of_folder(each.name)) is None:
            extra.append(each.name)
            continue
        for run in _runs(each):
            measured.readings.append(reading := _reading(id, run))
            if lost := [key for key, value in reading._asdict().items() if value is None]:
                why = "" if _document(run / _TIMING) else f", with no readable {_TIMING}"
                measured.reasons.append(f"{shown(run)} has lost {listed(lost)}{why}")
    seen = {reading.task for reading in measured.readings}
    if not seen:
        measured.reasons.append(f"{shown(folder)} has no captured run")
    elif absent := [id for id in tasks.places if id not in seen]:
        measured.reasons.append(f"there is no run of the task {listed(absent)}")
    if extra:
        measured.reasons.append(f"the task file has no task {listed(extra)}")
    if not measured.reasons:
        measured.results = _results(folder.name, measured.readings, tasks)
    return measured


def _folders(folder: Path) -> list[Path]:
    return sorted(each for each in folder.glob("[!.]*") if each.is_dir())


def _runs(task: Path) -> Iterator[Path]:
    """Beside a task's own files, a folder such as `outputs` is no run."""

    def has_files(folder: Path) -> bool:
        return any((folder / name).exists() for name in _OUTCOMES)

    def is_run(folder: Path) -> bool:
        is_likely = not has_files(task) and folder.name not in ("outputs", "inputs")
        return has_files(folder) or is_likely or bool(re.fullmatch(r"(run.?)?\d+", folder.name))

    inner = [*filter(is_run, _folders(task))]
    yield from [task] if has_files(task) or not inner else []
    yield from inner


def _document(file: Path) -> Mapping[str, object]:
    source = read_source(file, None, Problems())
    document = source and read_json(source, Problems())
    return document.value if document and isinstance(document.value, dict) else {}


def _reading(task: str, run: Path) -> Reading:
    timing = _document(run / _TIMING)
    milliseconds, tokens = _amount(timing.get("duration_ms")), _amount(timing.get("total_tokens"))
    seconds = milliseconds / 1000 if milliseconds else _amount(timing.get("total_duration_seconds"))
    # Files that contradict each other say nothing.
    outcomes = {_passed(_document(run / name)) for name in _OUTCOMES} - {None}
    passed = outcomes.pop() if len(outcomes) == 1 else None
    return Reading(task, passed, seconds, None if tokens is None else math.ceil(tokens))


def _amount(value: object) -> float | None:
    """Harnesses write 0 for a figure that they did not get."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if 0 < value < 1e15 else None


def _passed(document: Mapping[str, object]) -> bool | None:
    if isinstance(passed := document.get("passed"), bool):
        return passed
    graded = document.get("expectations") or document.get("assertion_results")
    each = [one.get("passed") if isinstance(one, dict) else None for one in as_list(graded)]
    return all(each) if each and all(isinstance(one, bool) for one in each) else None


def _results(variant: str, readings: list[Reading], tasks: Tasks) -> Results:
    """As trials, so that the one comparison serves these too."""
    check = Check("captured", "captured", None)
    tally = Tally(
        {id: Case(id, "", [], (), (check,), id, id, 1, at) for id, at in tasks.places.items()}
    )
    for task, passed, seconds, tokens in readings:
        value = float(bool(passed))
        trial = Trial(task, tally.count(task), 0, "live", "passed" if passed else "failed")
        trial.score, trial.usage, trial.latency = value, Usage(tokens=tokens), seconds
        trial.scores = (
            Score(check.metric, value, bool(passed), "", 1, "heuristic", check.scorer, 1),
        )
        tally.add(trial)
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
