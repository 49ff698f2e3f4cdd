"""What importers share in building a case: its id, its rubric and checks, and its metadata."""

from collections import Counter
from collections.abc import Mapping, Sequence

from gatewright.compiler.drafts import DraftMapping
from gatewright.compiler.resolving.metadata_checks import READ_KEYS
from gatewright.features.importing.documents import text_of

_MAX_ID_LENGTH = 190
# This leaves room for a number.
_MAX_NUMBERED_STEM_LENGTH = 180


class CaseIds:
    """Gives out the ids of one Eval. Other tools allow a name twice, or over several lines."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def allocate(self, name: str) -> str:
        """Return the name on one line, with a number after it if it is taken."""
        stem = " ".join(name.split())[:_MAX_ID_LENGTH]
        self._uses[stem] += 1
        if self._uses[stem] == 1:
            return stem
        return self.allocate(f"{stem[:_MAX_NUMBERED_STEM_LENGTH]} ({self._uses[stem]})")


def literal_criterion(value: object) -> str:
    """Return a rubric's criterion with `{{` escaped, since its author meant no placeholder."""
    return text_of(value).replace("{{", "\\{{")


def rubric_and_checks(checks: Sequence[DraftMapping]) -> DraftMapping:
    """Return a case's keys `rubric` and `checks`. Each `{"rubric": ...}` goes to the first."""
    return {
        "rubric": [check["rubric"] for check in checks if "rubric" in check],
        "checks": [check for check in checks if "rubric" not in check],
    }


def inert_metadata(metadata: Mapping[str, object]) -> Mapping[str, object]:
    """Return another tool's metadata, nested if any of its keys would be read as a check here."""
    if metadata.keys() & READ_KEYS:
        return {"imported": metadata}
    return metadata
