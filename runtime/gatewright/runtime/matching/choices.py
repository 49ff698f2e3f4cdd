"""Finds a single letter, such as the choice `A`, where it is a letter and not a word.

The text must have its case and its lines, and no emphasis.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gatewright.runtime.matching.words import is_word_character

# How many characters on each side of a letter are read.
_CONTEXT = 40
# The words of one letter in English and in the Romance, Nordic, Slavic and Greek languages.
_ONE_LETTER_WORDS = "aeiouyàáèéåkvswzавиійзкосуяηοή"

# Each pattern of what comes before a letter ends in `\Z`.
_JOINED_BEFORE = re.compile(
    r"(?:[A-Za-zÀ-ÿ]['’]|\b(?:[A-Za-z]|Ph)[.&]|\b[Nn]/|\d ?°|[^\W_]_+|\\)\Z"
)
_JOINED_AFTER = re.compile(
    r"['’][A-Za-zÀ-ÿ]|\.[A-Za-z]\b|&[A-Z]\b|_+[^\W_]|\+\+|#"
    r"|-(?:mail|book|commerce|ray|shirt|list|level|turn|priori)"
)
_WORD_FOLLOWS = re.compile(r" +(?:[\"'“‘«$€£#~(\[-]*(?P<word>\w+)|[\U0001f300-\U0001faff])")
_GLOSS_FOLLOWS = re.compile(r" +\([^()]*(?:\)(?! +\w)|\Z)")
_WRAPPED_LINE_FOLLOWS = re.compile(r" *\r?\n[a-z]{2}")
_WORD_BEFORE = re.compile(r"(\w\w+) +\Z")
# What follows the name of a choice, and follows neither an article nor the pronoun `I`.
_SAID_OF_A_LETTER = re.compile(
    r"(?i) +(?:is|isn['’]t|has|does|because|since|seems|looks|appears|sounds|fits|matches|works"
    r"|describes|explains|gives|makes|refers|says|states|shows|contains|provides|represents|holds"
    r"|remains|satisfies|wins|best \w+s|vs|versus|ist|est|porque|parce|perché|weil"
    r"|(?:and|or|und|et|y|e|o) (?-i:[B-HJ-Z]|I[IV]+))(?![\w-])"
)
# This may also follow a small letter that is a word, as in `a B` or the Portuguese `e é`.
_SAID_OF_A_CAPITAL = re.compile(r" +(?:es|è|é|[B-HJ-Z](?! [a-z]))(?![\w-])")
# This may also follow the pronoun.
_SAID_OF_A_LETTER_OR_ONESELF = re.compile(
    r"(?i) +(?:was|and|or|but|as|for|with|if|then|which|it|the|would|should|could|cannot"
    r"|(?:must|will|can|may|might) be|(?-i:[b-h]))(?![\w-])"
)
_LABEL_BEFORE = re.compile(r"(?i)\b(?:option|choice|letter|vitamin|hepatitis|type|plan|grade) \Z")
_NUMERAL_LABEL_BEFORE = re.compile(r"\b(?:[Tt]ype|[Pp]hase|[Ss]tage|Class|Part|War|Option) \Z")
_PRONOUN_BEFORE = re.compile(r"(?i)\b(?:am|do|did|can|than|(?:you|he|she) (?:and|or)) \Z")
_PRONOUN_AFTER = re.compile(r", (?:however|for one|too|personally|myself|as an?)\b")

_REJECTED_BEFORE = re.compile(
    r"(?i)(?:\bnot|n['’]t|\brather than|\binstead of|\bneither|\bnor)"
    r"(?: be)?(?: option| choice)? \(?\Z"
)
_LETTERS = r"(?P<letters>\(?\b[A-J]\b\)?(?:(?:,? (?:and|or) |, ?|/)\(?[A-J]\b\)?){0,9}+)"
_END_OF_CHOICE = r"(?:(?<=\))|(?=[.,;:!](?!\w)| *(?:\r?\n|\Z)| [(-]| because| since))"
# The three ways in which an answer states its choice.
_CHOICE_IN_WORDS = re.compile(
    r"(?i)\b(?:(?P<final>final )?(?:answer|choice|option)(?: is:?|:)|so|therefore|thus|hence"
    rf"|it is|it['’]s|I (?:choose|pick)),?\s{{1,4}}(?:option )?{_LETTERS}{_END_OF_CHOICE}"
)
_CHOICE_AS_VERDICT = re.compile(rf"{_LETTERS} (?:is|are) (?:the )?(?:correct|right|best|answer)\b")
_CHOICE_AT_START = re.compile(
    rf"\A\s*{_LETTERS}(?:(?<=\))|(?=,? because|, since|\. [A-Z]|\.?\r?\n))"
)
_LISTED_CHOICE = re.compile(r"(?m)\b[A-J]\)|^[ *-]{0,4}[A-J][.:] ")

# These name choices and take none: `A, B or C`, and the question's own `A) cod B) newt C) whale`.
_UNDECIDED = re.compile(r"\b[A-J]\b\)?(?:, \(?[A-J]\b\)?){0,8}+,? or \(?[A-J]\b(?! +[a-z]{2})")
_OPTION_TEXT = r"[).:] [^\n]{1,120}?\s{1,8}[-*( ]{0,4}"
_OPTIONS = re.compile(
    rf"\bA(?>{_OPTION_TEXT}B(?=[).:] ))(?>{_OPTION_TEXT}C(?=[).:] ))"
    rf"(?:{_OPTION_TEXT}[D-J](?=[).:] )){{0,7}}+[).:] [^\n.]{{1,120}}+"
)
_COMMENT_ON_OPTION = re.compile(
    r"(?i)\b(?:is|are|not?|yes|(?:in)?correct|right|wrong|true|false|best|answer)\b|[✓✔✅✗✘❌←<]"
)


class _Mention(NamedTuple):
    """A letter that stands alone, with the text around it."""

    before: str
    letter: str
    after: str


def has_letter(text: str, letter: str) -> bool:
    """Return whether the text names the letter, in either case."""
    return any(_mentions(text, letter))


def chooses_letter(text: str, letter: str) -> bool:
    """Return whether the text names the letter, and neither rejects it nor settles on another."""
    text = _OPTIONS.sub(_keep_if_commented, _UNDECIDED.sub("…", text))
    mentions = [
        mention
        for mention in _mentions(text, letter)
        if not _REJECTED_BEFORE.search(mention.before)
    ]
    if not mentions:
        return False
    is_last_word = not mentions[-1].after.strip(" \r\n.!)")
    if is_last_word or not re.fullmatch("[A-Ja-j]", letter):
        return True
    chosen = _stated_choice(text)
    return not chosen or letter.upper() in chosen


def repeats_option(text: str, letter: str, question: str) -> bool:
    """Return whether the text is the letter and the question's words for it, such as `A cod`."""
    option = re.fullmatch(rf"(?i)(?:answer: )?{letter} +(.+?)\.?", text.strip())
    if not option:
        return False
    listed = rf"(?i)\b{letter}[).:] +{re.escape(option[1])}[.,;]?(?: *(?:\r?\n|\Z)| +\(?[B-J][).:])"
    return bool(re.search(listed, question))


def _keep_if_commented(options: re.Match[str]) -> str:
    return options[0] if _COMMENT_ON_OPTION.search(options[0]) else "…"


def _stated_choice(text: str) -> frozenset[str]:
    """Return the letters that the text gives as its answer, or none if that is not plain."""
    statements = list(_CHOICE_IN_WORDS.finditer(text))
    final = [statement for statement in statements if statement["final"]]
    if final:
        return _letters_of(final[-1])
    statements += _CHOICE_AS_VERDICT.finditer(text)
    # A text that goes through the choices starts with the first, whichever it prefers.
    if len(_LISTED_CHOICE.findall(text)) <= 1:
        statements += _CHOICE_AT_START.finditer(text)
    choices = set(map(_letters_of, statements))
    return choices.pop() if len(choices) == 1 else frozenset()


def _letters_of(statement: re.Match[str]) -> frozenset[str]:
    return frozenset(re.findall(r"\b[A-J]\b", statement["letters"].upper()))


def _mentions(text: str, letter: str) -> Iterator[_Mention]:
    for match in re.finditer(f"(?<![a-z]){re.escape(letter)}(?![a-z])", text, re.IGNORECASE):
        index = match.start()
        before = text[max(index - _CONTEXT, 0) : index]
        after = text[index + 1 : index + 1 + _CONTEXT]
        mention = _Mention(before, match[0], after)
        if not (_is_part_of_word(mention) or _is_word(mention)):
            yield mention


def _is_part_of_word(mention: _Mention) -> bool:
    """Return whether the letter is in a word, or in one such as `I'd`, `e.g.` or `N/A`."""
    return bool(
        is_word_character(mention.before[-1:])
        or is_word_character(mention.after[:1])
        or _JOINED_BEFORE.search(mention.before)
        or _JOINED_AFTER.match(mention.after)
    )


def _is_word(mention: _Mention) -> bool:
    """Return whether the letter is a word of its sentence, as an article or a pronoun is."""
    if mention.letter.lower() not in _ONE_LETTER_WORDS or _SAID_OF_A_LETTER.match(mention.after):
        return False
    if mention.letter.isupper() and _SAID_OF_A_CAPITAL.match(mention.after):
        return False
    if mention.letter in "Ii":
        return _is_pronoun(mention)
    if _SAID_OF_A_LETTER_OR_ONESELF.match(mention.after):
        return False
    if mention.letter.isupper():
        return _leads_into_word(mention) and not _is_capital_for_no_other_reason(mention)
    is_at_wrap = _WORD_BEFORE.search(mention.before) and _WRAPPED_LINE_FOLLOWS.match(mention.after)
    return bool(is_at_wrap) or _leads_into_word(mention)


def _is_pronoun(mention: _Mention) -> bool:
    if _PRONOUN_BEFORE.search(mention.before) or _PRONOUN_AFTER.match(mention.after):
        return True
    return _leads_into_word(mention) and not _NUMERAL_LABEL_BEFORE.search(mention.before)


def _leads_into_word(mention: _Mention) -> bool:
    """Return whether a word follows on the same line, other than a gloss as in `A (cod)`."""
    following = _WORD_FOLLOWS.match(mention.after)
    if not following or _GLOSS_FOLLOWS.match(mention.after):
        return False
    return not following["word"] or is_word_character(following["word"][0])


def _is_capital_for_no_other_reason(mention: _Mention) -> bool:
    """Return whether a capital neither starts a sentence nor stands in a title."""
    previous = _WORD_BEFORE.search(mention.before)
    if not previous:
        return False
    is_in_title = not previous[1].islower() and not mention.after.lstrip()[:1].islower()
    return not is_in_title or bool(_LABEL_BEFORE.search(mention.before))
