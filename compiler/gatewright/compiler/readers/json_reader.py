"""Read JSON and JSON Lines. Positions are worked out only when a diagnostic needs one."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NoReturn

from pydantic_core import from_json

from gatewright.compiler.problems import KeyPath, Locator, Place, Problems
from gatewright.compiler.readers.source import (
    MAX_DEPTH,
    TOO_DEEP_HINT,
    TOO_DEEP_MESSAGE,
    Document,
    SourceFile,
    whole_line_marks,
)
from gatewright.compiler.readers.yaml_reader import json_marks
from gatewright.spec.base import WrittenFloat
from gatewright.spec.diagnostics import Code, Location


class _DuplicateKey(ValueError):
    """An object gives one key twice."""


@dataclass(slots=True, eq=False)
class _LazyLocator:
    """A locator that parses its line, or else the whole file, again when it is first called."""

    source: SourceFile
    line: int | None
    problems: Problems
    locator: Locator | None = None

    def __call__(self, path: KeyPath, on_key: bool) -> Location:
        if self.locator is None:
            source = self.source
            text = source.text if self.line is None else source.line(self.line)
            first_line = self.line or 0
            marks = json_marks(source, text, first_line, self.problems)
            self.locator = source.locator(marks or whole_line_marks(first_line))
        return self.locator(path, on_key)


def read_json_values(source: SourceFile, problems: Problems) -> list[Document | None]:
    """Read a value from each line, or else one value that is spread over several lines.

    None stands for a value that could not be read.
    """
    # Not `source.lines`, which would stay in memory for as long as the documents' places do.
    lines = source.text.split("\n")
    numbers = [number for number, text in enumerate(lines) if text.strip()]
    if numbers and lines[numbers[0]].rstrip().endswith(("[", "{", ",")):
        return [read_json(source, problems)]
    return [_read_text(lines[number], source, problems, number) for number in numbers]


def read_json(source: SourceFile, problems: Problems, line: int | None = None) -> Document | None:
    """Read the whole of `source`, or one line of it. Return None after reporting a problem."""
    text = source.text if line is None else source.line(line)
    return _read_text(text, source, problems, line)


def _read_text(
    text: str, source: SourceFile, problems: Problems, line: int | None
) -> Document | None:
    first_line = line or 0
    try:
        value = _mapping_of_texts(text) or parse_json(text)
        return Document(value, Place(_LazyLocator(source, line, problems)))
    except _DuplicateKey as error:
        # Finding the marks reports each duplicate at its own position.
        if not json_marks(source, text, first_line, problems):
            problems.error(Code.DUPLICATE_KEY, source.location(first_line), str(error), "keep one")
    except RecursionError:
        location = source.location(first_line)
        problems.error(Code.OVER_LIMIT, location, TOO_DEEP_MESSAGE, TOO_DEEP_HINT)
    except json.JSONDecodeError as error:
        location = source.location(first_line + error.lineno - 1, error.colno - 1, 1)
        hint = "JSON needs double quotes, closed brackets, and no comments or trailing commas"
        if line is None and error.msg == "Extra data":
            hint = "put the cases in one list, or name a file with a case a line `.jsonl`"
        problems.error(Code.SYNTAX, location, f"invalid JSON: {error.msg}", hint)
    except ValueError as error:
        hint = "write null for a missing value, and whole characters in text"
        problems.error(Code.SYNTAX, source.location(first_line), f"invalid JSON: {error}", hint)
    return None


def _mapping_of_texts(text: str) -> dict[str, str] | None:
    """Parse the usual row of a large eval with a quicker parser. Return None for anything else."""
    if "[" in text:
        return None
    try:
        value = from_json(text, cache_strings="keys")
    except (TypeError, ValueError):
        return None
    # That parser allows a key twice, which leaves more quotes than four for each entry.
    if not isinstance(value, dict) or text.count('"') != 4 * len(value):
        return None
    for part in value.values():
        if not isinstance(part, str):
            return None
    return value


def parse_json(text: str) -> object:
    """Parse strict JSON. Raise ValueError if it is not, or RecursionError if it nests too deep."""
    value = _decode(text)
    limit_depth(text, value)
    may_hold_surrogate = "\\ud" in text or "\\uD" in text
    if may_hold_surrogate:
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise ValueError("a `\\u` escape is half of a surrogate pair") from None
    return value


def limit_depth(text: str, value: object) -> None:
    """Raise RecursionError if `value`, which was parsed from `text`, nests too deeply."""
    # Most texts have too few brackets to need the walk.
    if len(text) <= 2 * MAX_DEPTH or text.count("[") + text.count("{") <= MAX_DEPTH:
        return
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [child for parent in level for child in children(parent)]
    if level:
        raise RecursionError(TOO_DEEP_MESSAGE)


def children(value: object) -> Iterable[object]:
    """Return the values that lie directly inside a mapping or a list."""
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()


def _decode(text: str) -> object:
    if text[:1] == "{":
        # This spares each line of a large file two searches for spaces around its value.
        value, end = _DECODER.raw_decode(text)
        if not text[end:].strip(" \t\r\n"):
            return value
    return _DECODER.decode(text)


def _unique_mapping(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        name, _ = Counter(name for name, _ in pairs).most_common(1)[0]
        raise _DuplicateKey(f"`{name}` is given twice")
    return mapping


def _refuse_number(word: str) -> NoReturn:
    raise ValueError(f"`{word}` is not a JSON number")


def _finite_float(text: str) -> float:
    number = WrittenFloat(text)
    if not math.isfinite(number):
        _refuse_number(text)
    return number


_DECODER = json.JSONDecoder(
    object_pairs_hook=_unique_mapping, parse_float=_finite_float, parse_constant=_refuse_number
)
