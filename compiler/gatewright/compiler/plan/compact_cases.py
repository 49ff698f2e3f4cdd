"""The cases of a very large eval, in half the memory or less, however long their inputs are."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pydantic import JsonValue

from gatewright.compiler.plan.cases import Case, Check
from gatewright.spec.spill import read_spilled, spill

_INPUT = Case._fields.index("input")
_INPUT_FINGERPRINT = Case._fields.index("input_fingerprint")
_CHECKS = Case._fields.index("checks")

# A case's trials mostly follow each other, and each asks for its input several times.
_read_input: Callable[[Any], tuple[JsonValue, str]] = lru_cache(maxsize=256)(read_spilled)


class _CompactCase(Case):
    """A case that gives the same fields, and holds less.

    In the place of its input it has the address of that and its fingerprint in the spill file.
    Its first check has no `config` if that is just the expected text, so that cases can share it.
    """

    __slots__ = ()

    @property
    def input(self) -> JsonValue:
        """Return what the agent is asked."""
        return _read_input(self[_INPUT])[0]

    @property
    def input_fingerprint(self) -> str:
        """Return the fingerprint of all that the agent is given."""
        return _read_input(self[_INPUT])[1]

    @property
    def checks(self) -> tuple[Check, ...]:
        """Return all its checks."""
        checks: Any = self[_CHECKS]
        if not isinstance(checks, _SharedChecks):
            return tuple(checks)
        first = checks[0]
        config: Any = [self.expected]
        return (Check(first.metric, first.scorer, config, *first[3:]), *checks[1:])

    def _replace(self, **fields: Any) -> Case:  # type: ignore[override]
        return self._whole()._replace(**fields)

    def __eq__(self, other: object) -> bool:
        return self._whole() == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process, such as a worker of Dask, cannot read the file.
        return Case, tuple(self._whole())

    def _whole(self) -> Case:
        fields: list[Any] = list(self)
        fields[_INPUT], fields[_INPUT_FINGERPRINT] = _read_input(self[_INPUT])
        fields[_CHECKS] = self.checks
        return Case._make(fields)


class _SharedChecks(tuple[Check, ...]):
    """The checks of cases that differ only in the expected text, which the first one lacks."""


def make_compact(cases: list[Case]) -> None:
    """Replace each case with its compact form, whose memory is then free for the next."""
    shared = _SharedChecks()
    for index, case in enumerate(cases):
        address = spill((case.input, case.input_fingerprint))
        if address is None:
            return
        checks = case.checks
        if checks and isinstance(case.expected, str) and checks[0].config == [case.expected]:
            own = _SharedChecks((checks[0]._replace(config=None), *checks[1:]))
            if not _are_same(own, shared):
                shared = own
            checks = shared
        fields = case._replace(input=address, input_fingerprint="", checks=checks)
        cases[index] = _CompactCase._make(fields)


def _are_same(own: _SharedChecks, other: _SharedChecks) -> bool:
    # Further checks must be the very same, since a setting of `1` would equal one of `true`.
    further = zip(own[1:], other[1:], strict=False)
    return own == other and all(one is another for one, another in further)
