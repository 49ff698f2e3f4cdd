"""Tell a link that a body shows as a sample from one that the agent should follow."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gatewright.compiler.definitions.definition import Definition
from gatewright.spec.diagnostics import Location

_FENCE = re.compile(r"\s*(?P<marks>`{3,}|~{3,})\s*(?P<language>[^`\s]*)[^`]*")
_EXAMPLE_TAG = re.compile(r"(?i)<(?P<slash>/?)[\w-]*?(?:example|sample)[\w-]*(?: [^>]*)?>")
_OUTPUT_TAG = re.compile(r"(?i)<(?P<slash>/?)[\w-]*?(?:template|output)[\w-]*(?: [^>]*)?>")
_HEADING = re.compile(r" {0,3}(?P<level>#{1,6}) ")
_LIST_OR_TABLE = re.compile(r"\s*(?:[-*+|>]|\d+[.)])")
# As a heading, "Examples" or "Templates" mostly stands over links to those.
_ANNOUNCEMENT = re.compile(
    r"(?i)\b(?:example|sample|template|format|output|like (?:this|so)|looks? like|such as|e\.g)\b"
)
_SAMPLE_OUTPUT = re.compile(
    r"(?i)\b(?:example|sample|expected) (?:\w+ )?(?:output|response|reply|answer|report|result)"
)
# This is the text before a link, in the same sentence.
_INTRODUCTION = re.compile(
    r"(?i)\b(?:e\.g\.|for (?:example|instance)|such as|like|as in|example:|the form(?:at)?)"
    r"[\s,:*_\"“'(!]*\[[^\]]*\]\($"
)
_POINTER = re.compile(r"(?i)\b(?:see|read|load|open|consult|refer|follow|use|copy|fill|run)\b")
# It is neither a mark of inches nor that of an attribute in HTML.
_OPENING_QUOTE = re.compile(r'(?<![\w=])"[^"]*$')
_MOST_CHARACTERS_AROUND = 300


class _Line(NamedTuple):
    # It is in a block of code, a tag such as <example>, or a quotation after a lead-in.
    is_sample: bool = False
    # It is in a tag such as <output>, in a quotation under a heading such as "Output", or under
    # one such as "Example output". Instructions stand there too.
    is_output: bool = False
    # The heading, or the sentence with a colon, that announces it as a sample. It may be empty.
    announcement: str = ""


class Samples:
    """The parts of a body that show what to write, such as a sample of the output."""

    def __init__(self, definition: Definition) -> None:
        self._texts = definition.source.lines
        start = definition.front_matter.length
        body = self._texts[start:]
        samples = _lines_in_markdown_fences(body) | _lines_in_tags(body, _EXAMPLE_TAG)
        outputs = _lines_in_tags(body, _OUTPUT_TAG)
        self._lines: dict[int, _Line] = {}
        for index, announcement in enumerate(_announcements(body)):
            is_quotation = bool(announcement) and body[index].lstrip().startswith(">")
            is_sample = index in samples or (is_quotation and not _HEADING.match(announcement))
            is_output = index in outputs or is_quotation or _SAMPLE_OUTPUT.search(announcement)
            self._lines[start + index + 1] = _Line(is_sample, bool(is_output), announcement)

    def hold(self, link: Location, is_bundled: bool) -> bool:
        """Tell whether the link is part of a sample.

        `is_bundled` says that it leads into a folder of the skill's own files, as few samples do.
        """
        line = self._lines.get(link.line, _Line())
        if line.is_sample:
            return True
        text = self._texts[link.line - 1]
        column = link.column - 1
        before = text[max(column - _MOST_CHARACTERS_AROUND, 0) : column]
        after = text[column : column + _MOST_CHARACTERS_AROUND]
        if _is_in_quotes(before, after):
            return True
        is_pointed_to = bool(_POINTER.search(before))
        if _INTRODUCTION.search(before):
            return not (is_bundled and is_pointed_to)
        if is_bundled:
            return False
        if line.is_output:
            return True
        if not line.announcement or is_pointed_to or _POINTER.search(line.announcement):
            return False
        # Under a heading such as "Template", a paragraph mostly says where that is.
        return not _HEADING.match(line.announcement) or bool(_LIST_OR_TABLE.match(text))


def _is_in_quotes(before: str, after: str) -> bool:
    is_open = before.count('"') % 2 == 1 and _OPENING_QUOTE.search(before) is not None
    has_straight_quotes = is_open and '"' in after
    return has_straight_quotes or before.count("“") > before.count("”")


def _lines_in_markdown_fences(lines: Sequence[str]) -> set[int]:
    """Return the lines of fenced Markdown as its author meant them, with any fences within it.

    To a parser, the end of an inner block ends the outer one, and the rest of the sample is prose.
    """
    inside: set[int] = set()
    start = 0
    outer_marks = ""
    depth = 0
    for index, line in enumerate(lines):
        fence = _FENCE.fullmatch(line)
        if fence is None:
            continue
        if depth == 0:
            if fence["language"] in ("markdown", "md"):
                start = index
                outer_marks = fence["marks"]
                depth = 1
        elif fence["marks"].startswith(outer_marks):
            depth += 1 if fence["language"] else -1
            if depth == 0:
                inside.update(range(start, index))
    return inside


def _lines_in_tags(lines: Sequence[str], tags: re.Pattern[str]) -> set[int]:
    """Return the lines from a tag such as <example> to the one that closes it."""
    inside: set[int] = set()
    start = None
    for index, line in enumerate(lines):
        for tag in tags.finditer(line):
            if not tag["slash"]:
                start = index
            elif start is not None:
                inside.update(range(start, index + 1))
                start = None
    return inside


def _announcements(lines: Sequence[str]) -> Iterator[str]:
    """Yield for each line the heading or the lead-in that announces it as a sample, if any does."""
    heading = ""
    heading_level = 0
    lead_in = ""
    is_block_begun = False
    for index, line in enumerate(lines):
        opening = _HEADING.match(line)
        follows_a_gap = index > 0 and not lines[index - 1].strip()
        if opening and (not heading or len(opening["level"]) <= heading_level):
            heading_level = len(opening["level"])
            # The title names the whole skill, which may well be about formats or templates.
            heading = line if heading_level > 1 and _ANNOUNCEMENT.search(line) else ""
        starts_a_paragraph = follows_a_gap and line.strip() and not _LIST_OR_TABLE.match(line)
        if is_block_begun and (opening or starts_a_paragraph):
            lead_in = ""
        yield lead_in or heading

        if line.rstrip("*_ ").endswith(":") and _ANNOUNCEMENT.search(line):
            lead_in = line
            is_block_begun = False
        elif line.strip():
            is_block_begun = True
