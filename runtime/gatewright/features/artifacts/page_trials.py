"""The trials of the HTML page. Their texts are cut, so that a large run makes a usable page."""

import json
from pathlib import Path
from typing import NamedTuple, TypedDict

from gatewright.features.artifacts.page_checks import PageCheck, page_checks
from gatewright.gates.explaining.answers import answer_text
from gatewright.output.incremental import describe_calls
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.end_state import EndState
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.records.trial_index import TrialIndex
from gatewright.runtime.records.workspace_diffs import file_heading
from gatewright.runtime.scoring.marked_steps import marked_steps

# The trials of one run share this much room for text. One that did not pass gets several shares.
_RUN_CHARACTERS = 6_000_000
_SHARES_OF_A_FAILURE = 4
_LEAST_TRIAL_CHARACTERS = 160
_MOST_TRIAL_CHARACTERS = 20_000
# A trial shows one step, and two turns, for every so many characters of its room.
_STEP_CHARACTERS = 120
_TURNS_PER_STEP = 2


class _PageStep(TypedDict):
    # Its place in the whole trajectory, counted from 1.
    number: int
    name: str
    # Its arguments.
    given: str | None
    result: str | None
    # What is wrong with it.
    mark: str | None


class _PageTurn(NamedTuple):
    user: str
    reply: str


class _PageFile(NamedTuple):
    heading: str
    diff: str


class _PageWorkspace(TypedDict):
    files: list[_PageFile]
    # How many changed files are left out.
    more: int


class _PageTrial(TypedDict):
    """One trial. The page gets its `output`, and the other keys whose values are not empty."""

    status: str
    output: str | None
    reasoning: str | None
    fault: str | None
    # How many of its model calls an incremental check replayed.
    calls: str | None
    checks: list[PageCheck]
    steps: list[_PageStep]
    # How many steps are left out.
    more: int
    turns: list[_PageTurn]
    # The path that a dialogue took.
    path: str | None
    blame: str | None
    workspace: _PageWorkspace | None
    log: str | None


class PageTrials:
    """The trials of the run in a folder. Each is read when it is asked for."""

    def __init__(self, folder: Path) -> None:
        self._index = TrialIndex(folder)
        self._share = _RUN_CHARACTERS // max(len(self._index), 1)

    def read(self, case_id: str) -> list[Trial]:
        """Return the trials of a case in their order."""
        return list(self._index.read(self._index.lines_of(case_id)))

    def shown(self, trial: Trial) -> dict[str, object]:
        """Return what the page gets of one of them."""
        return _page_trial(trial, self.room_for(trial))

    def room_for(self, trial: Trial) -> int:
        """Return the characters that each part of a trial, such as its output or log, may take."""
        room = self._share if trial.status == "passed" else self._share * _SHARES_OF_A_FAILURE
        return max(min(room, _MOST_TRIAL_CHARACTERS), _LEAST_TRIAL_CHARACTERS)


def _page_trial(trial: Trial, room: int) -> dict[str, object]:
    most_steps = max(room // _STEP_CHARACTERS, 1)
    steps = _steps(trial, most_steps, room)
    page_trial = _PageTrial(
        status=trial.status,
        output=_cut(answer_text(trial), room) if trial.answer else None,
        reasoning=_reasoning(trial, room),
        fault=_cut(f"{trial.fault.kind}: {trial.fault.message}", room) if trial.fault else None,
        calls=describe_calls(trial.replay) if trial.replay else None,
        checks=page_checks(trial, room),
        steps=steps,
        more=len(trial.trajectory or []) - len(steps),
        turns=_turns(trial, most_steps * _TURNS_PER_STEP, room),
        path=_dialogue_path(trial),
        blame=trial.blame,
        workspace=_workspace(trial.end_state, most_steps, room) if trial.end_state else None,
        log=None if trial.status == "passed" else trial.log[-room:],
    )
    return {key: value for key, value in page_trial.items() if value or key == "output"}


def _reasoning(trial: Trial, room: int) -> str | None:
    holder = trial.answer or trial.fault
    return _cut(holder.reasoning, room) if holder and holder.reasoning else None


def _steps(trial: Trial, most: int, room: int) -> list[_PageStep]:
    """Return the first steps, except that a marked one is never left out for one that is not."""
    trajectory = trial.trajectory or []
    marks = marked_steps(trial)
    marked_first = sorted(range(len(trajectory)), key=lambda index: index not in marks)
    shown = sorted(marked_first[:most])
    # Each step has two texts: its arguments and its result.
    text_room = max(room // max(2 * len(shown), 1), _STEP_CHARACTERS)
    return [_step(trajectory[index], index + 1, marks.get(index), text_room) for index in shown]


def _step(event: Event, number: int, mark: str | None, room: int) -> _PageStep:
    words: list[str] = [event.kind]
    if event.name:
        words.append(event.name)
    if event.node:
        words.append(f"({event.node})")
    return _PageStep(
        number=number,
        name=" ".join(words),
        given=None if event.arguments is None else _cut(event.arguments, room),
        result=None if event.result is None else _cut(event.result, room),
        mark=None if mark is None else _cut(mark, room),
    )


def _turns(trial: Trial, most: int, room: int) -> list[_PageTurn]:
    if not trial.exchanges:
        return []
    exchanges = trial.exchanges[:most]
    text_room = room // len(exchanges)
    return [
        _PageTurn(_cut(exchange.user, text_room), _cut(exchange.output, text_room))
        for exchange in exchanges
    ]


def _workspace(end_state: EndState, most: int, room: int) -> _PageWorkspace:
    shown = end_state.changes[:most]
    text_room = max(room // max(len(shown), 1), _STEP_CHARACTERS)
    files = [_PageFile(file_heading(file), _cut(file.diff, text_room)) for file in shown]
    more = len(end_state.changes) - len(shown) + end_state.unlisted
    return _PageWorkspace(files=files, more=more)


def _dialogue_path(trial: Trial) -> str | None:
    details = next((score.details for score in trial.scores if score.scorer == "dialogue"), None)
    if not isinstance(details, dict):
        return None
    return f"{details['path'] or 'no declared path'} ({details['standing']})"


def _cut(value: object, most: int) -> str:
    """Return the start of a text, or of the JSON of another value, and say if there is more."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if len(text) <= most:
        return text
    return f"{text[:most]}… ({len(text):,} characters in all)"
