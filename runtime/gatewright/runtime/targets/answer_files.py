"""Find the files in which an agent keeps its answers, to give them again.

Such a file was written when the agent first gave an answer, and holds that answer. When the agent
gives it again, the file is read and is not written. A log is never read, and a counter or a memory
is written every time. This works for an agent in any language, since it goes by the files' times.
"""

import json
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from gatewright.compiler.repository.files import make_ignored_folder, write_atomically
from gatewright.compiler.repository.git import git
from gatewright.runtime.contract.request import Request
from gatewright.runtime.dependencies.ledger import Ledger
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.records.runs import RUN_FILE, TRIALS_FILE
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.fingerprint import fingerprint

_SKIPPED = frozenset([".git", ".gatewright", "__pycache__", "node_modules", "site-packages"])
# These bound the search. The first requests are enough to show a cache.
_MOST_REQUESTS = 200
_MOST_ENTRIES = 10_000
_MOST_FILES = 1000
_MOST_BYTES = 2**24
_SOUGHT_CHARACTERS = 60
# The search is made at the first repeat, and then each time that there are this many times more.
_SEARCH_GROWTH = 8
# How far a file's times may lag behind the clock.
_TICK_SECONDS = 0.02
_MOST_PAUSES = 3


class _FirstAnswer(NamedTuple):
    """The first answer to a request in this run."""

    request: Request
    # How its output starts.
    opening: str
    # When its process was given the request, by `time.time`.
    began: float

    @property
    def name(self) -> str:
        """Return a name for the request and its answer that holds in any run."""
        return fingerprint([self.request.input, self.request.turns, self.opening])


class _Notes(NamedTuple):
    """What one run tells the next."""

    # The files that hold each answer, by its name.
    files: dict[str, list[str]]
    # Those that proved to be a cache, though they are written every time.
    rewritten: list[str]


class AnswerFiles:
    """The files of the project that the agent has written its answers to, in any run."""

    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        self._notes_file = setup.root / ".gatewright" / "answer-files" / f"{setup.target.id}.json"
        self._started = time.time()
        self._answers: dict[int, _FirstAnswer] = {}
        self._repeats = 0
        self._next_search = 1
        self._pauses = 0
        # The files that hold each answer, by its name: of earlier runs, and of this one.
        notes = self._read_notes()
        self._earlier = notes.files
        self._found: dict[str, list[str]] = {}
        for file in {file for files in self._earlier.values() for file in files}:
            _mark_unread(file)
        # What the agent wrote as it started.
        self._prepared: list[bytes] = []
        # The hash of each file that the latest search found, and when that was.
        self._contents: dict[str, int] = {}
        self._searched = self._started
        # The caches that are written back even where nothing was added, with their hashes.
        self._rewritten = {file: hash(_read_unnoticed(file)) for file in notes.rewritten}

    def note_prepared(self) -> None:
        """Note what the agent has written before it was asked anything, such as an index."""
        self._prepared = [_read_unnoticed(file) for file, _ in self._written_files()]

    def note_answer(self, key: int, attempt: Attempt, output: str) -> None:
        """Keep the first answer to the request with this key, to look for it later."""
        if key not in self._answers and len(self._answers) < _MOST_REQUESTS:
            self._answers[key] = _as_first_answer(attempt, output)

    def cache_behind(
        self, key: int, attempt: Attempt, output: str, was_less_work: bool
    ) -> str | None:
        """Return the file from which an answer has just come, if it came from one."""
        first = self._answers.get(key)
        if first is None:
            self.note_answer(key, attempt, output)
        elif output.startswith(first.opening):
            self._repeats += 1
            if self._repeats == self._next_search:
                self._next_search *= _SEARCH_GROWTH
                self._found = self._search()
        if not (self._earlier or self._found):
            return None
        answer = _as_first_answer(attempt, output)
        for file in self._earlier.get(answer.name, ()):
            if _was_only_read(file, since=self._started) or self._is_rewritten_again(file):
                return os.path.relpath(file, self._setup.root)
        for file in self._found.get(answer.name, ()) if first else ():
            if _was_only_read(file, since=answer.began - _TICK_SECONDS):
                return os.path.relpath(file, self._setup.root)
            if was_less_work and self._was_written_back(file, since=answer.began):
                self._rewritten[file] = self._contents[file]
                return os.path.relpath(file, self._setup.root)
            self._let_the_clock_tick()
        return None

    def save(self) -> None:
        """Note the files for later runs, in which a cache would answer from the first trial on."""
        found = self._search()
        if not found or self._was_edited():
            return
        with suppress(OSError):
            make_ignored_folder(self._notes_file.parent.parent)
            self._notes_file.parent.mkdir(exist_ok=True)
            notes = _Notes(self._earlier | found, sorted(self._rewritten))
            write_atomically(self._notes_file, json.dumps(notes._asdict()).encode())

    def _was_edited(self) -> bool:
        """Return whether someone else wrote to the agent's files, which makes no cache of them."""
        ledger = Ledger.read(self._setup.run_folder) if self._setup.run_folder else None
        return ledger is not None and ledger.sound_trials is not None

    def _read_notes(self) -> _Notes:
        try:
            notes = _Notes(**json.loads(self._notes_file.read_bytes()))
            files = {name: list(map(str, files)) for name, files in notes.files.items()}
            return _Notes(files, list(map(str, notes.rewritten)))
        except (OSError, ValueError, TypeError, AttributeError):
            return _Notes({}, [])

    def _was_written_back(self, file: str, since: float) -> bool:
        """Return whether a file was written anew, unchanged, since a search before this time."""
        if not os.path.exists(file) or self._searched >= min(since, os.path.getmtime(file)):
            return False
        return hash(_read_unnoticed(file)) == self._contents[file]

    def _is_rewritten_again(self, file: str) -> bool:
        """Return whether a known cache has been read in this run, and has gained nothing."""
        if file not in self._rewritten or not os.path.exists(file):
            return False
        was_read = os.path.getatime(file) >= self._started
        return was_read and hash(_read_unnoticed(file)) == self._rewritten[file]

    def _let_the_clock_tick(self) -> None:
        """Hold up all trials for a moment, or an instant agent's would end within one tick."""
        if self._pauses < _MOST_PAUSES:
            self._pauses += 1
            time.sleep(2 * _TICK_SECONDS)

    def _search(self) -> dict[str, list[str]]:
        """Return, for each answer that the agent has written down in this run, the files."""
        found: dict[str, list[str]] = {}
        if not self._answers:
            return found
        written_files = self._written_files()
        answers = list(filter(self._is_new, self._answers.values())) if written_files else []
        for file, written in written_files:
            content = _read_unnoticed(file)
            self._contents[file] = hash(content)
            held = [answer for answer in answers if _holds(content, answer.opening)]
            # What was there before the agent was asked, such as an index, is no cache of answers.
            if not held or written < max(answer.began for answer in held) - _TICK_SECONDS:
                continue
            if file not in self._tracked:
                for answer in held:
                    found.setdefault(answer.name, []).append(file)
        self._searched = time.time()
        return found

    def _is_new(self, answer: _FirstAnswer) -> bool:
        return not any(_holds(content, answer.opening) for content in self._prepared)

    def _written_files(self) -> list[tuple[str, float]]:
        """Return the files that were written since the run began, each with the time."""
        written = []
        for entry in self._entries():
            with suppress(OSError):
                if entry.is_file(follow_symlinks=False) and not entry.name.endswith(".py"):
                    seconds = entry.stat().st_mtime
                    if self._started <= seconds <= time.time():
                        written.append((entry.path, seconds))
        return written[:_MOST_FILES]

    def _entries(self) -> Iterator[os.DirEntry[str]]:
        """Yield what the project holds, the upper folders first."""
        pending = deque([str(self._setup.root)])
        entries_left = _MOST_ENTRIES
        while pending:
            with suppress(OSError), os.scandir(pending.popleft()) as listing:
                for entry in listing:
                    entries_left -= 1
                    if not entries_left:
                        return
                    if not entry.is_dir(follow_symlinks=False):
                        yield entry
                    elif not self._is_skipped(entry):
                        pending.append(entry.path)

    def _is_skipped(self, folder: os.DirEntry[str]) -> bool:
        """Return whether a folder is a tool's, or is where Gatewright itself stores answers."""
        if folder.name in _SKIPPED or folder.path == str(self._setup.recordings):
            return True
        return all(os.path.exists(f"{folder.path}/{file}") for file in (RUN_FILE, TRIALS_FILE))

    @cached_property
    def _tracked(self) -> set[str]:
        """Return the files that are the project's own, which someone may edit during a run."""
        root = self._setup.root
        names = (git(root, "ls-files", "-z") or b"").split(b"\0")
        own = [*(root / os.fsdecode(name) for name in names), *self._setup.target.files]
        return {str(file) for file in own}


def _as_first_answer(attempt: Attempt, output: str) -> _FirstAnswer:
    opening = output[:_SOUGHT_CHARACTERS].partition("\n")[0]
    return _FirstAnswer(attempt.request, opening, time.time() - attempt.watch.elapsed)


def _holds(content: bytes, text: str) -> bool:
    """Return whether a file's content has a text, as it is or as JSON spells it."""
    spellings = (text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1])
    return bool(text) and any(form.encode(errors="replace") in content for form in set(spellings))


def _was_only_read(file: str, since: float) -> bool:
    """Return whether a file was last written before a time, and has been read since it was."""
    try:
        status = os.stat(file)
    except OSError:
        return False
    return status.st_mtime < since and status.st_atime_ns > status.st_mtime_ns


def _mark_unread(file: str) -> None:
    """Set a file's time of access back, after which the system notes the next one."""
    with suppress(OSError):
        written = os.stat(file).st_mtime_ns
        os.utime(file, ns=(written, written))


def _read_unnoticed(file: str) -> bytes:
    """Return the start of a file, and leave its time of access as it was."""
    no_access_time = getattr(os, "O_NOATIME", 0)
    try:
        before = os.stat(file)
        with open(os.open(file, os.O_RDONLY | no_access_time), "rb") as stream:
            content = stream.read(_MOST_BYTES)
        if not no_access_time:
            os.utime(file, ns=(before.st_atime_ns, os.stat(file).st_mtime_ns))
    except OSError:
        return b""
    return content
