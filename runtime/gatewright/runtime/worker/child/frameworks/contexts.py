"""Make the context object that a framework hands to an agent's tools and nodes."""

import dataclasses
import pickle
from copy import deepcopy
from types import SimpleNamespace
from typing import Any, get_origin

from gatewright.runtime.worker.child.frameworks.base import DriverSettings

# How far into a context its state is looked for. This also ends a circle of references.
_MOST_LEVELS = 4


def new_context(declared_type: Any, settings: DriverSettings) -> Any:
    """Make a context for one trial. `declared_type` is None if the agent declares none."""
    if settings.context_factory:
        return settings.context_factory()
    context_type = get_origin(declared_type) or declared_type
    configured = deepcopy(settings.context)
    if configured is None:
        return _default_context(context_type)
    if _is_record_type(context_type) and isinstance(configured, dict):
        return _make_record(context_type, configured)
    return configured


@dataclasses.dataclass(frozen=True)
class _PartlyKept:
    """The fields that can be pickled, of a context that also holds a thing such as a connection."""

    # Each is a value, or in turn a `_PartlyKept`.
    fields: dict[Any, object]


def context_to_keep(context: object, depth: int = 0) -> object:
    """Return as much of a context as another worker can be given for the next turn."""
    try:
        pickle.dumps(context)
    except Exception:
        fields = _fields_of(context) if _holds_state(context, depth) else {}
        return _PartlyKept({name: context_to_keep(fields[name], depth + 1) for name in fields})
    return context


def continued_context(kept: object, declared_type: Any, settings: DriverSettings) -> Any:
    """Return the context for a turn, given what the last one kept. The first is given None."""
    if kept is None:
        return new_context(declared_type, settings)
    if not isinstance(kept, _PartlyKept):
        return kept
    context = new_context(declared_type, settings)
    _restore(context, kept)
    return context


def _holds_state(value: object, depth: int) -> bool:
    """Return whether to look inside a value. The inside of a client belongs to its connection."""
    is_plain = isinstance(value, dict | SimpleNamespace) or _is_record_type(type(value))
    return depth == 0 or (is_plain and depth < _MOST_LEVELS)


def _fields_of(value: object) -> dict[Any, object]:
    if isinstance(value, dict):
        return value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return getattr(value, "__dict__", {})


def _restore(context: object, kept: _PartlyKept) -> None:
    """Put the kept fields into a new context, which keeps its own in place of the others."""
    for name, value in kept.fields.items():
        if isinstance(value, _PartlyKept):
            inner = _fields_of(context).get(name)
            if inner is not None:
                _restore(inner, value)
        elif isinstance(context, dict):
            context[name] = value
        else:
            # A frozen record may still hold a list that its tools have added to.
            object.__setattr__(context, name, value)


def _default_context(context_type: Any) -> Any:
    """Return a record made from its defaults, if all of its fields have one.

    Any other type gets None, since many agents never read the context that they declare.
    """
    # `is_typeddict` does not know the TypedDict of typing_extensions, which older Pythons need.
    if hasattr(context_type, "__required_keys__"):
        return {}
    if not _is_record_type(context_type):
        return None
    try:
        return context_type()
    except (TypeError, ValueError):
        return None


def _is_record_type(context_type: Any) -> bool:
    """Return whether this is a dataclass or a pydantic model."""
    if not isinstance(context_type, type):
        return False
    return dataclasses.is_dataclass(context_type) or hasattr(context_type, "model_validate")


def _make_record(record_type: Any, fields: dict[str, Any]) -> Any:
    try:
        return record_type(**fields)
    except (TypeError, ValueError) as error:
        name = record_type.__name__
        raise ValueError(f"`framework.context` does not fit {name}: {error}") from None
