"""The first model request that differs between the two trials of a case.

Requests are matched as in a replay, so a timestamp or a random id is no difference.
"""

from itertools import zip_longest
from typing import Literal, NamedTuple

from gatewright.gates.cause_result import FirstRequest
from gatewright.gates.explaining.request_parts import Parts, RequestReader, is_message
from gatewright.gates.explaining.trial_pairs import TrialPair
from gatewright.runtime.gateway.recording.matching import (
    MarkedRequest,
    RequestMismatch,
    ValueMapping,
)
from gatewright.runtime.records.conversation import ModelCall, model_calls
from gatewright.runtime.records.trial import Exchange

# Calls that run side by side end in any order, so a call may match any of the next few.
_MOST_CANDIDATES = 8

_Kind = Literal["changed", "added", "dropped", "follows", "same"]


class _OtherTurn(NamedTuple):
    """What the user of a dialogue said in one turn of each trial. It is empty after the end."""

    number: int
    before: str
    after: str


def first_request(pair: TrialPair, reader: RequestReader) -> FirstRequest | None:
    """Return where the requests first differ, or None if the earlier trial keeps none."""
    if pair.before is None or pair.before.conversation is None:
        return None
    turns = _other_turns(pair.before.exchanges or [], pair.after.exchanges or [])
    walk = _Walk(reader, _answered(model_calls(pair.before)), turns)
    return walk.along(_answered(model_calls(pair.after)))


def _other_turns(before: list[Exchange], after: list[Exchange]) -> list[_OtherTurn]:
    """Return the turns in which the user, whom a model may play, did not do as before."""
    shorter = min(before, after, key=len)
    has_user_ended = bool(shorter and shorter[-1].ending)
    turns = []
    for number, (old, new) in enumerate(zip_longest(before, after), start=1):
        turn = _OtherTurn(number, old.user.strip() if old else "", new.user.strip() if new else "")
        if turn.before != turn.after and (has_user_ended or (old and new)):
            turns.append(turn)
    return turns


def _answered(calls: list[ModelCall]) -> list[ModelCall]:
    """Leave out the failed calls that were followed by others, as one that is retried is."""
    return [call for call in calls[:-1] if not call.error] + calls[-1:]


class _Walk:
    """Goes through a new trial's calls, and pairs each with one of the earlier trial's."""

    def __init__(
        self, reader: RequestReader, old_calls: list[ModelCall], other_turns: list[_OtherTurn]
    ) -> None:
        self._reader = reader
        self._other_turns = other_turns
        self._unpaired = dict(enumerate(old_calls, start=1))
        self._values = ValueMapping()
        self._has_fresh_values = False
        # The first call that the model answered differently, and whether it chose other tools.
        self._other_reply: int | None = None
        self._has_other_actions = False
        # The new text of each reply or turn that was worded differently, by its earlier text.
        self._rewordings = {
            turn.before: turn.after for turn in other_turns if turn.before and turn.after
        }
        # The first request that differs only by repeating such a reply.
        self._echo: FirstRequest | None = None

    def along(self, new_calls: list[ModelCall]) -> FirstRequest:
        """Return the first difference that no reply explains, or else the first that one does."""
        for number, call in enumerate(new_calls, start=1):
            if not self._unpaired:
                return self._found("added", number)
            mismatch = self._pair(call, number)
            if mismatch:
                return self._found("changed", number, mismatch)
        if self._unpaired:
            return self._found("dropped", next(iter(self._unpaired)))
        return self._echo or self._result("same", len(new_calls))

    def _pair(self, call: ModelCall, number: int) -> RequestMismatch | None:
        """Take the earlier call that has the same request, or else say how the nearest differs."""
        new = self._reader.parts_of(call)
        misses = []
        for old_number in list(self._unpaired)[:_MOST_CANDIDATES]:
            old = self._reader.parts_of(self._unpaired[old_number])
            as_sent = self._differing(old, new)
            if self._values.match(*as_sent):
                self._has_fresh_values |= bool(as_sent[1].body)
            else:
                reworded = self._differing(self._reworded(old, new), new)
                if not self._values.match(*reworded):
                    misses.append(reworded)
                    continue
                mismatch = self._values.first_mismatch(*as_sent)
                self._echo = self._echo or self._result("follows", number, mismatch)
            self._compare_replies(self._unpaired.pop(old_number), call, number)
            return None
        nearest = min(misses, key=lambda pair: self._values.count_mismatches(*pair))
        return self._values.first_mismatch(*nearest)

    def _differing(self, old: Parts, new: Parts) -> tuple[MarkedRequest, MarkedRequest]:
        """Return the two requests without the parts that are equal, which most are."""
        only_old = {name: text for name, text in old.items() if new.get(name) != text}
        only_new = {name: text for name, text in new.items() if old.get(name) != text}
        return self._reader.marked_as_earlier(only_old), self._reader.marked_as_new(only_new)

    def _reworded(self, old: Parts, new: Parts) -> Parts:
        """Return an earlier request as it would be after the new trial's replies."""
        reworded = {}
        for name, text in old.items():
            for old_reply, new_reply in self._rewordings.items():
                if text != new.get(name) and new_reply in new.get(name, ""):
                    text = text.replace(old_reply, new_reply)
            reworded[name] = text
        return reworded

    def _compare_replies(self, old: ModelCall, new: ModelCall, number: int) -> None:
        if _is_same_reply(old, new, self._values):
            return
        self._other_reply = self._other_reply or number
        old_shape = [(entry.role, entry.tool) for entry in old.reply]
        self._has_other_actions |= old_shape != [(entry.role, entry.tool) for entry in new.reply]
        for before, after in zip(old.reply, new.reply, strict=False):
            if self._values.substitute(before.text) != after.text:
                self._has_other_actions |= before.role == "call"
                if before.text.strip():
                    self._rewordings[before.text.strip()] = after.text.strip()

    def _found(
        self, kind: _Kind, number: int, mismatch: RequestMismatch | None = None
    ) -> FirstRequest:
        """Return a difference, unless it follows from other tool calls or from a dialogue's end."""
        is_of_the_course = mismatch is None or is_message(mismatch.place)
        has_other_end = any(not (turn.before and turn.after) for turn in self._other_turns)
        if (self._has_other_actions and is_of_the_course) or (has_other_end and mismatch is None):
            return self._echo or self._result("follows", number, mismatch)
        return self._result(kind, number, mismatch)

    def _result(
        self, kind: _Kind, number: int, mismatch: RequestMismatch | None = None
    ) -> FirstRequest:
        shown = mismatch.shortened() if mismatch else None
        # Once the model has answered differently, that explains the user's next words too.
        is_of_the_user = kind == "follows" and self._other_turns and not self._other_reply
        return FirstRequest(
            kind=kind,
            call=number,
            part=shown.place if shown else None,
            before=shown.recorded if shown else None,
            after=shown.sent if shown else None,
            other_reply=self._other_reply,
            other_turn=self._other_turns[0].number if is_of_the_user else None,
            has_fresh_values=self._has_fresh_values,
        )


def _is_same_reply(old: ModelCall, new: ModelCall, values: ValueMapping) -> bool:
    """Return whether the model said the same, apart from fresh values that it repeats."""
    expected = [(entry.role, entry.tool, values.substitute(entry.text)) for entry in old.reply]
    return expected == [(entry.role, entry.tool, entry.text) for entry in new.reply]
