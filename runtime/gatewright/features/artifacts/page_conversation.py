"""A trial's conversation, cut to its room on the page. `script/conversation.js` shows it."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TypedDict

from gatewright.output.conversation_items import Item, ItemKind
from gatewright.spec.cuts import fair_length, keep_both_ends
from gatewright.spec.diagnostics import counted
from gatewright.spec.fingerprint import fingerprint

# A conversation shows one item for every so many characters of its room.
_ITEM_CHARACTERS = 60
_LEAST_TEXT_CHARACTERS = 80
# Prompts and lists of tools that the page holds once, whichever trials have them.
_SHARED_KINDS = ("system", "tools")
_SHORTEST_SHARED = 80
_MOST_SHARED_CHARACTERS = 1_500_000
_KEY_LENGTH = 10


class PageItem(TypedDict, total=False):
    """The fields of an `Item` that are not empty."""

    kind: ItemKind
    title: str
    text: str
    note: str
    step: int
    result: str
    mark: str
    # Names a text that several items have. Only the first of them has the `text`.
    textKey: str


class PageConversations:
    """The conversations of one run's trials. All that it returns must go into the page."""

    def __init__(self) -> None:
        self._keys: dict[str, str] = {}
        self._shared_room = _MOST_SHARED_CHARACTERS

    def of(self, items: Sequence[Item], room: int) -> list[PageItem]:
        """Return the items in about `room` characters. Long texts lose their middles first."""
        items = list(_chosen(items, room // _ITEM_CHARACTERS))
        shown = [self._with_shared_text(item) for item in items]
        own = [item.text for item, part in zip(items, shown, strict=True) if "textKey" not in part]
        results = [item.result for item in items if item.result]
        most = max(fair_length([*own, *results], room), _LEAST_TEXT_CHARACTERS)
        for item, part in zip(items, shown, strict=True):
            _fill(part, item, most)
        return shown

    def _with_shared_text(self, item: Item) -> PageItem:
        shown = PageItem(kind=item.kind, title=item.title)
        if item.kind not in _SHARED_KINDS or len(item.text) < _SHORTEST_SHARED:
            return shown
        if item.text not in self._keys and len(item.text) <= self._shared_room:
            self._shared_room -= len(item.text)
            self._keys[item.text] = fingerprint(item.text)[:_KEY_LENGTH]
            shown["text"] = item.text
        if item.text in self._keys:
            shown["textKey"] = self._keys[item.text]
        return shown


def _fill(shown: PageItem, item: Item, most: int) -> None:
    if item.text and "textKey" not in shown:
        shown["text"] = keep_both_ends(item.text, most)
    if item.note:
        shown["note"] = item.note
    if item.step:
        shown["step"] = item.step
    if item.result is not None:
        shown["result"] = keep_both_ends(item.result, most)
    if item.mark:
        shown["mark"] = keep_both_ends(item.mark, 2 * most)


def _chosen(items: Sequence[Item], most: int) -> Iterator[Item]:
    """Yield the marked items, then the first and last ones, with a mark for each gap."""
    if len(items) <= most + 1:
        yield from items
        return

    def rank(index: int) -> tuple[bool, int]:
        return not items[index].mark, min(index, len(items) - 1 - index)

    kept = set(sorted(range(len(items)), key=rank)[: max(most, 1)])
    for is_kept, indexes in groupby(range(len(items)), key=kept.__contains__):
        stretch = [items[index] for index in indexes]
        yield from stretch if is_kept else [_gap(stretch)]


def _gap(items: Sequence[Item]) -> Item:
    """Return the item that says which are left out."""
    steps = sum(item.kind in ("call", "handoff") for item in items)
    calls = sum(item.kind == "model" for item in items)
    counts = {"message": len(items) - steps - calls, "step": steps, "model call": calls}
    words = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    return Item("cut", f"[… {words} left out …]")
