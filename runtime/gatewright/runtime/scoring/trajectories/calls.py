"""Sort an agent's calls: which were expected, which repeat, and which nobody asked for."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from pydantic_core import to_jsonable_python

from gatewright.runtime.interface.trajectory import MadeCall
from gatewright.runtime.matching.arguments import Comparer, Likeness, decoded, worth
from gatewright.runtime.matching.pairing import best_pairs, ordered_pairs
from gatewright.runtime.scoring.scorers.text import matches
from gatewright.spec.calls import ExpectedCall, read_expected_call
from gatewright.spec.trajectories import TrajectoryCheck


@dataclass(frozen=True)
class Pair:
    expected: ExpectedCall
    call: MadeCall | None
    likeness: Likeness


@dataclass(frozen=True)
class SortedCalls:
    # Those that count.
    made: list[MadeCall]
    # For `expected_tools`, and for `expected_calls`.
    by_name: list[Pair]
    by_arguments: list[Pair]
    hallucinated: list[MadeCall]
    # Each with the call that it repeats.
    repeats: list[tuple[MadeCall, MadeCall]]
    unexpected: list[MadeCall]


def sort_calls(calls: Sequence[MadeCall], check: TrajectoryCheck) -> SortedCalls:
    for call in calls:
        # As the expected side is: dates, tuples and keys of any type become JSON's.
        call.arguments, call.result, call.error = to_jsonable_python(
            [call.arguments, call.result, call.error], fallback=str, bytes_mode="base64"
        )
    calls = [call for call in calls if not _is_among(call.name, check.ignore_tools)]
    registry = check.tool_registry
    hallucinated = [call for call in calls if registry is not None and call.name not in registry]
    made = [call for call in calls if not _is_rejected(call, check.ignore_rejected)]
    by_arguments = _pairs(map(read_expected_call, check.expected_calls or ()), made, check)
    taken = {pair.call.step for pair in by_arguments if pair.call}
    # A call that `expected_calls` has taken serves for its name too.
    is_free = check.match in ("any_order", "subset")
    by_preference = sorted(made, key=lambda call: is_free and call.step not in taken)
    by_name = _pairs(map(ExpectedCall, check.expected_tools or ()), by_preference, check)

    taken |= {pair.call.step for pair in by_name if pair.call}
    # Where length does not count, a state change that is made twice is still one too many.
    repeats = (
        list(_repeats(made, taken, check.read_only)) if check.weights.length_efficiency else []
    )
    taken |= {call.step for call in hallucinated}
    taken |= {call.step for call, _ in repeats if check.match != "exact"}
    unexpected = [call for call in made if call.step not in taken and _counts_against(call, check)]
    return SortedCalls(made, by_name, by_arguments, hallucinated, repeats, unexpected)


def _pairs(
    wanted: Iterable[ExpectedCall], made: Sequence[MadeCall], check: TrajectoryCheck
) -> list[Pair]:
    expected = [each for each in wanted if not _is_among(each.name, check.ignore_tools)]
    table = [[_likeness(each, call, check) for call in made] for each in expected]
    pair_up = best_pairs if check.match in ("any_order", "subset") else ordered_pairs
    columns = dict(pair_up([[worth(each) if each else 0 for each in row] for row in table]))
    return [
        Pair(each, made[columns[row]], table[row][columns[row]] or Likeness(0))
        if row in columns
        else Pair(each, None, Likeness(0))
        for row, each in enumerate(expected)
    ]


def _likeness(expected: ExpectedCall, call: MadeCall, check: TrajectoryCheck) -> Likeness | None:
    if expected.name != call.name:
        return None
    if expected.arguments is None:
        return Likeness(1)
    extras = check.extra_arguments or ("forbid" if check.match == "exact" else "ignore")
    rules: dict[str, str | float] = {}
    # A tool's own rules come after those of a glob.
    for pattern in sorted(check.tools, key=lambda pattern: pattern == call.name):
        if fnmatchcase(call.name, pattern):
            extras = check.tools[pattern].extra_arguments or extras
            rules |= check.tools[pattern].arguments
    is_loose = check.text == "loose" and (
        check.match != "exact" or "text" in check.model_fields_set
    )
    comparer = Comparer(is_loose, (expected.extra_arguments or extras) == "ignore")
    return comparer.arguments(expected.arguments, call.arguments, rules)


def _repeats(
    made: Sequence[MadeCall], expected: set[int], read_only: Sequence[str]
) -> Iterator[tuple[MadeCall, MadeCall]]:
    """Calls that were not expected, and that asked and learned just what an earlier one did."""
    changes: dict[str, MadeCall] = {}
    looks: dict[str, MadeCall] = {}
    for call in made:
        is_look = _is_among(call.name, read_only)
        if not is_look:
            # After a change it is fair to look again.
            looks.clear()
        if call.is_opaque or (is_look and call.result is None):
            continue
        whole = json.dumps(
            [call.name, decoded(call.arguments), call.result, call.error], sort_keys=True
        )
        earlier = (looks if is_look else changes).setdefault(whole, call)
        if earlier is not call and call.step not in expected:
            yield call, earlier


def _counts_against(call: MadeCall, check: TrajectoryCheck) -> bool:
    if check.match == "exact":
        return check.expected_calls is not None or check.expected_tools is not None
    if check.match == "subset" or _is_among(call.name, check.read_only):
        return False
    # `expected_tools` says nothing of how often, at most, its tools are called.
    if check.expected_calls is None:
        return bool(check.expected_tools) and call.name not in (check.expected_tools or ())
    described = {read_expected_call(each).name for each in check.expected_calls}
    return call.name in described or call.name not in (check.expected_tools or ())


def _is_rejected(call: MadeCall, rule: bool | str) -> bool:
    if isinstance(rule, str) and call.result is not None:
        result = (
            call.result if isinstance(call.result, str) else json.dumps(call.result, default=str)
        )
        return bool(call.error) or matches(rule, result)
    return bool(rule and call.error)


def _is_among(name: str, patterns: Iterable[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)
