"""The text that release 0.1.0 made of a tool's result, by which its recordings are matched."""

import dataclasses
import json
from collections.abc import Mapping


def text_in_release_0_1(result: object) -> str | None:
    """Return what that release sent the model for this result, or None if it failed on it."""
    try:
        value = json.loads(json.dumps(result, default=_stand_in), parse_constant=lambda _: None)
    except (TypeError, ValueError, RecursionError):
        return None
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _stand_in(value: object) -> object:
    for name in ("model_dump", "tolist", "isoformat", "__float__"):
        convert = getattr(value, name, None)
        if callable(convert):
            return convert()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    attributes = getattr(value, "__dict__", {})
    public = {name: inner for name, inner in attributes.items() if not name.startswith("_")}
    return public or str(value)
