"""What a definition's body says, apart from its fenced code."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from markdown_it import MarkdownIt

from gatewright.compiler.readers.source import SourceFile
from gatewright.spec.diagnostics import Location

_CALL = re.compile(
    r"""\bskill\s*[:=]\s*["'“]([\w.:/-]+)["'”]"""
    r"""|\bSkill\(\s*(?:["']([\w.:/-]+)["']|([^\W_]+[.:_-][\w.:/-]+)\s*[,)])"""
)
# As likely to be plain English, as in `Skill(s)`.
_PERHAPS_A_CALL = re.compile(r"\bSkill\(([^\W_]+)\)")
_COMMENT = re.compile(r"(?s)(?<!`)<!--(?:(?!<!--).)*?-->")
_MOST_SEARCHED = 200_000


class Mention(NamedTuple):
    text: str
    location: Location


@dataclass
class Prose:
    # By heading, in lower case, the first paragraph under it.
    sections: dict[str, str] = field(default_factory=dict)
    links: list[Mention] = field(default_factory=list)
    backticked: list[Mention] = field(default_factory=list)
    # The names of the skills that it calls.
    calls: list[str] = field(default_factory=list)
    # Those that it calls if they exist.
    loose_calls: list[str] = field(default_factory=list)
    code: list[str] = field(default_factory=list)
    code_lines: set[int] = field(default_factory=set)


class _Parser(MarkdownIt):
    def normalizeLink(self, url: str) -> str:
        """As it was written, so that it can be found in the source."""
        return url


@cache
def _parser() -> MarkdownIt:
    # Without HTML, since prompts wrap Markdown in tags such as <example>.
    return _Parser("commonmark", {"html": False}).enable("table")


def read_prose(source: SourceFile, first_line: int) -> Prose:
    prose, heading, is_heading = Prose(), None, False
    text = "\n" * first_line + "\n".join(source.lines[first_line:])
    uncommented = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    for token in _parser().parse(uncommented):
        if token.type in ("fence", "code_block"):
            prose.code.append(token.content)
            prose.code_lines.update(range(*token.map or (0,)))
        elif token.type == "inline" and token.map:
            if is_heading:
                heading = token.content.strip("*_: ").casefold()
                prose.sections.setdefault(heading, "")
            elif heading is not None:
                prose.sections[heading] = prose.sections[heading] or token.content
            prose.calls += ["".join(found) for found in _CALL.findall(token.content)]
            prose.loose_calls += _PERHAPS_A_CALL.findall(token.content)
            finder = _Finder(source, *token.map)
            for child in token.children or ():
                if child.type == "code_inline":
                    prose.backticked.append(finder.mention(child.content, "`"))
                elif target := child.attrs.get("href") or child.attrs.get("src"):
                    prose.links.append(finder.mention(str(target), "("))
        is_heading = token.type == "heading_open"
    return prose


@dataclass
class _Finder:
    """The parser gives only the lines of a block, so its parts are looked for there, in order."""

    source: SourceFile
    line: int
    end: int
    column: int = 0

    def mention(self, text: str, before: str) -> Mention:
        # Not to the end of the block, or a long one whose parts are not found would be slow.
        for line in range(self.line, min(self.end, self.line + 200)):
            start = self.column if line == self.line else 0
            if (found := self.source.lines[line].find(before + text, start)) >= 0:
                self.line, self.column = line, found + 1 + len(text)
                return Mention(text, self.source.location(line, found + 1, len(text)))
        # In angle brackets, or in a definition such as `[guide]: path`.
        if len(self.source.text) < _MOST_SEARCHED and (at := self.source.text.rfind(text)) >= 0:
            line, start = self.source.text.count("\n", 0, at), self.source.text.rfind("\n", 0, at)
            return Mention(text, self.source.location(line, at - start - 1, len(text)))
        return Mention(text, self.source.location(self.line))
