"""Lay out the JSON of a recording or a piece, so that it is short and its diff is easy to read."""

import json
from typing import Any

from gatewright.runtime.gateway.recording.references import JOIN
from gatewright.runtime.gateway.recording.streams import STREAM

# A list or an object stands on one line if it has at most this many characters. Most events of a
# stream say nothing that a reviewer needs.
_WIDTH = 100
_WIDTH_IN_A_STREAM = 300

one_line = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def file_content(value: Any) -> bytes:
    """Return a JSON value as its file has it. Half a character stays an escape."""
    return _laid_out(value, "", _WIDTH).encode(errors="backslashreplace") + b"\n"


def is_vector(items: list[Any]) -> bool:
    """Return whether a list has only numbers, as an embedding does."""
    return all(isinstance(item, int | float) for item in items)


def _laid_out(value: Any, indent: str, width: int) -> str:
    line = one_line(value)
    if not isinstance(value, list | dict) or not value or len(line) <= width:
        return line
    inner_indent = indent + "  "
    if isinstance(value, list):
        if is_vector(value):
            return line
        rows = [_laid_out(item, inner_indent, width) for item in value]
        return _between("[]", rows, indent)
    if value.keys() == {JOIN}:
        return f'{{"{JOIN}": {_laid_out(value[JOIN], indent, _WIDTH)}}}'
    rows = []
    for key, inner in value.items():
        inner_width = _WIDTH_IN_A_STREAM if key == STREAM else width
        rows.append(f"{one_line(key)}: {_laid_out(inner, inner_indent, inner_width)}")
    return _between("{}", rows, indent)


def _between(brackets: str, rows: list[str], indent: str) -> str:
    body = ",\n".join(f"{indent}  {row}" for row in rows)
    return f"{brackets[0]}\n{body}\n{indent}{brackets[1]}"
