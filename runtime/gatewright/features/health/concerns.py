"""What `gatewright check` finds."""

from pathlib import Path
from typing import Literal, NamedTuple

from gatewright.spec.diagnostics import Location
from gatewright.spec.readiness import FindingSeverity

Category = Literal["gaming", "evals", "routes", "topology", "structure", "hygiene"]

# Each has a row in docs/releasing.md.
_CODES: dict[Category, str] = {
    "gaming": "case-id canned-answer leaked-case reads-cases canned-fallback",
    "evals": "contradictory-checks undeclared-tool unchecked-tool weak-case duplicate-input",
    "routes": "route-policy",
    "topology": "needless-workload twin-agents oracle ungated-target",
    "structure": "invalid-code long-file long-function prompt-in-code",
    "hygiene": "no-gate missing-baseline stale-baseline drift idle-baseline draft smoke-run "
    "open-review stale-workflow",
}
CATEGORIES = {code: category for category, codes in _CODES.items() for code in codes.split()}


class Concern(NamedTuple):
    code: str
    severity: FindingSeverity
    message: str
    hint: str
    location: Location | None = None

    @property
    def category(self) -> Category:
        return CATEGORIES[self.code]


def at(file: Path, line: int = 1) -> Location:
    return Location(file, line)
