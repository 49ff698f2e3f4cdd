"""A trial as one conversation, which the page and `artifacts show` both print.

It is put together from all that a trial may have: its model calls, its steps, the turns of a
dialogue, the nodes of a workload, and the messages that the agent reports.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence

from gatewright.output.conversation_items import Item, entry_item, model_item, step_items
from gatewright.runtime.records.chat_entries import EntryReader
from gatewright.runtime.records.conversation import Conversation, Entry, StoredCall
from gatewright.runtime.records.trial import HANDOFF_PREFIX, Trial, Visit

# A message that begins with an earlier one of this length is shown from where that ended.
_SHORTEST_CONTINUED = 200


def conversation_items(trial: Trial) -> list[Item]:
    """Return what happened in a trial, in order. It is empty if there is only an answer."""
    answer = trial.answer
    messages = answer.messages if answer else None
    holder = answer or trial.fault
    reasoning = holder.reasoning if holder else None
    has_work = trial.conversation or trial.trajectory or trial.exchanges or trial.visits
    if not (has_work or messages or reasoning):
        return []

    story = _Story(trial)
    if messages and not (trial.conversation or trial.exchanges):
        items = story.from_messages(EntryReader().read(messages))
    else:
        items = story.from_steps()
    if answer and not trial.exchanges:
        _end_with_answer(items, answer.output)
    if reasoning and not any(item.kind == "reasoning" for item in items):
        place = len(items) - 1 if items and items[-1].kind == "assistant" else len(items)
        items.insert(place, Item("reasoning", "reasoning", reasoning))
    return items


class _Story:
    """Tells one trial, and keeps track of what has been told."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._steps = trial.trajectory or []
        self._step_items = step_items(trial)
        self._conversation = trial.conversation or Conversation([], [])
        self._calls_by_step = _calls_by_step(self._conversation.calls, len(self._steps))
        self._visits = deque(trial.visits or ())
        self._visit: Visit | None = None
        self._told_entries: set[int] = set()
        self._last_texts: dict[str, str] = {}
        # By tool: the steps that no model's call has been matched with, and the calls that were
        # told and whose results have not come up.
        self._unmatched: dict[str, deque[int]] = defaultdict(deque)
        self._awaiting: dict[str | None, deque[Item]] = defaultdict(deque)
        for index in self._step_items:
            step = self._steps[index]
            name = step.name if step.kind == "tool" else HANDOFF_PREFIX
            self._unmatched[name].append(index)

    def from_steps(self) -> list[Item]:
        """Return the steps with the model calls among them, turn by turn."""
        items: list[Item] = []
        start = 0
        for number, exchange in enumerate(self._trial.exchanges or (), start=1):
            end = min(start + exchange.steps, len(self._steps))
            turn = self._stretch(range(start, end))
            self._end_visit(turn)
            _begin_with_user(turn, exchange.user)
            _end_with_answer(turn, exchange.output)
            items += [Item("turn", f"turn {number}"), *turn]
            start = end
        # The place after the last step has the calls that failed at the end.
        items += self._stretch(range(start, len(self._steps) + 1))
        self._leave_nodes(items, len(self._visits))
        return items

    def from_messages(self, entries: Iterable[Entry]) -> list[Item]:
        """Return the messages that an agent reports, with its steps in the place of their calls."""
        items: list[Item] = []
        untold = dict.fromkeys(range(len(self._steps)))
        for entry in entries:
            index = self._match_step(entry, -1) if entry.role == "call" else None
            if index is None:
                items += self._tell_entry(entry)
            else:
                items.append(self._step_items[index])
                del untold[index]
        place = len(items) - 1 if items and items[-1].kind == "assistant" else len(items)
        items[place:place] = self._stretch(untold)
        return items

    def _stretch(self, indexes: Iterable[int]) -> list[Item]:
        items: list[Item] = []
        for index in indexes:
            calls = self._calls_by_step.get(index, [])
            step = self._steps[index] if index < len(self._steps) else None
            if step and self._is_move_to_node(index):
                # The node's heading says it.
                self._end_visit(items)
                self._enter_node(items, step.node or step.name)
                continue
            if step and step.kind != "delegate":
                self._enter_node(items, step.node)
            for call in calls:
                items += self._tell_call(call, index)
            if index in self._step_items:
                items.append(self._step_items[index])
            elif step and not calls:
                items.append(model_item(step.name, step.usage, None, step.node, step.error))
        return items

    def _tell_call(self, call: StoredCall, index: int) -> Iterator[Item]:
        """Yield what a call sent for the first time, a line about the call, and its reply."""
        entries = self._conversation.entries
        places = range(len(entries))
        sent = [place for start, end in call.sent for place in places[start:end]]
        for place in sent:
            is_question = place == sent[-1] and entries[place].role == "user"
            if place not in self._told_entries or is_question:
                yield from self._tell_sent(entries[place])
        self._told_entries.update(sent)

        has_step = call.step == index < len(self._steps)
        answered_as = self._steps[index].name if has_step else call.model
        yield model_item(answered_as, call.usage, call.seconds, call.node, call.error)
        for start, end in call.received:
            self._told_entries.update(places[start:end])
            for entry in entries[start:end]:
                if entry.role != "call" or self._match_step(entry, index) is None:
                    yield from self._tell_entry(entry)

    def _tell_sent(self, entry: Entry) -> Iterator[Item]:
        if entry.role == "settings" or (entry.role == "call" and self._awaiting[entry.tool]):
            return
        earlier = self._last_texts.get(entry.role, "")
        self._last_texts[entry.role] = entry.text
        is_longer = len(entry.text) > len(earlier) >= _SHORTEST_CONTINUED
        if entry.role in ("user", "system") and is_longer and entry.text.startswith(earlier):
            item = entry_item(Entry(entry.role, entry.text.removeprefix(earlier)))
            item.note = "added to its last message"
            yield item
        else:
            yield from self._tell_entry(entry)

    def _tell_entry(self, entry: Entry) -> Iterator[Item]:
        """Yield an entry, unless it is a result that can stand with its call."""
        if entry.role == "result" and self._awaiting[entry.tool]:
            call = self._awaiting[entry.tool].popleft()
            if call.kind == "call" and call.result is None and call.mark != entry.text:
                call.result = entry.text
            return
        item = entry_item(entry)
        if entry.role == "call":
            self._awaiting[entry.tool].append(item)
        yield item

    def _match_step(self, call: Entry, after: int) -> int | None:
        """Return the index of the step that carried out a model's call, if there is one."""
        name = call.tool or ""
        is_handoff = name.startswith(HANDOFF_PREFIX) and not self._unmatched[name]
        indexes = self._unmatched[HANDOFF_PREFIX if is_handoff else name]
        while indexes and indexes[0] < after:
            indexes.popleft()
        if not indexes:
            return None
        index = indexes.popleft()
        self._awaiting[call.tool].append(self._step_items[index])
        return index

    def _is_move_to_node(self, index: int) -> bool:
        """Return whether a step only says that a workload goes on to one of its nodes."""
        step = self._steps[index]
        if step.kind != "delegate" or step.observed or index in self._calls_by_step:
            return False
        item = self._step_items[index]
        is_bare = not (item.step or item.text or item.result or item.mark)
        return is_bare and any(visit.node == (step.node or step.name) for visit in self._visits)

    def _enter_node(self, items: list[Item], node: str | None) -> None:
        """Begin the next visit of a node, after those before it, which took no steps."""
        if self._visit and self._visit.node == node:
            return
        for place, visit in enumerate(self._visits):
            if visit.node == node:
                self._leave_nodes(items, place)
                self._begin_visit(items)
                return

    def _leave_nodes(self, items: list[Item], further: int) -> None:
        """End the visit that is being told, and tell so many further ones."""
        self._end_visit(items)
        for _ in range(further):
            self._begin_visit(items)
            self._end_visit(items)

    def _begin_visit(self, items: list[Item]) -> None:
        self._visit = self._visits.popleft()
        items.append(Item("turn", f"node {self._visit.node}"))

    def _end_visit(self, items: list[Item]) -> None:
        if self._visit and self._visit.output:
            _end_with_answer(items, self._visit.output, self._visit.node)
        self._visit = None


def _calls_by_step(calls: Sequence[StoredCall], steps: int) -> dict[int, list[StoredCall]]:
    """Return the calls by their steps. One that has none goes with the next call that has one."""
    by_step: dict[int, list[StoredCall]] = {}
    waiting: list[StoredCall] = []
    for call in calls:
        waiting.append(call)
        if call.step is not None and 0 <= call.step < steps:
            by_step[call.step] = waiting
            waiting = []
    by_step[steps] = waiting
    return by_step


def _begin_with_user(items: list[Item], text: str) -> None:
    """Put the user's line first, unless a model was sent it."""
    if not any(item.kind == "user" and text in item.text for item in items):
        items.insert(0, Item("user", "user", text))


def _end_with_answer(items: list[Item], text: str, node: str | None = None) -> None:
    """Add the agent's answer, unless it is what was said last."""
    said = [item.text for item in items if item.kind == "assistant"]
    if not said or said[-1].strip() != text.strip():
        items.append(Item("assistant", f"answer of {node}" if node else "answer", text))
