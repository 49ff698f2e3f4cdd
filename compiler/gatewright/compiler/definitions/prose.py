"""Read what the body of a definition says, and keep its fenced code apart."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from gatewright.compiler.readers.source import SourceFile
from gatewright.spec.diagnostics import Location

# It matches `skill: "name"`, `Skill("name")` and `Skill(two-words)`. One group holds the name.
_CALL = re.compile(
    r"""\bskill\s*[:=]\s*["'“]([\w.:/-]+)["'”]"""
    r"""|\bSkill\(\s*(?:["']([\w.:/-]+)["']|([^\W_]+[.:_-][\w.:/-]+)\s*[,)])"""
)
# This is as likely to be plain English, as in `Skill(s)`.
_LOOSE_CALL = re.compile(r"\bSkill\(([^\W_]+)\)")
# The parser leaves these as text: a link in HTML, and one whose path has a space.
_LOOSE_LINK = re.compile(r"""\b(?:href|src)=["']([^"'\n]+)["']|\]\(([^()\[\]\n]+\.\w+)\)""")
_HTML_COMMENT = re.compile(r"(?s)(?<!`)<!--(?:(?!<!--).)*?-->")
# Without these limits, a long text whose parts are not found would be slow to read.
_MOST_LINES_SEARCHED = 200
_MOST_CHARACTERS_SEARCHED = 200_000


class Mention(NamedTuple):
    """A link's target or a text in backticks, and where it stands."""

    text: str
    location: Location


@dataclass
class Prose:
    """The parts of a body that other files, or its front matter, must agree with."""

    # The first paragraph under each heading, by the heading in lower case.
    sections: dict[str, str] = field(default_factory=dict)
    links: list[Mention] = field(default_factory=list)
    # These look like links, though Markdown does not take them for any.
    loose_links: list[Mention] = field(default_factory=list)
    backticked: list[Mention] = field(default_factory=list)
    # The names of the skills that it calls.
    calls: list[str] = field(default_factory=list)
    # These are calls only if skills of those names exist.
    loose_calls: list[str] = field(default_factory=list)
    # The text of each block of code, and the lines that those take, counted from 0.
    code: list[str] = field(default_factory=list)
    code_lines: set[int] = field(default_factory=set)


def read_prose(source: SourceFile, first_line: int) -> Prose:
    """Read the Markdown from a line on, counted from 0."""
    prose = Prose()
    heading = None
    is_heading = False
    for token in _parser().parse(_visible_text(source, first_line)):
        if token.type in ("fence", "code_block") and token.map:
            prose.code.append(token.content)
            prose.code_lines.update(range(*token.map))
        elif token.type == "inline" and token.map:
            if is_heading:
                heading = token.content.strip("*_: ").casefold()
                prose.sections.setdefault(heading, "")
            elif heading is not None and not prose.sections[heading]:
                prose.sections[heading] = token.content
            _read_inline(token, _MentionFinder(source, *token.map), prose)
        is_heading = token.type == "heading_open"
    return prose


class _MarkdownParser(MarkdownIt):
    def normalizeLink(self, url: str) -> str:
        """Keep a link as it was written, so that it can be found in the source."""
        return url


@cache
def _parser() -> MarkdownIt:
    # HTML is off, since prompts wrap Markdown in tags such as <example>.
    return _MarkdownParser("commonmark", {"html": False}).enable("table")


def _visible_text(source: SourceFile, first_line: int) -> str:
    """Return the text with empty lines in place of the front matter and of HTML comments."""
    text = "\n" * first_line + "\n".join(source.lines[first_line:])
    return _HTML_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)


def _read_inline(token: Token, finder: "_MentionFinder", prose: Prose) -> None:
    """Add the calls, links and backticked texts of one paragraph, heading or cell."""
    prose.calls += ["".join(groups) for groups in _CALL.findall(token.content)]
    prose.loose_calls += _LOOSE_CALL.findall(token.content)
    for child in token.children or ():
        target = child.attrs.get("href") or child.attrs.get("src")
        if child.type == "code_inline":
            prose.backticked.append(finder.find(child.content, opener="`"))
        elif target:
            prose.links.append(finder.find(str(target), opener="("))
        elif child.type == "text":
            for in_html, with_space in _LOOSE_LINK.findall(child.content):
                prose.loose_links.append(finder.find(in_html or with_space, opener=""))


@dataclass
class _MentionFinder:
    """A search for the parts of a block, in order, since the parser gives only its lines."""

    source: SourceFile
    # The line at which the next search starts.
    line: int
    end_line: int
    column: int = 0

    def find(self, text: str, opener: str) -> Mention:
        location = self._next_in_block(text, opener) or self._last_in_file(text)
        return Mention(text, location or self.source.location(self.line))

    def _next_in_block(self, text: str, opener: str) -> Location | None:
        for line in range(self.line, min(self.end_line, self.line + _MOST_LINES_SEARCHED)):
            start = self.column if line == self.line else 0
            index = self.source.lines[line].find(opener + text, start)
            if index >= 0:
                column = index + len(opener)
                self.line = line
                self.column = column + len(text)
                return self.source.location(line, column, len(text))
        return None

    def _last_in_file(self, text: str) -> Location | None:
        """Find a link that stands in angle brackets, or in a definition such as `[guide]: path`."""
        whole = self.source.text
        if len(whole) >= _MOST_CHARACTERS_SEARCHED:
            return None
        index = whole.rfind(text)
        if index < 0:
            return None
        line_start = whole.rfind("\n", 0, index) + 1
        return self.source.location(whole.count("\n", 0, index), index - line_start, len(text))
