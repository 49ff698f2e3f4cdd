"""The quoting of values in the reason for a grade."""

import json
from collections.abc import Iterable
from json.encoder import encode_basestring

_as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


def quote(value: object) -> str:
    """Return a value as JSON, so that text stands in double quotes."""
    return encode_basestring(value) if isinstance(value, str) else _as_json(value)


def quote_names(names: Iterable[str]) -> str:
    """Return each of the names once, or `none`."""
    return quote_all(dict.fromkeys(names)) or "none"


def quote_all(values: Iterable[object], separator: str = ", ") -> str:
    """Return the values as JSON, with the separator between them."""
    return separator.join(map(_as_json, values))
