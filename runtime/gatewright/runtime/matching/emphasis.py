"""Removes Markdown emphasis from text, and leaves the asterisks and underscores of code and sums.

A Markdown parser would not do. It reads `2*3*4` as emphasis, and does not read the `**Answer:**C`
and `是**“退款”**的` that models write.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from gatewright.runtime.matching.words import is_word_character
from gatewright.spec.patterns import lazy_regex

# An identifier such as `__init__`, whose underscores may be escaped.
DUNDER = lazy_regex(r"(?<![A-Za-z0-9_])(?:\\?_){2}[A-Za-z0-9]++(?:_[A-Za-z0-9]++)*+(?:\\?_){2}")
# These are identifiers even in prose. Words that are often stressed, like `__all__`, are not here.
_WELL_KNOWN_DUNDER = lazy_regex(
    r"init|main|repr|str|len|eq|ne|lt|le|gt|ge|dict|doc|del|iter|bool|int|mul|mro|aenter|aexit"
    r"|aiter|anext|(?:get|set|del)(?:attr|attribute|item|state)|post_init|init_subclass|pycache"
    r"|qualname|builtins|tablename|proto|dirname|name|file|class|slots|hash|call|enter|exit|future"
    r"|version|module|annotations|contains"
)
_CODE_BEFORE_NAME = lazy_regex(r"(?<=[A-Za-z0-9_)]\.)|(?<=\bdef )")
_CODE_AFTER_NAME = lazy_regex(r"\(|\.[a-z_]| ==? ")

_BACKTICKS_OR_BLANK_LINE = lazy_regex(r"`+|\n[ \t\r]*\n")
_FENCE_LENGTH = 3
_DELIMITER_OR_BLANK_LINE = lazy_regex(r"\\[*_~]|(?P<run>\*+|_+|~~+)|(?P<blank>\n[ \t\r]*\n)")
_SINGLE_LETTER_PRODUCT = lazy_regex(r"(?<=\b\w)\*+\w\*+\w\b")
# No longer text between two runs is read, which keeps the time linear.
_LONGEST_NAME = 64
_DIGITS = lazy_regex(r"\d+")

_ESCAPE = lazy_regex(r"\\([*_`~$#.+%&|-])")
# A small number in brackets may be a citation mark, which only its brackets show.
_LINK = lazy_regex(
    r"(?<![A-Za-z0-9)\]])(?!\[\d\d?\])\[([^\[\]\n]++)\]\((?:[^()\n]|\([^()\n]*+\))*+\)"
)
_INLINE_TAG = lazy_regex(
    r"(?i)</?(b|strong|i|em|u|s|del|ins|strike|mark|code|kbd|span|a)(?: [\w-]++=[^<>]*+)?>"
)
_HTML_SPACE = lazy_regex(r"(?i)&nbsp;|<br ?/?>")
# Bold that is never closed, or that has a space on the wrong side, as in `**full **refund`.
_STRAY_BOLD = lazy_regex(r"(?<!\S)\*{2,3}(?=[^\s*])|(?<=[^\s*])\*{2,3}(?!\S)")


class _Span(NamedTuple):
    start: int
    end: int


@dataclass(slots=True)
class _Run:
    """A run of one delimiter, with the characters on either side. Pairing uses up its length."""

    start: int
    end: int
    before: str
    after: str
    unpaired: int

    @property
    def is_inside_word(self) -> bool:
        return is_word_character(self.before) and is_word_character(self.after)

    @property
    def is_inside_number(self) -> bool:
        return self.before.isdigit() and self.after.isdigit()


def without_emphasis(text: str) -> str:
    """Return the text without the marks that can only be emphasis or the ends of a code span."""
    return _strip(text, include_doubtful=False)


def without_markup(text: str) -> str:
    """Return the text without anything that may be inline markup, and with only the text of links.

    This also takes `un*believ*able` for one word, and so `width*height*depth` too.
    """
    text = _LINK.sub(r"\1", without_escapes(text))
    text = _strip(_without_tags(text), include_doubtful=True)
    return _STRAY_BOLD.sub("", text)


def without_escapes(text: str) -> str:
    """Return the text without the backslashes that keep punctuation from being Markdown."""
    return _ESCAPE.sub(r"\1", text)


def has_emphasis(text: str) -> bool:
    """Return whether the text has emphasis or a code span, in Markdown or in HTML."""
    return without_emphasis(text) != text or bool(_INLINE_TAG.search(text))


def _without_tags(text: str) -> str:
    """Remove the inline HTML tags of each kind that is closed somewhere, unlike `List<T>`."""
    closed = {tag[1].lower() for tag in _INLINE_TAG.finditer(text) if tag[0].startswith("</")}
    text = _INLINE_TAG.sub(lambda tag: "" if tag[1].lower() in closed else tag[0], text)
    return _HTML_SPACE.sub(" ", text)


def _strip(text: str, include_doubtful: bool) -> str:
    is_code = bytearray(len(text))
    # Each mark that goes, with what takes its place.
    edits: dict[_Span, str] = {}
    for opening, closing in _code_spans(text):
        is_code[opening.end : closing.start] = b"\1" * (closing.start - opening.end)
        for backticks in (opening, closing):
            if backticks.end - backticks.start >= _FENCE_LENGTH:
                edits[backticks] = " "
            elif include_doubtful or not _run_at(text, backticks).is_inside_word:
                edits[backticks] = ""

    for run in _Pairing(text, is_code, include_doubtful).paired_runs():
        edits[_Span(run.start, run.end)] = text[run.start] * run.unpaired

    pieces = []
    position = 0
    for span in sorted(edits):
        pieces += [text[position : span.start], edits[span]]
        position = span.end
    return "".join(pieces) + text[position:]


def _code_spans(text: str) -> Iterator[tuple[_Span, _Span]]:
    """Yield the backticks that open and close each piece of code. Only a fence spans paragraphs."""
    runs: list[_Span] = []
    partners: dict[_Span, _Span] = {}
    last_by_length: dict[int, _Span] = {}
    last_fence_by_length: dict[int, _Span] = {}
    for match in _BACKTICKS_OR_BLANK_LINE.finditer(text):
        if not match[0].startswith("`"):
            last_by_length.clear()
            continue
        run = _Span(*match.span())
        length = run.end - run.start
        last = last_fence_by_length if length >= _FENCE_LENGTH else last_by_length
        if length in last:
            partners[last[length]] = run
        last[length] = run
        runs.append(run)

    position = 0
    for run in runs:
        if run.start >= position and run in partners:
            yield run, partners[run]
            position = partners[run].end


def _run_at(text: str, span: _Span) -> _Run:
    before = text[span.start - 1] if span.start else " "
    after = text[span.end : span.end + 1] or " "
    return _Run(span.start, span.end, before, after, unpaired=span.end - span.start)


@dataclass(frozen=True)
class _Pairing:
    """The pairing of each closing delimiter with the nearest opening one of its paragraph."""

    text: str
    # For each character, whether it is in a code span or a fence.
    is_code: bytearray
    include_doubtful: bool

    def paired_runs(self) -> Iterator[_Run]:
        """Yield both runs of each pair. A run that is in several pairs comes again."""
        open_runs: defaultdict[str, list[_Run]] = defaultdict(list)
        # A run that directly follows an opening one, as in `**_both_**`, closes nothing.
        end_of_opener = None
        for match in _DELIMITER_OR_BLANK_LINE.finditer(self.text):
            if match["blank"]:
                open_runs.clear()
            if not match["run"]:
                continue
            run = _run_at(self.text, _Span(*match.span()))
            if not self._may_be_delimiter(run):
                continue
            openers = open_runs[self.text[run.start]]
            if run.start != end_of_opener and self._can_close(run):
                yield from self._close(openers, run)
            if run.unpaired and self._can_open(run):
                openers.append(run)
                end_of_opener = run.end

    def _close(self, openers: list[_Run], closer: _Run) -> Iterator[_Run]:
        while openers and closer.unpaired:
            opener = openers[-1]
            if not self._is_pair(opener, closer):
                if closer.is_inside_word:
                    return
                openers.pop()
                # The `*` of `**2*x**` must not keep the bold from closing.
                if opener.is_inside_word:
                    continue
                # These underscores end an identifier, so they open nothing either.
                closer.unpaired = 0
                return
            length = min(opener.unpaired, closer.unpaired)
            opener.unpaired -= length
            closer.unpaired -= length
            if not opener.unpaired:
                openers.pop()
            yield opener
            yield closer

    def _may_be_delimiter(self, run: _Run) -> bool:
        if self.is_code[run.start]:
            return self.include_doubtful and not run.is_inside_word
        return not run.is_inside_number or self.text.startswith("**", run.start)

    def _can_open(self, run: _Run) -> bool:
        if self.text[run.start] == "_" and is_word_character(run.before):
            return False
        return not run.after.isspace()

    def _can_close(self, run: _Run) -> bool:
        if self.text[run.start] == "_" and is_word_character(run.after):
            return False
        # In `**bold (*italic*)**`, the run after the bracket opens.
        return not run.before.isspace() and run.before not in "([“"

    def _is_pair(self, opener: _Run, closer: _Run) -> bool:
        if self.text[opener.start] == "_":
            return not self._is_identifier(opener, closer)
        if opener.is_inside_word and closer.is_inside_word:
            return self.include_doubtful and not self._is_arithmetic(opener, closer)
        if opener.is_inside_number or closer.is_inside_number:
            is_short = closer.start - opener.end <= _LONGEST_NAME
            return is_short and bool(_DIGITS.fullmatch(self.text, opener.end, closer.start))
        if opener.is_inside_word or closer.is_inside_word:
            inner = opener if opener.is_inside_word else closer
            is_same_length = opener.unpaired == closer.unpaired
            return is_same_length or inner.unpaired > 1
        return True

    def _is_arithmetic(self, opener: _Run, closer: _Run) -> bool:
        neighbours = opener.before + opener.after + closer.before + closer.after
        if any(map(str.isdigit, neighbours)):
            return True
        return bool(_SINGLE_LETTER_PRODUCT.match(self.text, opener.start))

    def _is_identifier(self, opener: _Run, closer: _Run) -> bool:
        """Tell the name in `self.__call__()` from the bold in `__never__`."""
        is_short = closer.start - opener.end <= _LONGEST_NAME
        if not (is_short and DUNDER.fullmatch(self.text, opener.start, closer.end)):
            return False
        if self.is_code[opener.start]:
            return True
        if not self.text[opener.end].islower():
            return False
        return bool(
            _WELL_KNOWN_DUNDER.fullmatch(self.text, opener.end, closer.start)
            or _CODE_BEFORE_NAME.match(self.text, opener.start)
            or _CODE_AFTER_NAME.match(self.text, closer.end)
        )
