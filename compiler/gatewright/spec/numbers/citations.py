"""Finds what a text says about its sources, whose numbers are no part of its answer."""

import re
from collections.abc import Iterator

_NUMBERS = r"[1-9]\d{0,2}(?: ?[-,;] ?[1-9]\d{0,2}){0,20}"
_PAGES = r"pp?\. ?\d{1,4}(?:-\d{1,4})?"
_BRACKETED = rf"(?:\[{_NUMBERS}\]|\[0\]|\[\[\d\d?\]\])"
_LABEL = r"(?i:sources?|refs?|references|cite|citation|doc|document|footnote|note|web)"
_LINK = r"\((?:https?:|www\.|[#/])[^\s()]{0,500}+\)"
# These start a date or a remark, as in `(March 2020)`, and are no author's name.
_NO_NAME = (
    r"(?:(?:Jan|Feb)(?:r?uary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sept?(?:ember)?"
    r"|Oct(?:ober)?|(?:Nov|Dec)(?:ember)?|Spring|Summer|Autumn|Fall|Winter|Early|Mid|Late|Year"
    r"|In|By|From|Since|Until|Before|After|About|Around|Circa|Born|Died|Founded|Built|Released"
    r"|Answer|Result|Total|Sum|Only|Exactly) "
)
_MARK = re.compile(
    rf"\[\^[^\s\]]{{1,40}}\]|\^\[{_NUMBERS}\]|\^\{{?{_BRACKETED}\}}?"
    r"|【[^【】†]{0,40}†[^【】]{0,200}】|\ue200[^\ue200\ue201]{0,200}\ue201"
    r"|\\(?:cite[pt]?|footnote|ref)\{[^{}]{0,200}\}"
    rf"|\[{_LABEL}[ :._#]{{0,2}}\d[^\[\]\n]{{0,80}}\]"
    r"|\((?i:sources?|refs?|see)[ :.]{1,2}[^()\n]{1,200}\)"
    rf"|\[{_NUMBERS}, ?{_PAGES}\]|\({_PAGES}\)"
    r"|[(\[][A-Z][^()\[\]\d\n]{1,60}et al\.,? \d{4}[a-z]?[^()\[\]\n]{0,80}[)\]]"
    rf"|\((?!{_NO_NAME})[A-Z][a-z]{{1,20}}(?: (?:&|and) [A-Z][a-z]{{1,20}})?,? (?:19|20)\d\d[a-z]?"
    r"(?:, pp?\. ?[-\d]+)?\)"
    r"|(?P<round>\([1-9]\d?\))(?=[.!]| *+(?:\r?\n|\Z))"
    r"|\[[A-Z][a-z]{1,20}(?: (?:&|and) [A-Z][a-z]{1,20})?,? (?:19|20)\d\d[a-z]?\]"
    # These may also be an answer, such as a list.
    rf"|(?P<bare>{_BRACKETED}(?:(?:-|,? ?(?:and )?){_BRACKETED}){{0,20}}|【{_NUMBERS}】)"
)
# What leads up to a value, whereas a citation follows a statement that is complete.
_LEAD_TO_A_VALUE = re.compile(
    r"(?:[:=\[{|>→是为為は]|[\w\\]\(|[\]\"'],|(?<![^\s$])\$|\\in"
    r"|\b(?:is|are|was|were|be|equals?|gives?"
    r"|gets?|got|becomes?|(?:return|yield|print|output|produce)(?:s|e?d)?|answer|result|list|array"
    r"|vector|interval|range|option|choice|choose|pick|json|python|of|to|and|or"
    r"|code|error|status|order|id|number)|'s)[\s`*]*$",
    re.IGNORECASE,
)
_LEAD_TO_A_SOURCE = re.compile(
    r"\b(?:sources?|references?|citations?|according to)[\s:*]*$", re.IGNORECASE
)
# A number with at most its unit. A number in words is repeated in brackets, as in `two (2)`.
_STATED_NUMBER = re.compile(
    r"\d%?(?: (?!(?:so|then|thus|not|times|plus|minus|over|by|leaves|makes|one|two|three|four|five"
    r"|six|seven|eight|nine|ten) )[^\W\d]{2,20})?\.? \Z"
)
_LEAD_CHARACTERS = 24
_TITLE = re.compile(r":? +(?!is |are )[^\W\d]")

_HEADING = r"(?:sources?|references|citations?|bibliography|footnotes|works cited|quellen?|fuentes)"
_ENTRY = r"[ \t]{0,8}(?:[-*•]|\d{1,3}[.)]|\[\^?\d{1,3}\]:?|[¹²³⁴-⁹]{1,3})[ \t][^\n]*+"
_NO_CONCLUSION = r"(?![#*\s]{0,8}(?:(?:final |the )?(?:answer|result|total)|so\b|therefore))"
_LISTS = (
    # A heading, with the rest of its line and the list below. `Sources: 3` is an answer.
    rf"(?:(?<=\n)|(?<=[.!?\]] ))[#* ]{{0,8}}{_HEADING}\*{{0,2}}"
    r"(?::(?! ?[\d.,]++\W{0,3}$)|(?=\r?\n))"
    rf"(?:[* \r]{{0,4}}\n\s{{0,3}}+(?!{_ENTRY})(?:\n?{_NO_CONCLUSION}[^\n]++)++|[^\n]*+)"
    rf"(?:\n[\r\n]{{0,4}}{_ENTRY})*+"
    # An entry with no heading.
    r"|(?<=\n)(?:\[\^?\d{1,3}\]:?|[¹²³⁴-⁹]{1,3}) ?[\"“*]?(?=[^\W\d])[^\n]*+"
)
_SOURCES = re.compile(
    rf"{_LISTS}|{_LINK}|\bhttps?://[!#-(*-;=?-~]++|\bdoi: ?10\.\S++|\barxiv: ?\d\S++",
    re.IGNORECASE,
)


def citation_marks(text: str) -> Iterator[re.Match[str]]:
    """Yield the marks that refer to a source, such as `[2]`, `[^2]` and `【4:0†source】`."""
    for mark in _MARK.finditer(text):
        if not (mark["bare"] or mark["round"]) or _follows_a_statement(mark):
            yield mark


def without_lists_of_sources(text: str) -> str:
    """Return the text without its lists of sources and its footnotes."""
    return re.sub(_LISTS, "\n", text, flags=re.IGNORECASE)


def without_sources(text: str) -> str:
    """Return the text without its citation marks, links and lists of sources."""
    text = _SOURCES.sub("\n", text)
    pieces = []
    position = 0
    for mark in citation_marks(text):
        pieces.append(text[position : mark.start()])
        position = mark.end()
    return "†".join([*pieces, text[position:]])


def _follows_a_statement(mark: re.Match[str]) -> bool:
    """Return whether numbers in brackets cite a source, rather than being the answer."""
    lead = mark.string[max(mark.start() - _LEAD_CHARACTERS, 0) : mark.start()]
    if _LEAD_TO_A_SOURCE.search(lead):
        return True
    if _LEAD_TO_A_VALUE.search(lead):
        return False
    if mark["round"]:
        return bool(_STATED_NUMBER.search(lead))
    numbers = [int(number) for number in re.findall(r"\d+", mark[0])]
    is_one_list = mark[0].count("[") == 1
    follows_a_number = any(map(str.isdigit, lead))
    if is_one_list and numbers != sorted(set(numbers)) and not follows_a_number:
        return False
    if not lead.strip(" `*(\n"):
        return len(numbers) == 1 and bool(_TITLE.match(mark.string, mark.end()))
    return True
