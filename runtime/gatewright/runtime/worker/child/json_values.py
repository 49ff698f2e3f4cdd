"""Turn what users' code returns into JSON, in the same way on every run."""

from __future__ import annotations

import json

_PLAIN_TYPES = frozenset([str, int, float, bool, type(None)])
# The runner takes fewer levels than this. An object that makes new parts for ever has more.
_MAX_DEPTH = 200
_MOST_STEPS_SHOWN = 8
_HINT = "give text, numbers, lists, mappings, dataclasses or pydantic models"


class NotJson(TypeError):
    """A value has no form in JSON. The message says where in the whole value it is."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.problem = problem
        # The keys and indexes that lead to it, from the inside out.
        self.steps: list[str] = []

    def __str__(self) -> str:
        path = ".".join(self.steps[::-1][:_MOST_STEPS_SHOWN])
        subject = f"`{path}`" if path else "the value"
        return f"{subject} {self.problem}"


class _Cycle(NotJson):
    """A value holds itself."""

    def __init__(self, value: object) -> None:
        super().__init__("holds itself, which JSON cannot; break the cycle")
        self.value = value


def as_json_answer(value: object) -> object:
    """Return an answer as JSON. Raise NotJson for a part that checks would be unable to read."""
    if type(value) in _PLAIN_TYPES:
        return value
    return _JsonConverter().convert(value)


def as_json_value(value: object) -> object:
    """Return a value as JSON, with the name of its type for each part that has no such form.

    Raise NotJson only if it is nested too deeply.
    """
    if type(value) in _PLAIN_TYPES:
        return value
    return _NamingConverter().convert(value)


def as_json_or_name(value: object) -> object:
    """Return a value as JSON, or else its text or the name of its type.

    This is for what Gatewright only overhears, such as the arguments and results of an agent's own
    tools, which may be any objects.
    """
    try:
        return as_json_value(value)
    except NotJson:
        from gatewright.runtime.worker.child.stand_ins import own_text

        return own_text(value) or _name_of(value)


class _JsonConverter:
    """One walk through a value."""

    def __init__(self) -> None:
        # The ids of the values around the current one.
        self._open: set[int] = set()

    def convert(self, value: object) -> object:
        if type(value) in _PLAIN_TYPES:
            return value
        if id(value) in self._open:
            raise _Cycle(value)
        if len(self._open) > _MAX_DEPTH:
            raise NotJson("is nested too deeply")
        self._open.add(id(value))
        try:
            return self._convert_parts(value)
        finally:
            self._open.remove(id(value))

    def _convert_parts(self, value: object) -> object:
        if type(value) is dict:
            return self._convert_mapping(value)
        if type(value) is list or type(value) is tuple:
            return [self._convert_part(index, item) for index, item in enumerate(value)]
        if isinstance(value, set | frozenset):
            return sorted(map(self.convert, value), key=_sorting_key)
        return self.convert(self._stand_in_for(value))

    def _stand_in_for(self, value: object) -> object:
        from gatewright.runtime.worker.child.stand_ins import UNKNOWN, stand_in_for

        stand_in = stand_in_for(value)
        if stand_in is UNKNOWN:
            kind = type(value).__name__
            raise NotJson(f"is of the type `{kind}`, which has no JSON form; {_HINT}")
        return stand_in

    def _note_repeated_key(self, name: str) -> None:
        raise NotJson(f"has two keys that JSON writes as `{name}`; rename one")

    def _convert_mapping(self, mapping: dict[object, object]) -> dict[str, object]:
        converted = {}
        for key, inner in mapping.items():
            name = self.convert(key)
            if not isinstance(name, str):
                name = json.dumps(name, ensure_ascii=False)
            if name in converted:
                self._note_repeated_key(name)
            converted[name] = self._convert_part(name, inner)
        return converted

    def _convert_part(self, step: object, part: object) -> object:
        if type(part) in _PLAIN_TYPES:
            return part
        try:
            return self.convert(part)
        except NotJson as error:
            error.steps.append(str(step))
            raise


class _NamingConverter(_JsonConverter):
    """A walk that puts the name of its type for a value that holds itself, or has no JSON form."""

    def __init__(self) -> None:
        super().__init__()
        # The values that hold themselves, by id. None is walked twice, as a web of them could be.
        self._cyclic: dict[int, object] = {}

    def convert(self, value: object) -> object:
        if id(value) in self._cyclic:
            return _name_of(value)
        if id(value) in self._open:
            raise _Cycle(value)
        try:
            return super().convert(value)
        except _Cycle as cycle:
            self._cyclic[id(value)] = value
            if cycle.value is not value:
                raise
            return _name_of(value)

    def _stand_in_for(self, value: object) -> object:
        try:
            return super()._stand_in_for(value)
        except Exception:
            # The object's own methods may raise anything.
            return _name_of(value)

    def _note_repeated_key(self, name: str) -> None:
        """Let the later value win, as a reader of JSON does."""


def _sorting_key(item: object) -> tuple[int, float, str]:
    """Order the items of a set: numbers by size, and then all others by their text."""
    if isinstance(item, int | float) and item == item:
        return 0, item, ""
    return 1, 0, item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)


def _name_of(value: object) -> str:
    return f"<{type(value).__name__}>"
