"""Store once what every request of a coding agent repeats: its prompt, its tools and its past."""

from collections.abc import Sequence
from itertools import takewhile

from pydantic import JsonValue

from gatewright.runtime.gateway.recording.files import RecordedCall, Repeat

# Each subagent that runs at the same time has a conversation of its own.
_CALLS_SEARCHED = 16


def without_repeats(calls: Sequence[RecordedCall]) -> list[RecordedCall]:
    """Return the calls, each without the start of any list that an earlier call has too."""
    shortened = []
    for index, call in enumerate(calls):
        request = dict(call.request)
        repeats = {}
        for key, items in call.request.items():
            earlier = range(max(index - _CALLS_SEARCHED, 0), index)
            lengths = {
                each: _shared_length(items, calls[each].request.get(key)) for each in earlier
            }
            best = max(lengths, key=lambda each: lengths[each], default=None)
            if best is not None and lengths[best] and isinstance(items, list):
                repeats[key] = Repeat(call=best, items=lengths[best])
                request[key] = items[lengths[best] :]
        shortened.append(call.with_request(request, repeats))
    return shortened


def with_repeats(calls: Sequence[RecordedCall]) -> list[RecordedCall]:
    """Return the calls with their whole requests. Raises ValueError if a repeat leads nowhere."""
    whole: list[RecordedCall] = []
    for call in calls:
        request = dict(call.request)
        for key, repeat in call.repeats.items():
            start = whole[repeat.call].request.get(key) if repeat.call < len(whole) else None
            rest = request.get(key)
            if not (isinstance(start, list) and isinstance(rest, list)):
                raise ValueError(f"no earlier call has `{key}`")
            request[key] = start[: repeat.items] + rest
        whole.append(call.with_request(request, {}) if call.repeats else call)
    return whole


def _shared_length(left: JsonValue, right: JsonValue) -> int:
    if not (isinstance(left, list) and isinstance(right, list)):
        return 0
    pairs = zip(left, right, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
