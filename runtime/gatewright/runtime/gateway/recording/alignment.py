"""Find what a request has in the places where a recorded one has marks."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from gatewright.runtime.gateway.recording.volatile import find_volatile_values
from gatewright.runtime.records.hidden_values import HiddenValue
from gatewright.runtime.records.redaction.json_texts import NUMBER_KEY, any_of_pattern

# Gets a value, the text that was sent, the offset of the value in it, and the text that must come
# next. Returns what stands for the value there, if anything may.
FindStandIn = Callable[[HiddenValue, str, int, str], str | None]


class Alignment:
    """Puts the marks of one recorded request into a request that is being sent."""

    def __init__(
        self, values: Iterable[HiddenValue], fresh: Collection[str], find: FindStandIn
    ) -> None:
        self._by_mark = {value.mark: value for value in values}
        self._marks = re.compile(f"({any_of_pattern(self._by_mark)})")
        self._fresh = fresh
        self._scratch_roots = [os.path.dirname(text) for text in fresh if text.startswith("/")]
        self._find = find
        # What the request had for each mark.
        self.stand_ins: dict[str, str] = {}

    def with_marks(self, recorded: Any, sent: Any) -> Any:
        """Return a part of the request, with a mark wherever one fits what it has."""
        if isinstance(recorded, str) and isinstance(sent, str):
            return self._text_with_marks(recorded, sent)
        if isinstance(recorded, list) and isinstance(sent, list):
            pairs = zip(recorded, sent, strict=False)
            return [self.with_marks(old, new) for old, new in pairs] + sent[len(recorded) :]
        if isinstance(recorded, Mapping) and isinstance(sent, Mapping):
            return self._object_with_marks(recorded, sent)
        if isinstance(recorded, Mapping) and NUMBER_KEY in recorded and isinstance(sent, int):
            return {NUMBER_KEY: self.with_marks(recorded[NUMBER_KEY], str(sent))}
        return sent

    def _object_with_marks(self, recorded: Mapping[str, Any], sent: Mapping[str, Any]) -> Any:
        marked_keys = [key for key in recorded if key not in sent and self._marks.search(key)]
        aligned = {}
        for key, value in sent.items():
            if key not in recorded:
                fitting = (old for old in marked_keys if self._text_with_marks(old, key) == old)
                key = next(fitting, key)
            aligned[key] = self.with_marks(recorded.get(key), value)
        return aligned

    def _text_with_marks(self, recorded: str, sent: str) -> str:
        # Literal texts and marks, in turn.
        pieces = self._marks.split(recorded)
        aligned = []
        offset = 0
        for index in range(1, len(pieces), 2):
            start = self._end_of_literal(pieces[index - 1], sent, offset)
            if start is None:
                break
            mark = pieces[index]
            following = self._fixed_texts(pieces[index + 1])[0]
            stand_in = self._find(self._by_mark[mark], sent, start, following)
            if stand_in is None:
                break
            self.stand_ins[mark] = stand_in
            aligned += [sent[offset:start], mark]
            offset = start + len(stand_in)
        return "".join(aligned) + sent[offset:]

    def _end_of_literal(self, literal: str, sent: str, offset: int) -> int | None:
        """Return where a recorded text ends in the sent one, whose fresh values may be others."""
        if sent.startswith(literal, offset):
            return offset + len(literal)
        first, *others = self._fixed_texts(literal)
        if not (others and sent.startswith(first, offset)):
            return None
        values = find_volatile_values(sent, self._scratch_roots)
        end_by_start = {value.start: value.end for value in values}
        offset += len(first)
        for text in others:
            if offset not in end_by_start or not sent.startswith(text, end_by_start[offset]):
                return None
            offset = end_by_start[offset] + len(text)
        return offset

    def _fixed_texts(self, literal: str) -> list[str]:
        """Return the parts of a recorded text that lie around its fresh values."""
        if not self._fresh:
            return [literal]
        texts = []
        offset = 0
        for value in find_volatile_values(literal, self._scratch_roots):
            if value.text in self._fresh:
                texts.append(literal[offset : value.start])
                offset = value.end
        return [*texts, literal[offset:]]
