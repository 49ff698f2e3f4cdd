"""What a recording or a stored trial says of the secrets that were taken out of it."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from gatewright.runtime.interface.grading import Provenance

# What checks read of a trial: its replies, the names of the tools that it called, and the rest.
TrialPart = Literal["answer", "calls", "steps"]

_NEVER_STORED = Field(exclude=True)
# A digest tells one text from a few others. It is too short to single one out among many guesses.
_DIGEST_DIGITS = 5
_SLOW_COST = 2**14
_QUICK_COST = 2


@dataclass(slots=True, frozen=True)
class CasePointer:
    """Where a hidden text stands in its case: in one of the case's texts that has this length."""

    length: int
    start: int
    end: int


@dataclass(slots=True)
class HiddenValue:
    """A text that a mark stands for."""

    mark: Annotated[str, Field(description="What is stored in its place. No real text had this.")]
    variable: Annotated[
        str | None, Field(description="Absent for a text that is only shaped like a key.")
    ] = None
    spelling: Annotated[str | None, Field(description="How the variable's value was written.")] = (
        None
    )
    digest: Annotated[
        str | None,
        Field(description="Twenty bits of scrypt, which tell the text from a rotated one."),
    ] = None
    key_prefix: Annotated[str | None, Field(description="The issuer's, such as `sk-`.")] = None
    key_length: int | None = None
    in_case: CasePointer | None = None
    parts: Annotated[list[TrialPart], Field(description="Those of the trial that held it.")] = (
        field(default_factory=list)
    )
    # The real text, where it is known.
    text: Annotated[SkipJsonSchema[str | None], _NEVER_STORED] = field(default=None, repr=False)
    # What a replay gave the agent for the mark.
    given: Annotated[SkipJsonSchema[str | None], _NEVER_STORED] = field(default=None, repr=False)

    @property
    def name(self) -> str:
        """Return what messages call it."""
        return f"`{self.variable}`" if self.variable else "a text that is shaped like a key"

    def digest_of(self, text: str) -> str:
        """Return the digest that a text has as this value. A random key needs no slow one."""
        if self.variable is None:
            return _scrypt(text, "key", _QUICK_COST)
        return slow_digest(text, self.variable)

    def learn(self, candidate: str | None) -> bool:
        """Take a text for the real one if its digest shows that it is, and return whether it is."""
        is_open = self.text is None and self.digest is not None
        if is_open and candidate and self.digest_of(candidate) == self.digest:
            self.text = candidate
        return self.text is not None and self.text == candidate


@dataclass(slots=True)
class KeptGrade:
    """What the real answer earned from one check. It has no reason, which might quote a secret."""

    value: Annotated[float, Field(ge=0, le=1)]
    passed: bool
    provenance: Provenance = "heuristic"
    parts: dict[str, "KeptGrade"] = field(default_factory=dict)
    is_sighting: Annotated[bool, Field(description="The check saw what it forbids.")] = False


@dataclass(slots=True)
class Hidden:
    """The secrets of one trial, and what is needed to score it without them."""

    values: list[HiddenValue] = field(default_factory=list)
    grades: Annotated[
        dict[str, KeptGrade], Field(description="By a fingerprint of the check that gave each.")
    ] = field(default_factory=dict)
    doubts: Annotated[
        dict[TrialPart, str],
        Field(description="Why a part of a replayed trial may not be what the real values give."),
    ] = field(default_factory=dict)
    # The marks in the text and the tool calls of replayed replies, and the last such text.
    replayed_marks: Annotated[SkipJsonSchema[list[str]], _NEVER_STORED] = field(
        default_factory=list
    )
    last_reply: Annotated[SkipJsonSchema[str | None], _NEVER_STORED] = field(
        default=None, repr=False
    )


def slow_digest(text: str, purpose: str) -> str:
    """Return a short digest that is costly to guess from, and the same on every machine."""
    return _scrypt(text, purpose, _SLOW_COST)


def how_to_mend(value: HiddenValue) -> str:
    """Return what lets a trial be scored that needs a value which is not known."""
    if value.variable:
        return f"set {value.name} to the value that it had, or run or record the trial again"
    return "write that text into the case's `metadata` if it is made up, or record the trial again"


@lru_cache(maxsize=256)
def _scrypt(text: str, purpose: str, cost: int) -> str:
    salt = f"gatewright/{purpose}".encode(errors="replace")
    digest = hashlib.scrypt(text.encode(errors="surrogatepass"), salt=salt, n=cost, r=8, p=1)
    return digest.hex()[:_DIGEST_DIGITS]
