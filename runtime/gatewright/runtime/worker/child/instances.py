"""Find objects in the agent's process."""

import gc
from typing import Any


def instances_of(*classes: type) -> list[Any]:
    """Return every live instance, wherever it is held: in a module, a list, a closure or an agent.

    `isinstance` is not used, since it would make lazy proxies load what they stand for. Classes
    are compared by their ids, so that no metaclass's code runs either.
    """
    objects = gc.get_objects()
    wanted_ids = set(map(id, classes))
    live_classes = {id(type(instance)): type(instance) for instance in objects}
    matching_ids = set()
    for class_id, live_class in live_classes.items():
        if not wanted_ids.isdisjoint(map(id, live_class.__mro__)):
            matching_ids.add(class_id)
    return [instance for instance in objects if id(type(instance)) in matching_ids]
