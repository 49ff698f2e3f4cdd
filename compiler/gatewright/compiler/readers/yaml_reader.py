"""YAML to JSON values, keeping every position.

Values are built from parser events, not by a loader, so that nothing is retyped (`007`, `NO` and
`2026-01-02` stay text) and so that nesting and aliases are limited before they cost anything.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from gatewright.compiler.problems import KeyPath, Place, Problems
from gatewright.compiler.readers.source import (
    MAX_DEPTH,
    TOO_DEEP,
    Document,
    Marks,
    SourceFile,
    Span,
)
from gatewright.spec.base import Numeral, WrittenFloat
from gatewright.spec.diagnostics import Code

MAX_ALIAS_CHARACTERS = 20_000_000
# What one value costs against that limit, beside its text.
_VALUE_SIZE = 20

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,299}")
_FLOAT = re.compile(r"-?(?:(?:0|[1-9][0-9]*)?\.[0-9]+|[0-9](?=[eE]-))(?:[eE][-+]?[0-9]+)?")
_NUMERAL = re.compile(r"[-+]?[0-9][0-9_]{0,30}(?:\.[0-9]{0,30})?(?:[eE][-+]?[0-9]{1,2})?")
_GLUED_COMMENT = re.compile(r"(?<=[^\s\"'\]}]) +(#[^\s#])")
_WORDS: dict[str, object] = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_SEPARATOR = re.compile(r"---(\s|$)")


class _YamlRefused(Exception):
    def __init__(self, code: Code, span: Span, message: str, hint: str) -> None:
        self.code, self.span, self.message, self.hint = code, span, message, hint


@dataclass
class _ValueBuilder:
    """Builds one document from events."""

    stream: Iterator[Any]
    first_line: int
    marks: Marks = field(default_factory=dict)
    duplicates: list[tuple[str, Span, Span]] = field(default_factory=list)
    anchors: dict[str, tuple[object, int, int]] = field(default_factory=dict)
    size: int = 0
    aliased: int = 0
    deepest: int = 0
    end: Span = (0, 0, 0, 0)

    def span(self, event: Any) -> Span:
        start, end = event.start_mark, event.end_mark
        return start.line + self.first_line, start.column, end.line + self.first_line, end.column

    def value(self, event: Any, path: KeyPath, key: Span | None) -> object:
        span = self.end = self.span(event)
        self.marks[path] = key, span
        if isinstance(event, events.AliasEvent):
            return self._alias(event.anchor, len(path), span)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            hint = "put the value in quotes if `!` is part of the text"
            raise _YamlRefused(Code.SYNTAX, span, f"the tag `{event.tag}` is not supported", hint)

        size, deepest = self.size, self.deepest
        self.size += _VALUE_SIZE
        self.deepest = 0
        self._reach(len(path), span)
        value: object
        if isinstance(event, events.ScalarEvent):
            self.size += len(event.value)
            value = _scalar(event)
        elif isinstance(event, events.SequenceStartEvent):
            value = [self.value(item, (*path, n), None) for n, item in enumerate(self._items())]
        else:
            value = self._mapping(path, event.flow_style)
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - size, self.deepest - len(path)
        self.deepest = max(deepest, self.deepest)
        self.marks[path] = key, (*span[:2], *self.end[2:])
        return value

    def _items(self) -> Iterator[Any]:
        while not isinstance(event := next(self.stream), events.CollectionEndEvent):
            yield event
        self.end = self.span(event)

    def _mapping(self, path: KeyPath, in_braces: bool) -> dict[str, object]:
        merged: dict[str, object] = {}
        own: dict[str, object] = {}
        seen: dict[str, Span] = {}
        for event in self._items():
            span = self.span(event)
            if not isinstance(event, events.ScalarEvent):
                hint = "put text that starts with `{` or `[` in quotes"
                raise _YamlRefused(Code.SYNTAX, span, "a key must be plain text", hint)
            name = _text(event)
            if name in seen:
                self.duplicates.append((name, seen[name], span))
            seen[name] = span
            following = next(self.stream)
            if in_braces and getattr(following, "value", None) == "" and not following.style:
                hint = "inside `{ }` a comma ends a value, so put text that holds one in quotes"
                raise _YamlRefused(Code.SYNTAX, span, f"the key `{name}` has no value", hint)
            value = self.value(following, (*path, name), span)
            if name != "<<" or event.style:
                own[name] = value
                continue
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    hint = "refer to a mapping: `<<: *name`"
                    raise _YamlRefused(Code.SYNTAX, span, "`<<` merges only mappings", hint)
                merged = other | merged
        return merged | own

    def _alias(self, anchor: str, depth: int, span: Span) -> object:
        if anchor not in self.anchors:
            hint = "define it earlier in this document, or quote text that starts with `*`"
            raise _YamlRefused(Code.SYNTAX, span, f"no finished anchor is named `{anchor}`", hint)
        value, size, height = self.anchors[anchor]
        self._reach(depth + height, span)
        self.size += size
        self.aliased += size
        if self.aliased > MAX_ALIAS_CHARACTERS:
            raise _too_many_aliases(span)
        return value

    def _reach(self, depth: int, span: Span) -> None:
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise _YamlRefused(Code.OVER_LIMIT, span, *TOO_DEEP)


def _text(event: Any) -> str:
    text: str = event.value
    if event.style == '"' and not text.isascii():
        # JSON spells an emoji as two escapes, which YAML leaves apart.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _scalar(event: Any) -> object:
    text = _text(event)
    if event.style or event.tag == "tag:yaml.org,2002:str":
        return text
    return plain_scalar(text)


def plain_scalar(text: str) -> object:
    """What text means where it stands without quotes."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text) and math.isfinite(number := WrittenFloat(text)):
        return number
    return Numeral(text) if _NUMERAL.fullmatch(text) else _WORDS.get(text, text)


@cache
def _c_parser() -> YAML:
    return YAML(typ="safe")


def _pure_parser() -> YAML:
    return YAML(typ="safe", pure=True)


def _built(parser: YAML, text: str, first_line: int) -> Iterator[tuple[_ValueBuilder, object]]:
    stream = parser.parse(text)
    aliased = 0
    for event in stream:
        if isinstance(event, events.DocumentStartEvent):
            builder = _ValueBuilder(stream, first_line, aliased=aliased)
            yield builder, builder.value(next(stream), (), None)
            aliased = builder.aliased


@dataclass
class YamlFile:
    documents: list[Document] = field(default_factory=list)
    # The text of documents that could not be parsed.
    broken: list[str] = field(default_factory=list)


def read_yaml(source: SourceFile, problems: Problems) -> YamlFile:
    """Parse every document, going on at the next `---` after one that is broken."""
    result = YamlFile()
    try:
        built = list(_built(_c_parser(), source.text, 0))
    except (YAMLError, _YamlRefused):
        # The C parser is six times faster, but rejects some YAML 1.2, such as `{url: http://x}`.
        built = list(_built_despite_errors(source, problems, result.broken))
    has_glued_comment = _GLUED_COMMENT.search(source.text)
    for builder, value in built:
        _report_duplicates(builder, source, problems)
        if has_glued_comment:
            _warn_of_lost_text(builder, source, problems)
        if value is not None:
            result.documents.append(Document(value, Place(source.locator(builder.marks))))
    return result


def _built_despite_errors(
    source: SourceFile, problems: Problems, broken: list[str]
) -> Iterator[tuple[_ValueBuilder, object]]:
    lines = source.lines
    starts = [0] + [n for n, line in enumerate(lines) if n and _SEPARATOR.match(line)]
    aliased = 0
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        text = "\n".join("" if line.startswith("%YAML") else line for line in lines[start:end])
        try:
            for builder, value in _built(_pure_parser(), text + "\n", start):
                aliased += builder.aliased
                if aliased > MAX_ALIAS_CHARACTERS:
                    raise _too_many_aliases((start, 0, start, 1))
                yield builder, value
        except (YAMLError, _YamlRefused) as error:
            refused = error if isinstance(error, _YamlRefused) else _explain(error, text, start)
            where = source.span_location(refused.span)
            problems.error(refused.code, where, refused.message, refused.hint)
            broken.append(text)


def _too_many_aliases(span: Span) -> _YamlRefused:
    message = f"aliases expand to more than {MAX_ALIAS_CHARACTERS:,} characters"
    return _YamlRefused(Code.OVER_LIMIT, span, message, "use fewer aliases inside aliases")


def _explain(error: YAMLError, text: str, first_line: int) -> _YamlRefused:
    line, column, problem = 0, 0, str(error)
    hint = "check the indentation, and that every quote and bracket is closed"
    if isinstance(error, ReaderError):
        before = text[: error.position]
        line, column = before.count("\n"), len(before.rpartition("\n")[2])
        problem, hint = "a control character", "remove it, and save the file as UTF-8"
    elif isinstance(error, MarkedYAMLError):
        mark, problem = error.problem_mark or error.context_mark, str(error.problem)
        if error.context_mark and ("end of stream" in problem or "stream end" in problem):
            mark = error.context_mark
        line, column = mark.line, mark.column
        if "mapping values are not allowed" in problem:
            hint = "put text that holds `: ` in quotes, or mend the indentation"
        elif "'\\t'" in problem:
            hint = "indent with spaces, not tabs"
    line += first_line
    return _YamlRefused(
        Code.SYNTAX, (line, column, line, column + 1), f"invalid YAML: {problem}", hint
    )


def _report_duplicates(builder: _ValueBuilder, source: SourceFile, problems: Problems) -> None:
    for name, first, again in builder.duplicates:
        hint = f"keep one; the first is on line {first[0] + 1}"
        if name == "kind":
            hint = "separate manifests with a line `---`"
        problems.error(
            Code.DUPLICATE_KEY, source.span_location(again), f"`{name}` is given twice", hint
        )


def _warn_of_lost_text(builder: _ValueBuilder, source: SourceFile, problems: Problems) -> None:
    """As in `input: see issue #42` or `expected: #FF0000`."""
    for key, value in builder.marks.values():
        ends = [value[2:]] if value[:2] != value[2:] else []
        for line, column in [*ends, (key[2], key[3] + 1)] if key else ends:
            if line < len(source.lines) and (
                lost := _GLUED_COMMENT.match(source.lines[line], column)
            ):
                hint = "put the text in quotes, or a space after `#` if it is a comment"
                where = source.location(line, lost.start(1))
                problems.warning(Code.SYNTAX, where, "YAML reads this as a comment", hint)


def json_marks(source: SourceFile, text: str, first_line: int, problems: Problems) -> Marks:
    """Find the positions in valid JSON, which is also YAML, and report its duplicate keys."""
    for parser in (_c_parser, _pure_parser):
        try:
            builder, _ = next(_built(parser(), text.replace("\t", " "), first_line))
        except (YAMLError, _YamlRefused):
            continue
        _report_duplicates(builder, source, problems)
        return builder.marks
    return {}
