"""The trials of the HTML page. Their texts are cut, so that a large run makes a usable page."""

from pathlib import Path
from typing import NamedTuple, TypedDict

from gatewright.features.artifacts.page_checks import PageCheck, page_checks
from gatewright.features.artifacts.page_conversation import PageConversations, PageItem
from gatewright.features.artifacts.page_room import PageRoom, words_left_out
from gatewright.gates.explaining.answers import answer_text
from gatewright.output.conversation import conversation_items
from gatewright.output.conversation_items import describe_spending
from gatewright.output.incremental import describe_calls
from gatewright.runtime.records.end_state import EndState
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.records.trial_index import TrialIndex
from gatewright.runtime.records.workspace_diffs import file_heading
from gatewright.spec.cuts import fair_length, keep_both_ends, keep_end, keep_start

# A trial shows one changed file for every so many characters of its room.
_FILE_CHARACTERS = 120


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
    fault: str | None
    # The words that are cut from its output, or else from its fault, for a search.
    words: str | None
    # How many of its model calls an incremental check replayed.
    calls: str | None
    checks: list[PageCheck]
    conversation: list[PageItem]
    # Its model calls, tokens, cost and time.
    spent: str
    # The path that a dialogue took.
    path: str | None
    blame: str | None
    workspace: _PageWorkspace | None
    log: str | None


class PageTrials:
    """The trials of the run in a folder. Each is read when it is asked for."""

    def __init__(self, folder: Path) -> None:
        self._index = TrialIndex(folder)
        self._conversations = PageConversations()
        # The texts of the case last read that a search can find already.
        self._searchable: set[str] = set()
        self.room = PageRoom(len(self._index))

    def read(self, case_id: str) -> list[Trial]:
        """Return the trials of a case in their order."""
        self._searchable.clear()
        return list(self._index.read(self._index.lines_of(case_id)))

    def shown(self, trial: Trial, room: int) -> dict[str, object]:
        """Return what the page gets of a trial, with `room` characters for each of its parts."""
        output = answer_text(trial)
        fault = f"{trial.fault.kind}: {trial.fault.message}" if trial.fault else None
        page_trial = _PageTrial(
            status=trial.status,
            output=output and keep_both_ends(output, room),
            fault=fault and keep_both_ends(fault, room),
            words=self._words_to_search(output or fault or "", room),
            calls=describe_calls(trial.replay) if trial.replay else None,
            checks=page_checks(trial, room),
            conversation=self.conversation(trial, room),
            spent=describe_spending(trial),
            path=_dialogue_path(trial),
            blame=trial.blame,
            workspace=_workspace(trial.end_state, room) if trial.end_state else None,
            log=None if trial.status == "passed" else keep_end(trial.log, room),
        )
        return {key: value for key, value in page_trial.items() if value or key == "output"}

    def conversation(self, trial: Trial, room: int) -> list[PageItem]:
        """Return the conversation of a trial, which may be one of an earlier run."""
        items = conversation_items(trial)
        return self._conversations.of(items, room) if items else []

    def _words_to_search(self, text: str, room: int) -> str | None:
        """Return the words that are cut from a text, unless another trial of its case has them."""
        if text in self._searchable:
            return None
        self._searchable.add(text)
        return words_left_out(text, room)


def _workspace(end_state: EndState, room: int) -> _PageWorkspace:
    shown = end_state.changes[: max(room // _FILE_CHARACTERS, 1)]
    most = max(fair_length((file.diff for file in shown), room), _FILE_CHARACTERS)
    files = [_PageFile(file_heading(file), keep_start(file.diff, most)) for file in shown]
    more = len(end_state.changes) - len(shown) + end_state.unlisted
    return _PageWorkspace(files=files, more=more)


def _dialogue_path(trial: Trial) -> str | None:
    details = next((score.details for score in trial.scores if score.scorer == "dialogue"), None)
    if not isinstance(details, dict):
        return None
    return f"{details['path'] or 'no declared path'} ({details['standing']})"
