"""Find objects in the agent's process, and make the context object that an agent is run with."""

import dataclasses
import gc
import pickle
from copy import deepcopy
from typing import Any, get_origin, is_typeddict

from gatewright.runtime.worker.child.frameworks.base import Settings


def instances_of(*classes: type) -> list[Any]:
    """Return every live instance, wherever it is held: in a module, a list, a closure or an agent.

    `isinstance` is not used, since it would make lazy proxies load what they stand for.
    """
    everything = gc.get_objects()
    wanted = {id(each) for each in classes}
    kinds = {id(type(each)): type(each) for each in everything}
    matching = {key for key, kind in kinds.items() if wanted & {*map(id, kind.__mro__)}}
    return [each for each in everything if id(type(each)) in matching]


def make_context(kind: Any, settings: Settings) -> Any:
    """Make a new context for one trial. `kind` is the type that the agent declares, if any.

    Without settings, a record whose fields all have defaults is made from those. Any other type
    gets None, since many agents never read the context that they declare.
    """
    if settings.context_factory:
        return settings.context_factory()
    kind = get_origin(kind) or kind
    given = deepcopy(settings.context)
    is_record = _is_record(kind)
    if given is not None:
        return _make_record(kind, given) if is_record and isinstance(given, dict) else given
    if is_typeddict(kind):
        return {}
    if not is_record:
        return None
    try:
        return kind()
    except (TypeError, ValueError):
        return None


def keepable(context: object) -> object:
    """Return a context for the next turn, or None if it holds a thing such as a connection."""
    try:
        pickle.dumps(context)
    except Exception:
        return None
    return context


def _is_record(kind: Any) -> bool:
    if not isinstance(kind, type):
        return False
    return dataclasses.is_dataclass(kind) or hasattr(kind, "model_validate")


def _make_record(kind: Any, fields: dict[str, Any]) -> Any:
    try:
        return kind(**fields)
    except (TypeError, ValueError) as error:
        raise ValueError(f"`framework.context` does not fit {kind.__name__}: {error}") from None
