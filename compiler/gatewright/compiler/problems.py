"""Places in parsed files, and the collection of the problems that are found at them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from gatewright.spec.backports import StrEnum
from gatewright.spec.diagnostics import BadInput, Diagnostic, Location, Severity
from gatewright.spec.secrets import assigned_secrets, secrets_in

# The keys and list indexes that lead from the top of a document to one of its values.
KeyPath = tuple[str | int, ...]
# Returns the position of the value at a path or, if the flag is set, the position of its key.
Locator = Callable[[KeyPath, bool], Location]

# A shorter secret could also be an ordinary word of a message.
_SHORTEST_SECRET_IN_PROSE = 8


class Place(NamedTuple):
    """A value in a parsed document. `place / "key"` is a value inside it.

    A place is cheap to make. Its line and column are worked out only when they are asked for.
    """

    locator: Locator
    path: KeyPath = ()

    def __truediv__(self, step: str | int) -> "Place":
        return Place(self.locator, (*self.path, step))

    def at(self, path: KeyPath) -> "Place":
        """Return the place that lies several steps inside this one."""
        return Place(self.locator, self.path + path)

    def item(self, written: object, index: int) -> "Place":
        """Return the place of a list's item, where a lone value may stand for a list of one."""
        return self / index if isinstance(written, list) else self

    def rerouted(self, origins: Mapping[KeyPath, KeyPath]) -> "Place":
        """Return a place for a value that was rebuilt from this one.

        `origins` maps paths in the new value to the paths at which they were written.
        """

        def locate(path: KeyPath, on_key: bool) -> Location:
            return self.locator(self.path + _original_path(path, origins), on_key)

        return Place(locate)

    def lineage(self) -> list["Place"]:
        """Return the place of every value around this one, and this place itself."""
        return [Place(self.locator, self.path[:depth]) for depth in range(len(self.path) + 1)]

    @property
    def location(self) -> Location:
        """Return the position of the value."""
        return self.locator(self.path, False)

    @property
    def key_location(self) -> Location:
        """Return the position of the value's key, or of the value if it has no key."""
        return self.locator(self.path, True)


class Problems:
    """A collection of diagnostics, which lets one pass report them all and none twice."""

    def __init__(self) -> None:
        # The keys serve as an ordered set.
        self._diagnostics: dict[Diagnostic, None] = {}
        self._explained: set[Place] = set()
        self._partly_explained: set[Place] = set()
        self._secrets: set[str] = set()

    def error(self, code: StrEnum, where: Place | Location | None, message: str, hint: str) -> None:
        """Report an error, unless it is at a place that is explained already."""
        self._add(code, where, message, hint, "error")

    def warning(
        self, code: StrEnum, where: Place | Location | None, message: str, hint: str
    ) -> None:
        """Report a warning, unless it is at a place that is explained already."""
        self._add(code, where, message, hint, "warning")

    def explain(self, place: Place) -> None:
        """Silence further problems at `place`, as they would follow from one already reported."""
        self._explained.add(place)
        self._partly_explained.update(place.lineage())

    def is_explained(self, place: Place) -> bool:
        """Tell whether the place, or a value around it, has been explained."""
        if not self._explained:
            return False
        return not self._explained.isdisjoint(place.lineage())

    def explains_part_of(self, place: Place) -> bool:
        """Tell whether the place, or a value inside it, has been explained."""
        return place in self._partly_explained

    def hide(self, secret: str) -> None:
        """Mask a secret wherever a diagnostic would show it."""
        self._secrets.add(secret)

    def ordered(self) -> tuple[Diagnostic, ...]:
        """Return every diagnostic in reading order, with secrets masked."""
        diagnostics = sorted(self._diagnostics, key=_reading_order)
        return tuple(self._without_secrets(diagnostic) for diagnostic in diagnostics)

    def finish(self) -> tuple[Diagnostic, ...]:
        """Return the warnings in reading order, or raise BadInput with all if one is an error."""
        diagnostics = self.ordered()
        if any(diagnostic.severity == "error" for diagnostic in diagnostics):
            raise BadInput(*diagnostics)
        return diagnostics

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
        self._diagnostics[Diagnostic(code, message, hint, where, severity)] = None

    def _without_secrets(self, diagnostic: Diagnostic) -> Diagnostic:
        location = diagnostic.location
        if location:
            location = replace(location, source_line=self._mask_source(location.source_line))
        return replace(
            diagnostic,
            message=self._mask_prose(diagnostic.message),
            hint=self._mask_prose(diagnostic.hint),
            location=location,
        )

    def _mask_prose(self, text: str) -> str:
        secrets = self._secrets.union(secrets_in(text))
        long_ones = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET_IN_PROSE]
        return _masked(text, long_ones)

    def _mask_source(self, line: str) -> str:
        # A line that does not parse was never searched for secrets, so search its text too.
        return _masked(line, self._secrets.union(secrets_in(line), assigned_secrets(line)))


def _original_path(path: KeyPath, origins: Mapping[KeyPath, KeyPath]) -> KeyPath:
    """Return the path with its longest known prefix replaced by that prefix's origin."""
    for depth in range(len(path), -1, -1):
        if path[:depth] in origins:
            return origins[path[:depth]] + path[depth:]
    return path


def _masked(text: str, secrets: Iterable[str]) -> str:
    # The longest goes first, since one secret may hold another.
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "*" * len(secret))
    return text


def _reading_order(diagnostic: Diagnostic) -> tuple[str, int, int]:
    location = diagnostic.location
    if location is None:
        return "", 0, 0
    return str(location.file), location.line, location.column
