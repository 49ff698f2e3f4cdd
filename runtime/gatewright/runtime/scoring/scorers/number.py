"""The scorer for a number within a tolerance."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import TypedDict

from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.interface.mismatches import (
    Mismatch,
)
from gatewright.runtime.matching.tolerance import allowed_distance, as_fraction
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.scorers.base import Scorer
from gatewright.spec.numbers.reading import boxed_number, last_number

_MAX_SHOWN_CHARACTERS = 60


class _AcceptedNumber(TypedDict):
    value: float
    tolerance: float
    relative_tolerance: float


@dataclass(frozen=True)
class Number(Scorer):
    """Passes if the output's boxed or else its last number is near one of the accepted numbers."""

    accepted: list[_AcceptedNumber]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        expected = " or ".join(_describe(accepted) for accepted in self.accepted)
        boxed = boxed_number(answer.output)
        number = boxed or last_number(answer.output)
        if number is None:
            return Grade.of(False, f"expected {expected}, but the output has no number")
        shown = number.text
        if len(shown) > _MAX_SHOWN_CHARACTERS:
            shown = f"{len(shown)} characters long"
        which = f"the {'boxed' if boxed else 'last'} number"
        reason = f"expected {expected}; {which} is {shown}"
        if number.value is None:
            return Grade.of(False, f"{reason}, which cannot be read as one value")
        if any(_is_near(number.value, accepted) for accepted in self.accepted):
            return Grade.of(True, reason)
        return Grade(0.0, False, reason, mismatches=[Mismatch(which, expected, number.text)])


def _is_near(actual: Fraction, accepted: _AcceptedNumber) -> bool:
    value = accepted["value"]
    if abs(actual - as_fraction(value)) <= _tolerance(accepted):
        return True
    # No decimal spells 1/3, so the float that is nearest to it stands for it.
    return _recurs(actual) and abs(actual - Fraction(value)) <= Fraction(math.ulp(value)) / 2


def _recurs(number: Fraction) -> bool:
    """Return whether the number's decimals never end."""
    return pow(10, number.denominator.bit_length(), number.denominator) != 0


def _tolerance(accepted: _AcceptedNumber) -> Fraction:
    return allowed_distance(
        accepted["value"], accepted["tolerance"], accepted["relative_tolerance"]
    )


def _describe(accepted: _AcceptedNumber) -> str:
    value = accepted["value"]
    description = str(value) if isinstance(value, int) else f"{value:.15g}"
    tolerance = _tolerance(accepted)
    if tolerance:
        description += f" ± {float(tolerance):g}"
    return description
