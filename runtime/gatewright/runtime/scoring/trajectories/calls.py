"""The classification of an agent's calls: expected, repeated, hallucinated or unexpected."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from pydantic_core import to_jsonable_python

from gatewright.runtime.interface.trajectory import ActualCall
from gatewright.runtime.matching.arguments import Similarity, decode_arguments
from gatewright.runtime.matching.patterns import matches_pattern
from gatewright.runtime.scoring.trajectories.call_matcher import CallMatcher
from gatewright.runtime.scoring.trajectories.call_pairing import CallPairing
from gatewright.spec.calls import ExpectedCall, read_expected_call
from gatewright.spec.trajectories import TrajectoryCheck

_UNORDERED_MATCHES = ("any_order", "subset")


@dataclass(frozen=True)
class CallPair:
    """An expected call, and the actual call that was matched to it, if any was."""

    expected: ExpectedCall
    call: ActualCall | None
    similarity: Similarity

    @property
    def is_correct(self) -> bool:
        """Return whether the call was made, and with acceptable arguments."""
        return self.call is not None and not self.similarity.differences


class RepeatedCall(NamedTuple):
    """A call that asked and learned exactly what an earlier one did."""

    call: ActualCall
    earlier: ActualCall


@dataclass(frozen=True)
class ClassifiedCalls:
    """The calls of a trajectory, as one check sees them."""

    # The calls that count, which is all but those that the check ignores.
    counted: list[ActualCall]
    # A pair for each of `expected_tools`.
    by_name: list[CallPair]
    # A pair for each of `expected_calls`.
    by_arguments: list[CallPair]
    # Calls of tools that are not in `tool_registry`.
    hallucinated: list[ActualCall]
    repeats: list[RepeatedCall]
    # The remaining calls, where the check does not allow them.
    unexpected: list[ActualCall]

    @property
    def missing(self) -> list[ExpectedCall]:
        """Return the expected calls that were not made. One that both lists lack counts once."""
        missing = _unmatched(self.by_arguments)
        already_listed = Counter(expected.name for expected in missing)
        for expected in _unmatched(self.by_name):
            if already_listed[expected.name]:
                already_listed[expected.name] -= 1
            else:
                missing.append(expected)
        return missing

    @property
    def misused(self) -> list[ActualCall]:
        """Return the unexpected calls of those tools whose expected calls were all made."""
        expected_names = {pair.expected.name for pair in self.by_arguments}
        missing_names = {expected.name for expected in _unmatched(self.by_arguments)}
        satisfied_names = expected_names - missing_names
        return [call for call in self.unexpected if call.name in satisfied_names]

    @property
    def unpaired(self) -> list[ActualCall]:
        """Return the counted calls that were matched to no expected call."""
        paired_steps = _paired_steps(self.by_arguments + self.by_name)
        return [call for call in self.counted if call.step not in paired_steps]


def classify_calls(calls: Sequence[ActualCall], check: TrajectoryCheck) -> ClassifiedCalls:
    """Match the calls to those that the check expects, and classify the rest."""
    for call in calls:
        _convert_to_json(call)
    calls = [call for call in calls if not _is_listed(call.name, check.ignore_tools)]
    hallucinated = _hallucinated(calls, check.tool_registry)
    counted = [call for call in calls if not _is_rejected(call, check.ignore_rejected)]

    expected_calls = map(read_expected_call, check.expected_calls or ())
    by_arguments = _pair_calls(expected_calls, counted, check)
    by_name = _pair_names(counted, by_arguments, check)
    paired_steps = _paired_steps(by_arguments + by_name)

    # Where length does not count, a state change that is made twice is still one too many. It is
    # then left to be an unexpected call.
    repeats = []
    if check.weights.length_efficiency:
        repeats = _find_repeats(counted, paired_steps, check.read_only)

    explained_steps = paired_steps | {call.step for call in hallucinated}
    if check.match != "exact":
        explained_steps.update(repeat.call.step for repeat in repeats)
    remaining = [call for call in counted if call.step not in explained_steps]
    return ClassifiedCalls(
        counted=counted,
        by_name=by_name,
        by_arguments=by_arguments,
        hallucinated=hallucinated,
        repeats=repeats,
        unexpected=_disallowed(remaining, check),
    )


def _convert_to_json(call: ActualCall) -> None:
    """Turn dates, tuples and keys of any type into JSON's, as they are on the expected side."""
    call.arguments, call.result, call.error = to_jsonable_python(
        [call.arguments, call.result, call.error], fallback=str, bytes_mode="base64"
    )


def _hallucinated(calls: Sequence[ActualCall], registry: list[str] | None) -> list[ActualCall]:
    if registry is None:
        return []
    return [call for call in calls if call.name not in registry]


def _is_rejected(call: ActualCall, ignore_rejected: bool | str) -> bool:
    """Return whether `ignore_rejected` leaves out this call, for its error or for its result."""
    if ignore_rejected and call.error:
        return True
    if not isinstance(ignore_rejected, str) or call.result is None:
        return False
    result = call.result if isinstance(call.result, str) else json.dumps(call.result, default=str)
    return matches_pattern(ignore_rejected, result)


def _pair_names(
    calls: Sequence[ActualCall], by_arguments: Sequence[CallPair], check: TrajectoryCheck
) -> list[CallPair]:
    """Pair the calls with `expected_tools`."""
    if check.match in _UNORDERED_MATCHES:
        # A call that `expected_calls` has taken serves for its name too, so it is offered first.
        taken_steps = _paired_steps(by_arguments)
        calls = sorted(calls, key=lambda call: call.step not in taken_steps)
    return _pair_calls(map(ExpectedCall, check.expected_tools or ()), calls, check)


def _pair_calls(
    expected_calls: Iterable[ExpectedCall], calls: Sequence[ActualCall], check: TrajectoryCheck
) -> list[CallPair]:
    """Return a pair for each expected call that is not ignored. No actual call is used twice."""
    matchers = [
        CallMatcher(expected, check)
        for expected in expected_calls
        if not _is_listed(expected.name, check.ignore_tools)
    ]
    pairing = CallPairing(matchers, calls)
    columns = pairing.in_any_order() if check.match in _UNORDERED_MATCHES else pairing.in_order()

    pairs = []
    for row, matcher in enumerate(matchers):
        call = calls[columns[row]] if row in columns else None
        similarity = matcher.compare(call) if call else None
        pairs.append(CallPair(matcher.expected, call, similarity or Similarity(0)))
    return pairs


def _find_repeats(
    calls: Sequence[ActualCall], paired_steps: set[int], read_only: Sequence[str]
) -> list[RepeatedCall]:
    """Return the calls that were not expected, and whose arguments and result are not new."""
    repeats = []
    writes: dict[str, ActualCall] = {}
    reads: dict[str, ActualCall] = {}
    for call in calls:
        is_read = _is_listed(call.name, read_only)
        if not is_read:
            # After a change it is fair to look again.
            reads.clear()
        if call.is_opaque or (is_read and call.result is None):
            continue
        identity = [call.name, decode_arguments(call.arguments), call.result, call.error]
        seen = reads if is_read else writes
        earlier = seen.setdefault(json.dumps(identity, sort_keys=True), call)
        if earlier is not call and call.step not in paired_steps:
            repeats.append(RepeatedCall(call, earlier))
    return repeats


def _disallowed(extra_calls: list[ActualCall], check: TrajectoryCheck) -> list[ActualCall]:
    """Return those of the calls beyond the expected ones that count against the agent."""
    if check.match == "exact":
        lists_calls = check.expected_calls is not None or check.expected_tools is not None
        return extra_calls if lists_calls else []
    if check.match == "subset" or (check.expected_calls is None and not check.expected_tools):
        return []
    unlimited = _tools_without_limit(check)
    return [
        call
        for call in extra_calls
        if call.name not in unlimited and not _is_listed(call.name, check.read_only)
    ]


def _tools_without_limit(check: TrajectoryCheck) -> set[str]:
    """Return the tools that only `expected_tools` names. Their calls have no upper limit."""
    limited = {read_expected_call(written).name for written in check.expected_calls or ()}
    return set(check.expected_tools or ()) - limited


def _unmatched(pairs: Iterable[CallPair]) -> list[ExpectedCall]:
    return [pair.expected for pair in pairs if pair.call is None]


def _paired_steps(pairs: Iterable[CallPair]) -> set[int]:
    return {pair.call.step for pair in pairs if pair.call}


def _is_listed(name: str, names_or_globs: Iterable[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in names_or_globs)
