"""The YAML between two `---` lines at the top of a Markdown file."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.source import Document, SourceFile
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.spec.diagnostics import Code, Diagnostic

_FENCE = re.compile(r"---[ \t]*")
_ENTRY = re.compile(r"(\s*(?:- +)?)([\w.-]+):[ \t]+(?![|>][-+\d]*\s*$)(?=\S)")
_IN_BRACES = re.compile(r"(?<=[{, ])(\w+: )(?![\"'{\[])([^{}]*?)(?=, \w+: |\s*\})")
_MOST_MENDS = 10
_MOST_CHARACTERS = 100_000


class FrontMatter(NamedTuple):
    values: dict[str, object]
    place: Place
    # The number of lines that it takes, with its fences. 0 where there is none.
    length: int
    is_valid: bool


def front_matter_length(source: SourceFile) -> int:
    if not _FENCE.fullmatch(source.lines[0]):
        return 0
    return next((n + 1 for n, line in enumerate(source.lines) if n and _FENCE.fullmatch(line)), 0)


def read_front_matter(source: SourceFile, problems: Problems) -> FrontMatter:
    """Where quotes would mend it, that is an error, and the values are those of the mended form."""
    top, length = Place(source.locator({})), front_matter_length(source)
    if not length:
        return FrontMatter({}, top, 0, _is_only_absent(source, problems))
    # The blank line stands for the fence, so that positions are those of the file.
    lines, is_valid = ["", *source.lines[1 : length - 1]], True
    if sum(map(len, lines)) > _MOST_CHARACTERS:
        message = f"the front matter is longer than {_MOST_CHARACTERS:,} characters"
        problems.error(Code.OVER_LIMIT, top, message, "move text into the body, or another file")
        return FrontMatter({}, top, length, False)

    for _ in range(_MOST_MENDS):
        document, found = _parsed(source, lines)
        broken = next((d for d in found if d.severity == "error" and document is None), None)
        if not (broken and broken.location and (mend := _mended(source, lines, broken))):
            break
        lines, is_valid = mend.lines, False
        where = source.location(broken.location.line - 1, broken.location.column - 1, 1)
        message = f"{broken.message}, so loaders skip this file"
        problems.error(Code.BAD_FRONT_MATTER, where, message, f"put it in quotes: {mend.entry}")
    for each in found:
        report = problems.error if each.severity == "error" else problems.warning
        report(Code.BAD_FRONT_MATTER, each.location, each.message, each.hint)
        is_valid &= each.severity != "error"

    if document is None:
        return FrontMatter({}, top, length, is_valid)
    if not isinstance(document.value, dict):
        message, hint = "the front matter is not a mapping", "write lines such as `name: my-skill`"
        problems.error(Code.BAD_FRONT_MATTER, document.place, message, hint)
        return FrontMatter({}, top, length, False)
    return FrontMatter(document.value, document.place, length, is_valid)


def _is_only_absent(source: SourceFile, problems: Problems) -> bool:
    first = next((n for n, line in enumerate(source.lines) if line.strip()), 0)
    if source.lines[first].strip() != "---":
        return True
    message, hint = "the front matter is never closed", "end it with a line `---`"
    if not source.text.startswith("---"):
        message, hint = (
            "loaders see front matter only at the very start",
            "remove what is before it",
        )
    problems.error(Code.BAD_FRONT_MATTER, source.location(first), message, hint)
    return False


def _parsed(source: SourceFile, lines: list[str]) -> tuple[Document | None, tuple[Diagnostic, ...]]:
    problems = Problems()
    documents = read_yaml(SourceFile(source.path, "\n".join(lines) + "\n"), problems).documents
    return next(iter(documents), None), problems.ordered()


class _Mend(NamedTuple):
    lines: list[str]
    entry: str


def _mended(source: SourceFile, lines: list[str], broken: Diagnostic) -> _Mend | None:
    """The first way of quoting that takes the parser past the entry where it broke."""
    assert broken.location
    last = min(broken.location.line, len(lines)) - 1
    # Outermost first, since a further line of a value can look like an entry itself.
    starts = [n for n in range(last, 0, -1) if _ENTRY.match(lines[n])]
    for start in sorted(n for n in starts[:20] if _end(lines, n) > last):
        end = _end(lines, start)
        for entry in _quotings(lines[start:end]):
            tried = [*lines[:start], entry, *[""] * (end - start - 1), *lines[end:]]
            document, found = _parsed(source, tried)
            errors = [d.location.line for d in found if d.location and d.severity == "error"]
            if document or min(errors, default=0) > end:
                return _Mend(tried, entry.strip())
    return None


def _end(lines: list[str], start: int) -> int:
    """Of the entry that starts on this line."""
    found = _ENTRY.match(lines[start])
    indent = len(found[1]) if found else 0
    rest = range(start + 1, len(lines))
    return next((n for n in rest if lines[n][: indent + 1].strip()), len(lines))


def _quotings(entry: list[str]) -> Iterator[str]:
    found = _ENTRY.match(entry[0])
    assert found
    key = found[0]
    value = " ".join(filter(None, map(str.strip, [entry[0][len(key) :], *entry[1:]])))
    if value.startswith("{") and value.endswith("}"):
        yield key + _IN_BRACES.sub(
            lambda each: each[1] + (_quoted(each[2]) if {",", ":"} & {*each[2]} else each[2]), value
        )
    if (quote := value[0]) in "\"'" and (count := value.count(quote)) <= 3:
        value = value[1:].removesuffix(quote) if count == 1 or value[-1] == quote else value
    if not value.startswith("[") or value.count("[") == value.count("]"):
        yield key + _quoted(value)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
