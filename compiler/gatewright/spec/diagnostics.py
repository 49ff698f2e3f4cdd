"""Problems in what a user wrote, as data."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from gatewright.spec.backports import StrEnum

Severity = Literal["error", "warning", "info"]

_MAX_MESSAGES_IN_EXCEPTION = 5
_MAX_SUGGESTIONS = 20
# Only this much of a word is compared, since the time grows with the square of its length.
_MAX_COMPARED_LENGTH = 100


class Code(StrEnum):
    """The stable name of a kind of problem. Each has a row in docs/diagnostics.md."""

    AGENT_CYCLE = "agent-cycle"
    BAD_BASELINE = "bad-baseline"
    BAD_CONTRACT = "bad-contract"
    BAD_FRONT_MATTER = "bad-front-matter"
    BAD_HEADER = "bad-header"
    BAD_NAME = "bad-name"
    BAD_PACK = "bad-pack"
    BAD_ROW = "bad-row"
    BAD_RUN = "bad-run"
    BAD_SOURCE = "bad-source"
    BAD_TRACE = "bad-trace"
    BAD_VALUE = "bad-value"
    BODY_TOO_LONG = "body-too-long"
    BROKEN_LINK = "broken-link"
    DANGLING_REFERENCE = "dangling-reference"
    DEAD_END = "dead-end"
    DESCRIPTION_DUPLICATE = "description-duplicate"
    DESCRIPTION_FILLER = "description-filler"
    DESCRIPTION_FIRST_PERSON = "description-first-person"
    DESCRIPTION_NO_TRIGGER = "description-no-trigger"
    DESCRIPTION_TOO_LONG = "description-too-long"
    DESCRIPTION_TOO_SHORT = "description-too-short"
    DUPLICATE_ID = "duplicate-id"
    DUPLICATE_KEY = "duplicate-key"
    DUPLICATE_NAME = "duplicate-name"
    EMPTY_CHECK = "empty-check"
    EMPTY_EVAL = "empty-eval"
    EMPTY_SELECTION = "empty-selection"
    EMPTY_SPLIT = "empty-split"
    FOREIGN_FILE = "foreign-file"
    GIT = "git"
    GITHUB = "github"
    LITERAL_SECRET = "literal-secret"
    MISSING_FILE = "missing-file"
    MISSING_KEY = "missing-key"
    MISSING_SECTION = "missing-section"
    NAME_MISMATCH = "name-mismatch"
    NO_CHECK = "no-check"
    NO_JUDGE = "no-judge"
    NO_PROJECT = "no-project"
    NOT_A_SUB_AGENT = "not-a-sub-agent"
    NOT_CHECKED = "not-checked"
    NOT_IMPORTED = "not-imported"
    NOT_INSTALLED = "not-installed"
    NOT_IN_CHECKOUT = "not-in-checkout"
    OUTSIDE_REPOSITORY = "outside-repository"
    OVER_LIMIT = "over-limit"
    PLACEHOLDER = "placeholder"
    STALE_BASELINE = "stale-baseline"
    SYNTAX = "syntax"
    UNBOUNDED_LOOP = "unbounded-loop"
    UNKNOWN_IDENTIFIER = "unknown-identifier"
    UNKNOWN_KEY = "unknown-key"
    UNKNOWN_NAME = "unknown-name"
    UNKNOWN_SUB_AGENT = "unknown-sub-agent"
    UNKNOWN_TOOL = "unknown-tool"
    UNMATCHED_ROUTE = "unmatched-route"
    UNMENTIONED_SUB_AGENT = "unmentioned-sub-agent"
    UNREACHABLE_NODE = "unreachable-node"
    UNREACHABLE_SOURCE = "unreachable-source"
    UNREADABLE_FILE = "unreadable-file"
    UNRESOLVED_CALL = "unresolved-call"
    UNRESOLVED_PRELOAD = "unresolved-preload"
    UNSAFE_OUTPUT = "unsafe-output"
    UNUSED_KEY = "unused-key"
    USAGE = "usage"
    VERSION_BUMP = "version-bump"
    WRONG_TYPE = "wrong-type"


@dataclass(frozen=True, slots=True)
class Location:
    """A stretch of one line. Lines and columns count from 1."""

    file: Path
    line: int = 1
    column: int = 1
    length: int = 1
    source_line: str = ""


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One thing that any command has to say of a project: where, what, and how to mend it."""

    # A `Code`, or a member of the enum in which a feature names its own findings.
    code: StrEnum
    message: str
    hint: str = ""
    location: Location | None = None
    severity: Severity = "error"
    # What it is about, where that is a target or a scorer and not a place in a file.
    subject: str | None = None


class BadInput(Exception):
    """The work cannot start. `diagnostics` says where, what, and how to mend it."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        first_few = diagnostics[:_MAX_MESSAGES_IN_EXCEPTION]
        super().__init__("; ".join(diagnostic.message for diagnostic in first_few))
        self.diagnostics = diagnostics


class NotMeasured(Exception):
    """The work needs a measurement that does not exist yet."""


def closest(word: str, choices: Iterable[str], alike: float = 0.65) -> str | None:
    """Return the choice that `word` probably misspells. `alike` is the least similarity, to 1."""
    by_spelling = {choice.casefold(): choice for choice in choices}
    spelling = word.strip().casefold()[:_MAX_COMPARED_LENGTH]
    matches = get_close_matches(spelling, by_spelling, n=1, cutoff=alike)
    return by_spelling[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a hint for a name that is not among `choices`."""
    names = sorted(choices)
    if not names:
        return "none is declared; declare one first"
    near = closest(word, names)
    if near:
        return f"did you mean `{near}`?"
    return f"choose from {listed(names, _MAX_SUGGESTIONS)}"


def listed(names: Iterable[str], most: int = 5) -> str:
    """Quote the first few names and count the rest."""
    quoted = [f"`{name}`" for name in names]
    text = ", ".join(quoted[:most])
    if len(quoted) > most:
        text += f" and {len(quoted) - most} more"
    return text


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as in `1 case` or `1,200 cases`."""
    plural = "" if number == 1 else "s"
    return f"{number:,} {noun}{plural}"
