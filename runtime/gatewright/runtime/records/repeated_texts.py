"""Keep a file of trials small: cut very long prompts, and write once what prompts repeat.

Every trial of a run sends much the same system prompt and tools, and some agents send a longer
copy of one message in each call. Such a text is written as the lines by which it differs from an
earlier one. The earlier text is always in the same file, so a file of trials stands on its own.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gatewright.runtime.records.conversation import Conversation, Entry, Repeat
from gatewright.runtime.records.trial import Trial, read_trial
from gatewright.spec.cuts import keep_both_ends
from gatewright.spec.patterns import lazy_regex

MOST_ENTRY_CHARACTERS = 200_000
# Once a trial has written this much, each of its further entries gets only a little.
MOST_TRIAL_CHARACTERS = 2_000_000
_LATE_ENTRY_CHARACTERS = 2_000
_SHORTEST_REPEAT = 200
# The texts that later trials may repeat are in memory, both for writing and for reading.
_MOST_KEYED_CHARACTERS = 4_000_000
_KEYED_ROLES = ("system", "tools", "settings", "user")
# A text is compared with the latest one that begins or ends with the same few characters.
_EDGE_CHARACTERS = 60
# Stored files count lines by these two, so they must not change.
_LONGEST_LINE = 1_000
_SENTENCE_END = lazy_regex(r"(?<=[.,] )(?=.)|(?<=。)(?=.)")
_LOST = "[… a text that an earlier trial of this run held is lost …]\n"


class _Source(NamedTuple):
    """A text that later ones may repeat."""

    name: int | str
    text: str


class _Sources:
    """Earlier texts, which are found by the whole of them or by one of their ends."""

    def __init__(self) -> None:
        self._by_clue: dict[str, _Source] = {}

    def add(self, source: _Source) -> None:
        for clue in _clues(source.text):
            self._by_clue[clue] = source

    def like(self, text: str) -> list[_Source]:
        if text in self._by_clue:
            return [self._by_clue[text]]
        return [self._by_clue[clue] for clue in _clues(text) if clue in self._by_clue]


class TextPacker:
    """Shortens the conversations of one file of trials, in the order in which they are written."""

    def __init__(self) -> None:
        self._keyed = _Sources()
        self._keys = 0
        self._room_for_keyed = _MOST_KEYED_CHARACTERS

    def pack(self, conversation: Conversation) -> Conversation:
        """Return a conversation as it is written. Its secrets must have been hidden already."""
        own = _Sources()
        room = MOST_TRIAL_CHARACTERS
        entries = []
        for index, entry in enumerate(conversation.entries):
            if len(entry.text) < _SHORTEST_REPEAT:
                entries.append(entry)
                continue
            most = MOST_ENTRY_CHARACTERS if room > 0 else _LATE_ENTRY_CHARACTERS
            text = keep_both_ends(entry.text, most)
            packed = self._packed(Entry(entry.role, text, entry.tool), own)
            own.add(_Source(index, text))
            room -= len(packed.text)
            entries.append(packed)
        return Conversation(entries, conversation.calls)

    def _packed(self, entry: Entry, own: _Sources) -> Entry:
        sources = [*self._keyed.like(entry.text), *own.like(entry.text)]
        repeats = (_as_repeat(entry, source) for source in sources)
        shortest = min(repeats, key=lambda repeat: len(repeat.text), default=entry)
        if len(entry.text) - len(shortest.text) >= _SHORTEST_REPEAT:
            return shortest
        if entry.role not in _KEYED_ROLES or len(entry.text) > self._room_for_keyed:
            return entry
        self._keys += 1
        self._room_for_keyed -= len(entry.text)
        key = f"t{self._keys}"
        self._keyed.add(_Source(key, entry.text))
        return replace(entry, key=key)


class PackedTrials:
    """Reads lines of one file of trials, in any order, and gives each trial its whole texts."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._keyed: dict[str, str] = {}
        # How far the file has been searched for texts with keys.
        self._searched = 0

    def read(self, line: bytes) -> Trial:
        """Parse a line of the file. Raise pydantic's ValidationError if it is not a trial."""
        trial = read_trial(line)
        if trial.conversation:
            trial.conversation.entries = self._unpacked(trial.conversation.entries)
        return trial

    def _unpacked(self, entries: Iterable[Entry]) -> list[Entry]:
        whole: list[Entry] = []
        for entry in entries:
            if entry.repeat:
                source = self._source_text(entry.repeat.source, whole)
                whole.append(Entry(entry.role, _whole_text(entry, source), entry.tool))
            else:
                whole.append(replace(entry, key=None) if entry.key else entry)
        return whole

    def _source_text(self, source: int | str, earlier: list[Entry]) -> str | None:
        if isinstance(source, int):
            return earlier[source].text if 0 <= source < len(earlier) else None
        if source not in self._keyed:
            self._search_for(source)
        return self._keyed.get(source)

    def _search_for(self, key: str) -> None:
        with self._file.open("rb") as lines:
            lines.seek(self._searched)
            for line in lines:
                self._searched += len(line)
                if b'"key":"t' in line:
                    with suppress(ValueError):
                        self._note_keyed(read_trial(line))
                if key in self._keyed:
                    return

    def _note_keyed(self, trial: Trial) -> None:
        for entry in trial.conversation.entries if trial.conversation else ():
            if entry.key:
                self._keyed[entry.key] = entry.text


def _clues(text: str) -> tuple[str, str, str]:
    return text, text[:_EDGE_CHARACTERS], text[-_EDGE_CHARACTERS:]


def _lines(text: str) -> list[str]:
    """Return the lines of a text. Each sentence of a very long one counts as a line."""
    lines: list[str] = []
    for line in text.splitlines(keepends=True):
        lines += _SENTENCE_END.split(line) if len(line) > _LONGEST_LINE else [line]
    return lines


def _as_repeat(entry: Entry, source: _Source) -> Entry:
    """Return an entry without the lines at its start and at its end that the source has too."""
    if entry.text == source.text:
        return Entry(entry.role, "", entry.tool, Repeat(source.name))
    lines = _lines(entry.text)
    source_lines = _lines(source.text)
    first = _count_equal(lines, source_lines)
    last = _count_equal(reversed(lines[first:]), reversed(source_lines[first:]))
    if not (first or last):
        return entry
    text = "".join(lines[first : len(lines) - last])
    return Entry(entry.role, text, entry.tool, Repeat(source.name, first, last))


def _count_equal(lines: Iterable[str], others: Iterable[str]) -> int:
    count = 0
    for line, other in zip(lines, others, strict=False):
        if line != other:
            break
        count += 1
    return count


def _whole_text(entry: Entry, source: str | None) -> str:
    repeat = entry.repeat
    assert repeat
    if source is None:
        return _LOST + entry.text
    if not (repeat.first_lines or repeat.last_lines):
        return source
    lines = _lines(source)
    ending = lines[len(lines) - repeat.last_lines :]
    return "".join([*lines[: repeat.first_lines], entry.text, *ending])
