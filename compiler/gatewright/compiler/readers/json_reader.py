"""JSON and JSON Lines. Positions are worked out only when something needs one."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from typing import NoReturn

from gatewright.compiler.problems import KeyPath, Locator, Place, Problems
from gatewright.compiler.readers.source import MAX_DEPTH, TOO_DEEP, Document, SourceFile
from gatewright.compiler.readers.yaml_reader import json_marks
from gatewright.spec.base import WrittenFloat
from gatewright.spec.diagnostics import Code, Location


class _DuplicateKey(ValueError):
    pass


def _mapping(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        name, _ = Counter(name for name, _ in pairs).most_common(1)[0]
        raise _DuplicateKey(f"`{name}` is given twice")
    return mapping


def _not_a_number(word: str) -> NoReturn:
    raise ValueError(f"`{word}` is not a JSON number")


def _float(text: str) -> float:
    number = WrittenFloat(text)
    return number if math.isfinite(number) else _not_a_number(text)


_DECODER = json.JSONDecoder(
    object_pairs_hook=_mapping, parse_float=_float, parse_constant=_not_a_number
)


def parse_json(text: str) -> object:
    """Strict JSON. Raises ValueError, or RecursionError past the nesting limit."""
    value = _DECODER.decode(text)
    limit_depth(text, value)
    if "\\ud" in text or "\\uD" in text:
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise ValueError("a `\\u` escape is half of a surrogate pair") from None
    return value


def limit_depth(text: str, value: object) -> None:
    """Raise RecursionError if `value`, parsed from `text`, nests too deeply."""
    if len(text) > 2 * MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH:
        level = [value]
        for _ in range(MAX_DEPTH + 1):
            level = [inner for outer in level for inner in children(outer)]
        if level:
            raise RecursionError(TOO_DEEP[0])


def children(value: object) -> Iterable[object]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()


def read_json_values(source: SourceFile, problems: Problems) -> list[Document | None]:
    """A value on each line, or one value that is spread over several."""
    lines = [number for number, text in enumerate(source.lines) if text.strip()]
    if lines and source.lines[lines[0]].rstrip().endswith(("[", "{", ",")):
        return [read_json(source, problems)]
    return [read_json(source, problems, number) for number in lines]


def read_json(source: SourceFile, problems: Problems, line: int | None = None) -> Document | None:
    """Parse the whole of `source`, or one line of it."""
    text, first_line = (source.text, 0) if line is None else (source.lines[line], line)
    locator: Locator | None = None

    def locate(path: KeyPath, on_key: bool) -> Location:
        nonlocal locator
        if locator is None:
            marks = json_marks(source, text, first_line, problems)
            locator = source.locator(marks or {(): (None, (first_line, 0, first_line + 1, 0))})
        return locator(path, on_key)

    try:
        return Document(parse_json(text), Place(locate))
    except _DuplicateKey as error:
        if not json_marks(source, text, first_line, problems):
            problems.error(Code.DUPLICATE_KEY, source.location(first_line), str(error), "keep one")
    except RecursionError:
        problems.error(Code.OVER_LIMIT, source.location(first_line), *TOO_DEEP)
    except json.JSONDecodeError as error:
        where = source.location(first_line + error.lineno - 1, error.colno - 1, 1)
        hint = "JSON needs double quotes, closed brackets, and no comments or trailing commas"
        if line is None and error.msg == "Extra data":
            hint = "put the cases in one list, or name a file with a case a line `.jsonl`"
        problems.error(Code.SYNTAX, where, f"invalid JSON: {error.msg}", hint)
    except ValueError as error:
        hint = "write null for a missing value, and whole characters in text"
        problems.error(Code.SYNTAX, source.location(first_line), f"invalid JSON: {error}", hint)
    return None
