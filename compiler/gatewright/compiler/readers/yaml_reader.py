"""Read YAML into JSON values, keeping every position.

Values are built from the parser's events, not by a loader, so that nothing is retyped (`007`, `NO`
and `2026-01-02` stay text) and so that nesting and aliases are limited before they cost anything.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from gatewright.compiler.problems import KeyPath, Place, Problems
from gatewright.compiler.readers.source import (
    MAX_DEPTH,
    START_OF_FILE,
    TOO_DEEP_HINT,
    TOO_DEEP_MESSAGE,
    Document,
    Marks,
    SourceFile,
    TextRange,
)
from gatewright.compiler.readers.yaml_errors import (
    RepeatedKey,
    YamlRefusal,
    may_lose_text,
    refusal_of,
    report_repeated_keys,
    warn_of_lost_text,
)
from gatewright.spec.base import Numeral, WrittenFloat
from gatewright.spec.diagnostics import Code

MAX_ALIAS_CHARACTERS = 20_000_000
# What one value costs against that limit, beside its text.
_VALUE_SIZE = 20

_STANDARD_TAG = "tag:yaml.org,2002:"
_TEXT_TAG = f"{_STANDARD_TAG}str"
_MERGE_KEY = "<<"
_DOCUMENT_START = re.compile(r"---(\s|$)")

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,299}")
_FLOAT = re.compile(r"-?(?:(?:0|[1-9][0-9]*)?\.[0-9]+|[0-9](?=[eE]-))(?:[eE][-+]?[0-9]+)?")
# Text such as `007` or `1_000`, which counts as a number only where a schema wants one.
_NUMERAL = re.compile(r"[-+]?[0-9][0-9_]{0,30}(?:\.[0-9]{0,30})?(?:[eE][-+]?[0-9]{1,2})?")
_KEYWORDS: dict[str, object] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}


@dataclass
class YamlFile:
    """What could be read of a file. Empty documents are left out."""

    documents: list[Document] = field(default_factory=list)
    # The text of each document that could not be parsed.
    broken: list[str] = field(default_factory=list)


class _ParsedDocument(NamedTuple):
    value: object
    marks: Marks
    repeated_keys: list[RepeatedKey]
    # The characters that aliases have expanded to, in this document and those parsed with it.
    aliased: int


class _Anchor(NamedTuple):
    value: object
    # What it costs against MAX_ALIAS_CHARACTERS.
    size: int
    # The levels of nesting inside it.
    height: int


def read_yaml(source: SourceFile, problems: Problems) -> YamlFile:
    """Parse every document, going on at the next `---` after one that is broken."""
    file = YamlFile()
    try:
        documents = list(_parse(_c_parser(), source.text, first_line=0))
    except (YAMLError, YamlRefusal):
        # The C parser is six times faster, but rejects some YAML 1.2, such as `{url: http://x}`.
        documents = list(_parse_despite_errors(source, problems, file.broken))

    must_check_comments = may_lose_text(source)
    for document in documents:
        report_repeated_keys(document.repeated_keys, source, problems)
        if must_check_comments:
            warn_of_lost_text(document.marks, source, problems)
        if document.value is not None:
            file.documents.append(Document(document.value, Place(source.locator(document.marks))))
    return file


def json_marks(source: SourceFile, text: str, first_line: int, problems: Problems) -> Marks:
    """Find the positions in valid JSON, which is also YAML, and report its duplicate keys."""
    for make_parser in (_c_parser, _pure_parser):
        try:
            document = next(_parse(make_parser(), text.replace("\t", " "), first_line))
        except (YAMLError, YamlRefusal):
            continue
        report_repeated_keys(document.repeated_keys, source, problems)
        return document.marks
    return {}


def plain_scalar(text: str) -> object:
    """Return what a text means where it stands without quotes."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        number = WrittenFloat(text)
        if math.isfinite(number):
            return number
    if _NUMERAL.fullmatch(text):
        return Numeral(text)
    return _KEYWORDS.get(text, text)


@cache
def _c_parser() -> YAML:
    return YAML(typ="safe")


def _pure_parser() -> YAML:
    return YAML(typ="safe", pure=True)


def _parse(parser: YAML, text: str, first_line: int) -> Iterator[_ParsedDocument]:
    """Yield the documents of `text`, which starts at `first_line` of its file."""
    stream = parser.parse(text)
    aliased = 0
    for event in stream:
        if isinstance(event, events.DocumentStartEvent):
            builder = _ValueBuilder(stream, first_line, aliased)
            value = builder.build(next(stream), (), None)
            aliased = builder.aliased
            yield _ParsedDocument(value, builder.marks, builder.repeated_keys, aliased)


def _parse_despite_errors(
    source: SourceFile, problems: Problems, broken: list[str]
) -> Iterator[_ParsedDocument]:
    """Parse each document alone. Report those that are refused, and add their text to `broken`."""
    aliased = 0
    for first_line, text in _split_documents(source):
        try:
            for document in _parse(_pure_parser(), text + "\n", first_line):
                aliased += document.aliased
                if aliased > MAX_ALIAS_CHARACTERS:
                    raise _too_many_aliases((first_line, 0, first_line, 1))
                yield document
        except YamlRefusal as error:
            refusal = error
        except YAMLError as error:
            refusal = refusal_of(error, text, first_line)
        else:
            continue
        location = source.range_location(refusal.text_range)
        problems.error(refusal.code, location, refusal.message, refusal.hint)
        broken.append(text)


def _split_documents(source: SourceFile) -> Iterator[tuple[int, str]]:
    """Yield the first line and the text of each stretch between two `---` lines."""
    # A directive would be cut off from the document that it belongs to.
    lines = ["" if line.startswith("%YAML") else line for line in source.lines]
    starts = [number for number in range(1, len(lines)) if _DOCUMENT_START.match(lines[number])]
    for start, end in pairwise([0, *starts, len(lines)]):
        yield start, "\n".join(lines[start:end])


class _ValueBuilder:
    """A builder of one document's value and marks, from the parser's events."""

    def __init__(self, stream: Iterator[Any], first_line: int, aliased: int) -> None:
        self.marks: Marks = {}
        self.repeated_keys: list[RepeatedKey] = []
        self.aliased = aliased
        self._stream = stream
        self._first_line = first_line
        self._anchors: dict[str, _Anchor] = {}
        # The size of all values so far, with aliases expanded.
        self._size = 0
        # The greatest depth reached inside the value that is being built.
        self._deepest = 0
        # The range of the event that closed the latest list or mapping.
        self._closing = START_OF_FILE

    def build(self, event: Any, path: KeyPath, key_range: TextRange | None) -> object:
        """Build the value that starts with `event`, and mark where it stands."""
        text_range = self._range_of(event)
        if isinstance(event, events.AliasEvent):
            self.marks[path] = (key_range, text_range)
            return self._expand_alias(event.anchor, len(path), text_range)
        if event.tag and not event.tag.startswith(_STANDARD_TAG):
            message = f"the tag `{event.tag}` is not supported"
            hint = "put the value in quotes if `!` is part of the text"
            raise YamlRefusal(Code.SYNTAX, text_range, message, hint)

        size_before = self._size
        deepest_before = self._deepest
        self._size += _VALUE_SIZE
        self._deepest = 0
        self._note_depth(len(path), text_range)

        if isinstance(event, events.ScalarEvent):
            self._size += len(event.value)
            value = _scalar_value(event)
        else:
            value = self._build_collection(event, path)
            line, column, _, _ = text_range
            _, _, end_line, end_column = self._closing
            text_range = (line, column, end_line, end_column)

        if event.anchor:
            height = self._deepest - len(path)
            self._anchors[event.anchor] = _Anchor(value, self._size - size_before, height)
        self._deepest = max(deepest_before, self._deepest)
        self.marks[path] = (key_range, text_range)
        return value

    def _build_collection(self, start: Any, path: KeyPath) -> object:
        if isinstance(start, events.SequenceStartEvent):
            items = enumerate(self._events_inside())
            return [self.build(event, (*path, index), None) for index, event in items]
        return self._build_mapping(path, in_braces=start.flow_style)

    def _build_mapping(self, path: KeyPath, in_braces: bool) -> dict[str, object]:
        merged: dict[str, object] = {}
        written: dict[str, object] = {}
        key_ranges: dict[str, TextRange] = {}
        for key_event in self._events_inside():
            key_range = self._range_of(key_event)
            if not isinstance(key_event, events.ScalarEvent):
                hint = "put text that starts with `{` or `[` in quotes"
                raise YamlRefusal(Code.SYNTAX, key_range, "a key must be plain text", hint)
            name = _scalar_text(key_event)
            if name in key_ranges:
                self.repeated_keys.append(RepeatedKey(name, key_ranges[name], key_range))
            key_ranges[name] = key_range

            value_event = next(self._stream)
            if in_braces and _is_absent_value(value_event):
                hint = "inside `{ }` a comma ends a value, so put text that holds one in quotes"
                if not written:
                    hint = f'YAML reads braces as a mapping, so quote a placeholder: `"{{{name}}}"`'
                raise YamlRefusal(Code.SYNTAX, key_range, f"the key `{name}` has no value", hint)
            value = self.build(value_event, (*path, name), key_range)
            if name == _MERGE_KEY and not key_event.style:
                merged = _merge(merged, value, key_range)
            else:
                written[name] = value
        return merged | written

    def _events_inside(self) -> Iterator[Any]:
        """Yield the first event of each item or key, up to the end of the open collection."""
        for event in self._stream:
            if isinstance(event, events.CollectionEndEvent):
                self._closing = self._range_of(event)
                return
            yield event

    def _expand_alias(self, name: str, depth: int, text_range: TextRange) -> object:
        anchor = self._anchors.get(name)
        if anchor is None:
            message = f"no finished anchor is named `{name}`"
            hint = "define it earlier in this document, or quote text that starts with `*`"
            raise YamlRefusal(Code.SYNTAX, text_range, message, hint)
        self._note_depth(depth + anchor.height, text_range)
        self._size += anchor.size
        self.aliased += anchor.size
        if self.aliased > MAX_ALIAS_CHARACTERS:
            raise _too_many_aliases(text_range)
        return anchor.value

    def _note_depth(self, depth: int, text_range: TextRange) -> None:
        if depth > MAX_DEPTH:
            raise YamlRefusal(Code.OVER_LIMIT, text_range, TOO_DEEP_MESSAGE, TOO_DEEP_HINT)
        self._deepest = max(self._deepest, depth)

    def _range_of(self, event: Any) -> TextRange:
        start = event.start_mark
        end = event.end_mark
        return start.line + self._first_line, start.column, end.line + self._first_line, end.column


def _merge(merged: dict[str, object], value: object, key_range: TextRange) -> dict[str, object]:
    """Add the mappings that a merge key names. The first to give a key wins."""
    mappings = value if isinstance(value, list) else [value]
    for mapping in mappings:
        if not isinstance(mapping, dict):
            hint = "refer to a mapping: `<<: *name`"
            raise YamlRefusal(Code.SYNTAX, key_range, "`<<` merges only mappings", hint)
        merged = mapping | merged
    return merged


def _is_absent_value(event: Any) -> bool:
    return isinstance(event, events.ScalarEvent) and event.value == "" and not event.style


def _scalar_value(event: Any) -> object:
    text = _scalar_text(event)
    if event.style or event.tag == _TEXT_TAG:
        return text
    return plain_scalar(text)


def _scalar_text(event: Any) -> str:
    text: str = event.value
    if event.style == '"' and not text.isascii():
        # JSON spells an emoji as two escapes, which YAML leaves apart.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _too_many_aliases(text_range: TextRange) -> YamlRefusal:
    message = f"aliases expand to more than {MAX_ALIAS_CHARACTERS:,} characters"
    return YamlRefusal(Code.OVER_LIMIT, text_range, message, "use fewer aliases inside aliases")
