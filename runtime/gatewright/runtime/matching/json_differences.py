"""The places at which two JSON values differ."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from gatewright.runtime.interface.mismatches import NOTHING, Mismatch, as_json, mismatch_of


def json_differences(
    expected: Any, actual: Any, fold: Callable[[str], str], path: str = "$"
) -> Iterator[Mismatch]:
    """Yield each difference with its path. Texts that `fold` makes equal do not differ."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        yield from _key_differences(expected, actual, fold, path)
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, item in enumerate(expected):
            yield from json_differences(item, actual[index], fold, f"{path}[{index}]")
    elif isinstance(expected, str) and isinstance(actual, str):
        if fold(expected) != fold(actual):
            yield mismatch_of(path, expected, actual)
    elif expected != actual or isinstance(expected, bool) != isinstance(actual, bool):
        yield mismatch_of(path, expected, actual)


def path_to(path: str, key: str | int) -> str:
    """Return the path of an item or of a key's value, as in `$.lines[0]["unit price"]`."""
    if isinstance(key, str) and key.isidentifier():
        return f"{path}.{key}"
    return f"{path}[{as_json(key)}]"


def _key_differences(
    expected: Mapping[str, Any], actual: Mapping[str, Any], fold: Callable[[str], str], path: str
) -> Iterator[Mismatch]:
    for key, value in expected.items():
        if key in actual:
            yield from json_differences(value, actual[key], fold, path_to(path, key))
        else:
            yield Mismatch(path_to(path, key), as_json(value), NOTHING)
    for key, value in actual.items():
        if key not in expected:
            yield Mismatch(path_to(path, key), NOTHING, as_json(value))
