"""The scorer for a number within a tolerance."""

import re
from collections import deque
from dataclasses import dataclass
from fractions import Fraction

from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.scorers.base import Grade

_NUMBER = re.compile(
    r"(?P<minus>(?<![\w)%])[-−–][$€£]?)?"
    # Not the digits of CO2, m^2 or 1.2.3, but those after a currency's code.
    r"(?:(?<![A-Za-z\d^])(?<!\d\.)|(?<=\b(?:USD|EUR|GBP|CHF|INR|JPY|CAD|AUD)))"
    r"(?P<digits>(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<!\.)\.\d+)"
    r"(?:[eE][-+]?\d{1,3}\b)?)"
)
_MOST_DIGITS = 400


@dataclass(frozen=True)
class Number:
    accepted: list[dict[str, float]]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        wanted = " or ".join(map(_describe, self.accepted))
        last = deque(_NUMBER.finditer(answer.output), maxlen=1)
        if not last or len(last[0][0]) > _MOST_DIGITS:
            return Grade.of(False, f"expected {wanted}, but the output has no number")
        # Exact arithmetic, so that 0.4 is within 0.1 of 0.3.
        found = Fraction(last[0]["digits"].replace(",", "")) * (-1 if last[0]["minus"] else 1)
        passed = any(
            abs(found - Fraction(str(each["value"]))) <= _allowance(each) for each in self.accepted
        )
        return Grade.of(passed, f"expected {wanted}; the last number is {last[0][0]}")


def _allowance(check: dict[str, float]) -> Fraction:
    value, absolute, relative = (
        Fraction(str(check[key])) for key in ("value", "tolerance", "relative_tolerance")
    )
    return max(absolute, relative * abs(value))


def _describe(check: dict[str, float]) -> str:
    allowance = _allowance(check)
    return f"{check['value']:.15g}" + (f" ± {float(allowance):g}" if allowance else "")
