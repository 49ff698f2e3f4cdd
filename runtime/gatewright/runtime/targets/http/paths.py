"""Follow a path such as `choices[0].message.content` into a JSON value."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

from gatewright.spec.diagnostics import listed

_STEP = re.compile(r"[^.\[\]]+")
_INDEX = re.compile(r"-?\d+")
_MOST_PATHS_SHOWN = 8
_MOST_PATHS_READ = 1000


def values_at(path: str, value: object) -> list[object]:
    """Return what the path leads to. That is nothing or one value, unless it has a `*`."""
    found = [value]
    for step in _steps_of(path):
        found = [child for parent in found for child in _children(parent, step)]
    return found


def describe_paths(values: list[object]) -> str:
    """Return the first few paths that these values have, for a message."""
    paths = (path for value in values for path in _paths_in(value, ""))
    return listed(dict.fromkeys(islice(paths, _MOST_PATHS_READ)), _MOST_PATHS_SHOWN)


@cache
def _steps_of(path: str) -> list[str]:
    steps = _STEP.findall(path)
    # JSONPath calls the whole value `$`.
    return steps[1:] if steps[0] == "$" else steps


def _children(parent: object, step: str) -> list[object]:
    if isinstance(parent, dict):
        if step == "*":
            return list(parent.values())
        return [parent[step]] if step in parent else []
    if not isinstance(parent, list):
        return []
    if step == "*":
        return parent
    is_within = _INDEX.fullmatch(step) and -len(parent) <= int(step) < len(parent)
    return [parent[int(step)]] if is_within else []


def _paths_in(value: object, prefix: str) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _paths_in(item, f"{prefix}.{key}" if prefix else key)
    elif isinstance(value, list) and value:
        yield from _paths_in(value[0], f"{prefix}[0]")
    elif prefix:
        yield prefix
