"""Turn what users' code returns into JSON."""

from collections.abc import Mapping

# The methods by which SDK objects, arrays, dates and decimal numbers convert themselves.
_CONVERTERS = ("model_dump", "tolist", "isoformat", "__float__")


def as_json_value(value: object) -> object:
    """Return a stand-in for a value that the JSON encoder does not know."""
    import dataclasses

    for name in _CONVERTERS:
        convert = getattr(value, name, None)
        if callable(convert):
            return convert()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return _by_type(value)


def _by_type(value: object) -> object:
    from enum import Enum
    from pathlib import PurePath
    from uuid import UUID

    if isinstance(value, UUID | PurePath):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    attributes = getattr(value, "__dict__", {})
    public = {name: inner for name, inner in attributes.items() if not name.startswith("_")}
    return public or str(value)
