"""Make the context object that a framework hands to an agent's tools and nodes."""

import dataclasses
import pickle
from copy import deepcopy
from typing import Any, get_origin, is_typeddict

from gatewright.runtime.worker.child.frameworks.base import DriverSettings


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


def context_to_keep(context: object) -> object:
    """Return a context for the next turn, or None if it holds a thing such as a connection."""
    try:
        pickle.dumps(context)
    except Exception:
        return None
    return context


def _default_context(context_type: Any) -> Any:
    """Return a record made from its defaults, if all of its fields have one.

    Any other type gets None, since many agents never read the context that they declare.
    """
    if is_typeddict(context_type):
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
