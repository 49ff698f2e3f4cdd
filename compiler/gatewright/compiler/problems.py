"""Places in parsed files, and the list of problems found at them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from gatewright.spec.diagnostics import BadInput, Diagnostic, Location, Severity
from gatewright.spec.secrets import assigned_secrets, secrets_in

KeyPath = tuple[str | int, ...]
Locator = Callable[[KeyPath, bool], Location]

# A shorter secret could be a word of the message.
_SHORTEST_IN_PROSE = 8


class Place(NamedTuple):
    """A value in a parsed document. `place / "key"` is a value inside it."""

    locator: Locator
    path: KeyPath = ()

    def __truediv__(self, step: str | int) -> "Place":
        return Place(self.locator, (*self.path, step))

    def at(self, path: KeyPath) -> "Place":
        return Place(self.locator, self.path + path)

    def item(self, written: object, index: int) -> "Place":
        """Where one value may stand for a list of one."""
        return self / index if isinstance(written, list) else self

    def rerouted(self, origins: Mapping[KeyPath, KeyPath]) -> "Place":
        """For a value rebuilt from this one. `origins` says where its parts were written."""

        def locate(path: KeyPath, on_key: bool) -> Location:
            depth = next((n for n in range(len(path), -1, -1) if path[:n] in origins), None)
            origin = path if depth is None else origins[path[:depth]] + path[depth:]
            return self.locator(self.path + origin, on_key)

        return Place(locate)

    def lineage(self) -> list["Place"]:
        """This place and every value around it."""
        return [Place(self.locator, self.path[:depth]) for depth in range(len(self.path) + 1)]

    @property
    def location(self) -> Location:
        return self.locator(self.path, False)

    @property
    def key_location(self) -> Location:
        return self.locator(self.path, True)


class Problems:
    """Collects diagnostics, so that one pass reports them all and none twice."""

    def __init__(self) -> None:
        self._found: dict[Diagnostic, None] = {}
        self._explained: set[Place] = set()
        self._partly_explained: set[Place] = set()
        self._secrets: set[str] = set()

    def error(self, code: StrEnum, where: Place | Location | None, message: str, hint: str) -> None:
        self._add(code, where, message, hint, "error")

    def warning(
        self, code: StrEnum, where: Place | Location | None, message: str, hint: str
    ) -> None:
        self._add(code, where, message, hint, "warning")

    def explain(self, place: Place) -> None:
        """Silence further problems at `place`: they would follow from one already reported."""
        self._explained.add(place)
        self._partly_explained.update(place.lineage())

    def is_explained(self, place: Place) -> bool:
        return bool(self._explained) and not self._explained.isdisjoint(place.lineage())

    def explains_part_of(self, place: Place) -> bool:
        return place in self._partly_explained

    def hide(self, secret: str) -> None:
        self._secrets.add(secret)

    def ordered(self) -> tuple[Diagnostic, ...]:
        return tuple(self._masked(found) for found in sorted(self._found, key=_reading_order))

    def finish(self) -> tuple[Diagnostic, ...]:
        """Return the warnings in reading order, or raise everything if there is an error."""
        ordered = self.ordered()
        if any(found.severity == "error" for found in ordered):
            raise BadInput(*ordered)
        return ordered

    def _add(
        self,
        code: StrEnum,
        where: Place | Location | None,
        message: str,
        hint: str,
        severity: Severity,
    ) -> None:
        if isinstance(where, Place):
            if self.is_explained(where):
                return
            where = where.location
        self._found[Diagnostic(code, message, hint, where, severity)] = None

    def _masked(self, found: Diagnostic) -> Diagnostic:
        location = found.location
        return replace(
            found,
            message=self._mask(found.message, _SHORTEST_IN_PROSE),
            hint=self._mask(found.hint, _SHORTEST_IN_PROSE),
            location=location and replace(location, source_line=self._mask(location.source_line)),
        )

    def _mask(self, text: str, shortest: int = 1) -> str:
        # A line that does not parse was never searched, so look at the text itself too.
        found = secrets_in(text) + (assigned_secrets(text) if shortest == 1 else [])
        for secret in sorted({*self._secrets, *found}, key=len, reverse=True):
            if len(secret) >= shortest:
                text = text.replace(secret, "*" * len(secret))
        return text


def _reading_order(found: Diagnostic) -> tuple[str, int, int]:
    at = found.location
    return (str(at.file), at.line, at.column) if at else ("", 0, 0)
