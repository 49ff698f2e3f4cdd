"""Folds a regular expression and the text that it searches, as far as the pattern allows.

A pattern may be about the very characters that are folded, as `^[^—]*$` is. The characters that it
names then stay as they are.
"""

from functools import lru_cache

from gatewright.runtime.matching.characters import fold_characters, foldable_characters
from gatewright.spec.patterns import lazy_regex

_TOKEN = lazy_regex(
    r"(?s)\[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^\]\\])*+\]"
    r"|\\(?:[NpP]\{[^{}]*\}|[pP]\w|x\w\w|u\w{4}|U\w{8}|[0-7]{3}|.)"
    r"|."
)
_NAMING_ESCAPE = lazy_regex(r"\\[NpxuU0-7]")
_SHORTHAND = lazy_regex(r"(\\\\)|\\[sSwWdD]|\\P\{[^{}]*\}")
# A pattern that tells ASCII from the rest is about every character outside it.
_ALL_OF_ASCII = lazy_regex(r"(?i)-(?:~|\x7f|\\x7[ef]|\\u007[ef]|\\177)|:\^?ascii:|\{ascii\}")
_PATTERNS_BY_PLAIN_FORM = {"": "(?:)", " ": r"\x20", "-": r"\-", "\n": r"\n"}


def fold_pattern_and_text(pattern: str, text: str) -> tuple[str, str]:
    """Return both without invisible characters, and with plain spaces and hyphens."""
    found = foldable_characters(text) | foldable_characters(pattern)
    if not found:
        return pattern, text
    named = {character for character in found if _names(pattern, character)}
    tokens = [_fold_token(token, named) for token in _TOKEN.findall(pattern)]
    return "".join(tokens), fold_characters(text, keep=named)


def _fold_token(token: str, named: set[str]) -> str:
    character = token.removeprefix("\\")
    if len(character) > 1 or character in named or not foldable_characters(character):
        return token
    return _PATTERNS_BY_PLAIN_FORM[fold_characters(character)]


@lru_cache(maxsize=4096)
def _names(pattern: str, character: str) -> bool:
    """Return whether the pattern looks for this character, and does not merely have it in text."""
    if character in fold_characters(pattern):
        return True
    tokens = _TOKEN.findall(pattern)
    for index, token in enumerate(tokens):
        if token.removeprefix("\\") == character:
            if not _is_in_running_text(tokens, index):
                return True
        elif len(token) > 1 and _singles_out(token, character):
            return True
    return False


def _is_in_running_text(tokens: list[str], index: int) -> bool:
    """Return whether a word touches the character, as in a phrase that was pasted in."""
    is_ban = "(?!" in "".join(tokens)
    for side in (reversed(tokens[:index]), tokens[index + 1 :]):
        visible = (token for token in side if token != " " and not foldable_characters(token))
        neighbour = next(visible, "")
        if neighbour == r"\d" and not is_ban:
            return True
        if len(neighbour) == 1 and (neighbour.isalnum() or not neighbour.isascii()):
            return True
    return False


def _singles_out(token: str, character: str) -> bool:
    """Return whether a set or an escape tells the character from its plain form."""
    import regex

    if _ALL_OF_ASCII.search(token):
        return True
    if token.startswith("["):
        members = _SHORTHAND.sub(r"\1", token[1:-1].removeprefix("^"))
        # The letter keeps the set from being empty.
        token = f"[{members}a]" if not members.endswith("-") else f"[a{members}]"
    elif not _NAMING_ESCAPE.match(token):
        return False
    try:
        matcher = regex.compile(token)
    except regex.error:
        # It is no whole set or escape, as a reference to a group is not.
        return False
    return bool(matcher.match(character)) and not matcher.match(fold_characters(character))
