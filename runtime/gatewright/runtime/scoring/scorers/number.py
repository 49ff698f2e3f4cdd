"""The scorer for a number within a tolerance."""

import re
from collections import deque
from dataclasses import dataclass
from fractions import Fraction
from typing import TypedDict

from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.matching.tolerance import allowed_distance, as_fraction
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.scorers.base import Scorer

_NUMBER = re.compile(
    # A dash is a minus sign unless it follows a word or a figure, as in B-204 or 5%-10%.
    r"(?P<minus>(?<![\w)%])[-−–][$€£]?)?"
    # The digits of CO2, m^2 and 1.2.3 are no number, but those after a currency's code are.
    r"(?:(?<![A-Za-z\d^])(?<!\d\.)|(?<=\b(?:USD|EUR|GBP|CHF|INR|JPY|CAD|AUD)))"
    # 1,234.5 or 1234.5 or .5, and then perhaps an exponent.
    r"(?P<digits>(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<!\.)\.\d+)"
    r"(?:[eE][-+]?\d{1,3}\b)?)"
)
_MAX_NUMBER_CHARACTERS = 400


class _AcceptedNumber(TypedDict):
    value: float
    tolerance: float
    relative_tolerance: float


@dataclass(frozen=True)
class Number(Scorer):
    """Passes if the last number in the output is near enough to one of the accepted numbers."""

    accepted: list[_AcceptedNumber]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        expected = " or ".join(_describe(accepted) for accepted in self.accepted)
        match = _last_number(answer.output)
        if match is None:
            return Grade.of(False, f"expected {expected}, but the output has no number")
        actual = Fraction(match["digits"].replace(",", ""))
        if match["minus"]:
            actual = -actual
        passed = any(_is_near(actual, accepted) for accepted in self.accepted)
        return Grade.of(passed, f"expected {expected}; the last number is {match[0]}")


def _last_number(text: str) -> re.Match[str] | None:
    # A deque of length 1 keeps only the last match, however many there are.
    matches = deque(_NUMBER.finditer(text), maxlen=1)
    if not matches:
        return None
    match = matches.pop()
    return match if len(match[0]) <= _MAX_NUMBER_CHARACTERS else None


def _is_near(actual: Fraction, accepted: _AcceptedNumber) -> bool:
    return abs(actual - as_fraction(accepted["value"])) <= _tolerance(accepted)


def _tolerance(accepted: _AcceptedNumber) -> Fraction:
    return allowed_distance(
        accepted["value"], accepted["tolerance"], accepted["relative_tolerance"]
    )


def _describe(accepted: _AcceptedNumber) -> str:
    description = f"{accepted['value']:.15g}"
    tolerance = _tolerance(accepted)
    if tolerance:
        description += f" ± {float(tolerance):g}"
    return description
