"""List and change the texts in a JSON value. A whole number is one too, as it may be a PIN."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

# The only key of the object that stands for a JSON number which is a secret, such as a PIN.
NUMBER_KEY = "[number]"

_SMALLEST_SECRET_FLOAT = 10**5
_WHOLE_NUMBER = re.compile(r"-?[1-9]\d{0,99}(\.0)?", re.ASCII)


def map_strings(value: object, change: Callable[[str], str]) -> object:
    """Return a JSON value with each of its strings and keys changed, and its numbers kept."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    if isinstance(value, Mapping):
        return {
            map_strings(key, change): map_strings(inner, change) for key, inner in value.items()
        }
    return value


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Return a JSON value with each of its strings, keys and whole numbers changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return [map_texts(item, change) for item in value]
    if isinstance(value, Mapping):
        if len(value) == 1 and isinstance(value.get(NUMBER_KEY), str):
            return _as_number(change(value[NUMBER_KEY]))
        return {change(key): map_texts(inner, change) for key, inner in value.items()}
    if _is_whole_number(value):
        text = change(str(value))
        return value if text == str(value) else _as_number(text)
    return value


def texts_in(value: object) -> Iterator[str]:
    """Yield the keys, the strings and the whole numbers of a JSON value."""
    if isinstance(value, Mapping):
        value = [*value.keys(), *value.values()]
    if isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item)
    elif isinstance(value, str) or _is_whole_number(value):
        yield str(value)


def replacer(new_by_old: Mapping[str, str]) -> Callable[[str], str]:
    """Return a function that makes all these replacements in a text at once."""
    if not new_by_old:
        return str
    pattern = re.compile(any_of_pattern(new_by_old))
    return lambda text: pattern.sub(lambda match: new_by_old[match[0]], text)


def any_of_pattern(texts: Iterable[str]) -> str:
    """Return a pattern that matches any of these texts, and prefers the longest."""
    longest_first = sorted(texts, key=len, reverse=True)
    return "|".join(map(re.escape, longest_first))


def _is_whole_number(value: object) -> bool:
    if isinstance(value, float):
        # A short one is a score or a setting.
        return value.is_integer() and abs(value) >= _SMALLEST_SECRET_FLOAT
    return isinstance(value, int) and not isinstance(value, bool)


def _as_number(text: str) -> object:
    number = _WHOLE_NUMBER.fullmatch(text)
    if number is None:
        return {NUMBER_KEY: text}
    return float(text) if number[1] else int(text)
