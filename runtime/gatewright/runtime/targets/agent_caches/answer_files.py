"""Find the files in which an agent keeps its answers, to give them again.

Such a file holds an answer that the agent gave. When the agent gives it again, the file is read
and gains nothing. A log is never read, and a counter or a memory changes every time.
"""

import os
import time
from collections.abc import Sequence

from gatewright.runtime.dependencies.agent_files import AgentFiles, read_unnoticed
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.timing import FILE_CLOCK_TICK_SECONDS
from gatewright.runtime.targets.agent_caches.cache_notes import CacheNotes
from gatewright.runtime.targets.agent_caches.stored_answers import (
    GivenAnswer,
    StoredFile,
    is_called_a_cache,
)

# The first requests are enough to show a cache.
_MOST_REQUESTS = 200
# The search is made at the first repeat, and then each time that there are this many times more.
_SEARCH_GROWTH = 4
_MOST_PAUSES = 3


class AnswerFiles:
    """The files that the agent has written its answers to, in any run."""

    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        self._files = AgentFiles(setup)
        # The first answer to each request.
        self._answers: dict[int, GivenAnswer] = {}
        # The names of those that a model gave.
        self._from_model: set[str] = set()
        self._repeats = 0
        self._next_search = 1
        self._pauses = 0
        # The files that hold each answer of this run, by its name.
        self._found: dict[str, list[str]] = {}
        # What the agent wrote as it started.
        self._prepared: list[StoredFile] = []
        # The hash of each file as the latest search found it, and when that was.
        self._contents: dict[str, int] = {}
        self._searched = self._files.started

        self._notes = CacheNotes.read(setup)
        for file in self._notes.files():
            self._files.watch(file)
        # The caches that are written back even where nothing was added, with their hashes.
        self._rewritten = {file: hash(read_unnoticed(file)) for file in self._notes.rewritten}

    def note_prepared(self) -> None:
        """Note what the agent has written before it was asked anything, such as an index."""
        self._prepared = list(map(self._read, self._files.kept()))

    def note_answer(self, key: int, attempt: Attempt, output: str, *, is_from_model: bool) -> None:
        """Keep the first answer to the request with this key, to look for it later."""
        if key not in self._answers and len(self._answers) < _MOST_REQUESTS:
            self._answers[key] = _given(attempt, output)
            if is_from_model:
                self._from_model.add(self._answers[key].name)

    def has_use_for(self, key: int) -> bool:
        """Return whether `cache_behind` would note or find anything for a request."""
        if key in self._answers or len(self._answers) < _MOST_REQUESTS:
            return True
        return bool(self._notes.outdated or self._notes.current or self._found)

    def cache_behind(
        self, key: int, attempt: Attempt, output: str, was_less_work: bool
    ) -> str | None:
        """Return the file from which an answer has just come, if that makes it no trial.

        A request's first answer may come from a cache that this very version of the agent filled.
        """
        first = self._answers.get(key)
        is_repeat = first is not None and output.startswith(first.opening)
        if is_repeat:
            self._count_repeat()
        else:
            self.note_answer(key, attempt, output, is_from_model=False)
        if not (self._notes.outdated or self._notes.current or self._found):
            return None
        answer = _given(attempt, output)
        file = self._earlier_cache(answer, is_repeat)
        if is_repeat and not file:
            file = self._new_cache(answer, was_less_work)
        return self._name(file) if file else None

    def save(self) -> None:
        """Note the files for later runs, in which a cache would answer from the first trial on."""
        found = self._search(self._files.kept())
        if found:
            notes = self._notes
            notes.current |= {name: found[name] for name in found if name not in notes.outdated}
            notes.from_model = sorted({*notes.from_model, *self._from_model.intersection(found)})
            rewritten = set(self._rewritten)
            for answer in self._answers.values():
                files = found.get(answer.name, ())
                rewritten.update(file for file in files if self._is_likely_cache(file, answer))
            notes.rewritten = sorted(rewritten)
            notes.save(self._setup)

    def _count_repeat(self) -> None:
        self._repeats += 1
        if self._repeats == self._next_search:
            self._next_search *= _SEARCH_GROWTH
            self._found = self._search(self._files.kept(), self._inherited_caches())

    def _inherited_caches(self) -> list[str]:
        """Return the files that may have been full before any run saw them being written."""
        return [file for file in self._files.inherited() if is_called_a_cache(self._name(file))]

    def _earlier_cache(self, answer: GivenAnswer, is_repeat: bool) -> str | None:
        """Return the file of an earlier run that has given this answer."""
        name = answer.name
        files = self._notes.outdated.get(name, [])
        if is_repeat:
            files = files + self._notes.current.get(name, [])
        for file in filter(self._files.was_read, files):
            if _written_at(file) < self._files.started:
                return file
            if file in self._rewritten and self._rewritten[file] == hash(read_unnoticed(file)):
                return file
            # Some caches change with every use, but they also spare the model call.
            is_model_spared = name in self._notes.from_model
            if is_model_spared and (file in self._rewritten or name in self._notes.current):
                return file
        return None

    def _new_cache(self, answer: GivenAnswer, was_less_work: bool) -> str | None:
        """Return the file that a search has found, and that has given this answer again."""
        for file in filter(self._files.was_read, self._found.get(answer.name, ())):
            if _written_at(file) < answer.began - FILE_CLOCK_TICK_SECONDS:
                return file
            # A table of results is written back unchanged too, so that alone is not enough.
            is_likely = was_less_work or self._is_likely_cache(file, answer)
            if is_likely and self._was_written_back(file, answer.began):
                self._rewritten[file] = self._contents[file]
                return file
            self._let_the_clock_tick()
        return None

    def _is_likely_cache(self, file: str, answer: GivenAnswer) -> bool:
        return is_called_a_cache(self._name(file)) and not self._is_echo(answer)

    def _was_written_back(self, file: str, since: float) -> bool:
        """Return whether a file was written anew, unchanged, since a search before this time."""
        if self._searched >= min(since, _written_at(file)):
            return False
        return hash(read_unnoticed(file)) == self._contents[file]

    def _let_the_clock_tick(self) -> None:
        """Hold up all trials for a moment, or an instant agent's would end within one tick."""
        if self._pauses < _MOST_PAUSES:
            self._pauses += 1
            time.sleep(2 * FILE_CLOCK_TICK_SECONDS)

    def _search(self, kept: list[str], inherited: Sequence[str] = ()) -> dict[str, list[str]]:
        """Return, for each answer of this run that is in some of the files, which those are."""
        found: dict[str, list[str]] = {}
        files = [*kept, *inherited]
        answers = list(filter(self._is_new, self._answers.values())) if files else []
        echoes = {answer.opening for answer in answers if self._is_echo(answer)}
        for file in files if answers else ():
            stored = self._read(file)
            self._contents[file] = hash(stored.content)
            held = [answer for answer in answers if stored.caches(answer, answer.opening in echoes)]
            if file in inherited:
                held = list(filter(stored.has_key_of, held))
            elif any(answer.began > _written_at(file) + FILE_CLOCK_TICK_SECONDS for answer in held):
                # What was there before the agent was asked, such as an index, is no cache.
                continue
            for answer in held:
                found.setdefault(answer.name, []).append(file)
        self._searched = time.time()
        return found

    def _is_echo(self, answer: GivenAnswer) -> bool:
        return any(answer.opening in each.question for each in self._answers.values())

    def _is_new(self, answer: GivenAnswer) -> bool:
        return not any(file.count(answer.opening) for file in self._prepared)

    def _read(self, file: str) -> StoredFile:
        return StoredFile(self._name(file), read_unnoticed(file))

    def _name(self, file: str) -> str:
        return os.path.relpath(file, self._setup.root).replace(os.sep, "/")


def _given(attempt: Attempt, output: str) -> GivenAnswer:
    asked_at = attempt.asked_at or time.time() - attempt.watch.elapsed
    return GivenAnswer.of(attempt.request, output, asked_at)


def _written_at(file: str) -> float:
    """Return when a file was last written. One that has gone is being written now."""
    try:
        return os.path.getmtime(file)
    except OSError:
        return time.time()
