"""One expected call, with all the settings of its check that say how to compare a call with it."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, NamedTuple

from gatewright.runtime.interface.trajectory import ActualCall
from gatewright.runtime.matching.arguments import ArgumentComparer, Similarity, decode_arguments
from gatewright.spec.calls import ExpectedCall, is_rule
from gatewright.spec.trajectories import TrajectoryCheck

# The rules whose own value is the likeliest one for a call to have.
_RULES_WITH_VALUES = ("$exact", "$fuzzy", "$number", "$one_of", "$any_order")


class Clue(NamedTuple):
    """A plain value in a call, by which the call can be found among many."""

    tool: str
    # The keys that lead to the value, without positions in lists. Empty for the call itself.
    path: str = ""
    value: object = None


class CallMatcher:
    """Compares actual calls with one expected call."""

    def __init__(self, expected: ExpectedCall, check: TrajectoryCheck) -> None:
        self.expected = expected
        is_exact = check.match == "exact"
        extra_arguments = check.extra_arguments or ("forbid" if is_exact else "ignore")
        self._rules: dict[str, str | float] = {}
        # A tool's own rules come last, so that they override those of a glob.
        for pattern in sorted(check.tools, key=lambda pattern: pattern == expected.name):
            if fnmatchcase(expected.name, pattern):
                extra_arguments = check.tools[pattern].extra_arguments or extra_arguments
                self._rules.update(check.tools[pattern].arguments)

        self._comparer = ArgumentComparer(
            is_text_loose=check.text == "loose",
            allows_extras=(expected.extra_arguments or extra_arguments) == "ignore",
            options_ignore_case=check.text == "loose" if check.text else not is_exact,
        )

    def compare(self, call: ActualCall) -> Similarity | None:
        """Compare a call's arguments with the expected ones. Return None for another tool."""
        expected = self.expected
        if expected.name != call.name:
            return None
        if expected.arguments is None:
            return Similarity(1)
        return self._comparer.compare_arguments(expected.arguments, call.arguments, self._rules)

    @cached_property
    def likely_clues(self) -> set[Clue]:
        """Return the clues that the call is likely to have."""
        name = self.expected.name
        return {Clue(name), *_clues(name, "", self.expected.arguments or {}, enters_rules=True)}

    @cached_property
    def required_clues(self) -> set[Clue]:
        """Return the clues that every acceptable call has."""
        name = self.expected.name
        arguments = self.expected.arguments or {}
        plain = {key: value for key, value in arguments.items() if key not in self._rules}
        clues = _clues(name, "", plain, enters_rules=False)
        return {Clue(name), *filter(self._must_be_equal, clues)}

    def _must_be_equal(self, clue: Clue) -> bool:
        if isinstance(clue.value, str):
            return not self._comparer.is_text_loose
        return not isinstance(clue.value, float)


def clues_of(call: ActualCall) -> set[Clue]:
    """Return the clues that an actual call has."""
    clues = {Clue(call.name)}
    for clue in _clues(call.name, "", decode_arguments(call.arguments), enters_rules=None):
        clues.add(clue)
        if isinstance(clue.value, float):
            # It may be a whole number but for an error of rounding.
            clues.add(clue._replace(value=round(clue.value, 0)))
    return clues


def _clues(tool: str, path: str, value: Any, enters_rules: bool | None) -> Iterator[Clue]:
    """Yield each plain value within a value. With `enters_rules` None, nothing is a rule."""
    if enters_rules is not None and is_rule(value):
        for rule in _RULES_WITH_VALUES:
            if enters_rules and rule in value:
                yield from _clues(tool, path, value[rule], enters_rules)
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _clues(tool, f"{path}.{key}", inner, enters_rules)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _clues(tool, path, inner, enters_rules)
    else:
        yield Clue(tool, path, value.lower() if isinstance(value, str) else value)
