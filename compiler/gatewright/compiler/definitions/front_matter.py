"""Read the YAML between two `---` lines at the top of a Markdown file."""

import json
import re
from typing import NamedTuple

from gatewright.compiler.definitions.quoting import ParsedLines, find_quoting, parse_lines
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.source import SourceFile
from gatewright.spec.diagnostics import Code

_FENCE = re.compile(r"---[ \t]*")
# Claude Code documents `argument-hint: [file] [format]`, which is not YAML.
_ARGUMENT_HINT = re.compile(r"argument-hint:[ \t]+(\[[^\]]*\].*)")
_MOST_QUOTINGS = 10
_MOST_CHARACTERS = 100_000


class FrontMatter(NamedTuple):
    """The front matter of a file, which is empty if there is none or it cannot be read."""

    values: dict[str, object]
    place: Place
    # The number of lines that it takes, with its fences. It is 0 where there is none.
    length: int
    is_valid: bool


def read_front_matter(source: SourceFile, problems: Problems) -> FrontMatter:
    """Read a file's front matter, and report what is wrong with it.

    If quotes would mend it, that is an error, and the values are those of the mended form.
    """
    top = Place(source.locator({}))
    length = front_matter_length(source)
    if length == 0:
        is_valid = _check_no_stray_fence(source, problems)
        return FrontMatter({}, top, length, is_valid)

    # The empty line stands for the fence, so that positions are those of the file.
    lines = ["", *front_matter_lines(source)]
    if sum(len(line) for line in lines) > _MOST_CHARACTERS:
        message = f"the front matter is longer than {_MOST_CHARACTERS:,} characters"
        problems.error(Code.OVER_LIMIT, top, message, "move text into the body, or another file")
        return FrontMatter({}, top, length, is_valid=False)

    parsed, needed_quotes = _parse_adding_quotes(source, lines, problems)
    for diagnostic in parsed.diagnostics:
        report = problems.error if diagnostic.severity == "error" else problems.warning
        report(Code.BAD_FRONT_MATTER, diagnostic.location, diagnostic.message, diagnostic.hint)
    is_valid = not needed_quotes and not parsed.errors

    if parsed.document is None:
        return FrontMatter({}, top, length, is_valid)
    values, place = parsed.document
    if not isinstance(values, dict):
        hint = "write lines such as `name: my-skill`"
        problems.error(Code.BAD_FRONT_MATTER, place, "the front matter is not a mapping", hint)
        return FrontMatter({}, top, length, is_valid=False)
    return FrontMatter(values, place, length, is_valid)


def front_matter_length(source: SourceFile) -> int:
    """Return the number of lines of the front matter, with its fences, or 0 if there is none."""
    if not _FENCE.fullmatch(source.lines[0]):
        return 0
    for number in range(1, len(source.lines)):
        if _FENCE.fullmatch(source.lines[number]):
            return number + 1
    return 0


def front_matter_lines(source: SourceFile) -> list[str]:
    """Return the lines between the fences, for a YAML parser to read."""
    closing_fence = max(front_matter_length(source) - 1, 1)
    return [_with_hint_quoted(line) for line in source.lines[1:closing_fence]]


def _with_hint_quoted(line: str) -> str:
    hint = _ARGUMENT_HINT.fullmatch(line)
    return f"argument-hint: {json.dumps(hint[1], ensure_ascii=False)}" if hint else line


def _check_no_stray_fence(source: SourceFile, problems: Problems) -> bool:
    """Report a fence that opens no front matter. Return whether the file is free of one."""
    first = next((number for number, line in enumerate(source.lines) if line.strip()), 0)
    if source.lines[first].strip() != "---":
        return True
    if source.text.startswith("---"):
        message = "the front matter is never closed"
        hint = "end it with a line `---`"
    else:
        message = "loaders see front matter only at the very start"
        hint = "remove what is before it"
    problems.error(Code.BAD_FRONT_MATTER, source.location(first), message, hint)
    return False


def _parse_adding_quotes(
    source: SourceFile, lines: list[str], problems: Problems
) -> tuple[ParsedLines, bool]:
    """Parse the lines, quoting and reporting each entry that needs it. Say whether any did."""
    needed_quotes = False
    for _ in range(_MOST_QUOTINGS):
        parsed = parse_lines(source.path, lines)
        if parsed.document is not None or not parsed.errors:
            break
        error = parsed.errors[0]
        assert error.location
        quoting = find_quoting(source.path, lines, error.location.line)
        if quoting is None:
            break
        lines = quoting.lines
        needed_quotes = True
        location = source.location(error.location.line - 1, error.location.column - 1, 1)
        message = f"{error.message}, so strict loaders skip this file"
        hint = f"put it in quotes: {quoting.entry}"
        problems.error(Code.BAD_FRONT_MATTER, location, message, hint)
    return parsed, needed_quotes
