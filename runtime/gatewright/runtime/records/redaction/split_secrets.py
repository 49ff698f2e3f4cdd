"""Hide the secrets that are split over the items of a list, as over the chunks of a stream."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from gatewright.runtime.records.redaction.finder import SecretFinder
from gatewright.runtime.records.redaction.secret import SecretSpan, with_marks

# A shorter stretch could form by chance where two texts meet.
_SHORTEST_SPLIT = 8

# The keys that lead to a text, without the positions in lists.
_Path = tuple[object, ...]


class _Slot(NamedTuple):
    """A place in a list or a mapping that holds a text."""

    container: Any
    key: object


def hide_split_secrets(value: object, finder: SecretFinder) -> bool:
    """Hide, in place, the secrets that run from one item of a list into the next.

    The items are texts, or have texts under the same keys, as the chunks of a stream do. Returns
    whether there was any such secret.
    """
    slots_by_path: dict[_Path, list[_Slot]] = defaultdict(list)
    for path, slot in _slots(value, ()):
        slots_by_path[path].append(slot)
    found = [_hide_across(slots, finder) for slots in slots_by_path.values() if len(slots) > 1]
    return any(found)


def _slots(value: object, path: _Path) -> Iterator[tuple[_Path, _Slot]]:
    if isinstance(value, dict):
        items = [((*path, key), key, inner) for key, inner in value.items()]
    elif isinstance(value, list):
        items = [(path, index, inner) for index, inner in enumerate(value)]
    else:
        return
    for inner_path, key, inner in items:
        if isinstance(inner, str):
            yield inner_path, _Slot(value, key)
        else:
            yield from _slots(inner, inner_path)


def _hide_across(slots: list[_Slot], finder: SecretFinder) -> bool:
    """Put a mark on each part of a secret that these texts hold only together."""
    texts: list[str] = [slot.container[slot.key] for slot in slots]
    starts = [0, *accumulate(map(len, texts))]
    parts: dict[int, list[SecretSpan]] = defaultdict(list)
    for span in finder.find("".join(texts)):
        first = bisect_right(starts, span.start) - 1
        last = bisect_right(starts, span.end - 1) - 1
        if first == last or span.end - span.start < _SHORTEST_SPLIT:
            continue
        for index in range(first, last + 1):
            start = max(span.start - starts[index], 0)
            if texts[index]:
                parts[index].append(span._replace(start=start, end=span.end - starts[index]))
    for index, spans in parts.items():
        slots[index].container[slots[index].key] = with_marks(texts[index], spans)
    return bool(parts)
