"""The test that tells a misspelt tool name from the name of another tool.

`closest` serves where a name is known to be wrong already. Here the likeness is the only evidence,
so `get_user` beside `set_user`, or `lock` beside `unlock`, must raise no alarm.
"""

import re
from collections.abc import Iterable

_WORD = re.compile(r"[A-Z]+(?![a-z])|\d+|[A-Z]?[^\W\d_A-Z]+")
_NAMESPACE = re.compile(r"^.*(?:__|[./:])(?=.)")
# Each of these makes another word of the one that follows it.
_PREFIXES = ("un", "de", "re", "dis", "en", "in", "im", "ex", "up", "pre", "a")
# Words of tool names that are within a slip of the finger of another one here.
_COMMON_WORDS = frozenset(
    re.findall(
        r"\w+",
        """
        bank bans batch bill block board book call cancel card care cart case cash cell change
        charge chart chat check clear clean clock clone close code comment commit complete compile
        compute contact content context contract convert copy cost count data date deploy draft
        edit event exit fetch file fill find fine form from full head health hold host insert
        install invite invoice item line link lint list last load lead loan lock log login logout
        long look mail main make mark mask match meal mode model more move mute name news node note
        page paste patch pause parse pay ping plan plant play plot poll port post price prize pull
        purge push rank rate read real reply repay replay resolve restart restore retry revoke
        role room root rule safe sale save scale scan seal seat seed sell send sent share shape
        ship shop show sign site size skip sort span start star stat state stock stop step store
        story swap tab table tag talk task team term test text tax trace track trade train
        """,
    )
)
# The shortest word in which each kind of difference is taken for a slip.
_MIN_LENGTH_FOR_ANY_SLIP = 3
_MIN_LENGTH_FOR_CHANGED_LETTER = 4
_MIN_LENGTH_FOR_CHANGED_INITIAL = 6
_MIN_LENGTH_FOR_TWO_SLIPS = 8
_MIN_CONTRACTION_LENGTH = 4


def as_identifier(name: str) -> str:
    """Spell an agent's name as frameworks do in the name of the tool that hands over to it."""
    return re.sub(r"[\W_]+", "_", name).strip("_").lower()


def near_miss(name: str, known: Iterable[str]) -> str | None:
    """Return the known name that `name` misspells, or None if it is known or is like none."""
    candidates = sorted(known)
    if name in candidates:
        return None
    return next((candidate for candidate in candidates if _is_misspelling(name, candidate)), None)


def _is_misspelling(name: str, known: str) -> bool:
    # A framework may put the name of an MCP server before those of its tools.
    if name == _NAMESPACE.sub("", known) or known == _NAMESPACE.sub("", name):
        return True
    words = _split_words(name)
    known_words = _split_words(known)
    if not (words and known_words):
        return False
    is_swapped_pair = len(words) == 2 and words == known_words[::-1]
    if is_swapped_pair or "".join(words) == "".join(known_words):
        return True
    if len(words) != len(known_words):
        return _differs_by_a_slip(words, known_words)
    pairs = zip(words, known_words, strict=True)
    return all(word == known_word or _is_slip(word, known_word) for word, known_word in pairs)


def _split_words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(name)]


def _differs_by_a_slip(words: list[str], known_words: list[str]) -> bool:
    """Return whether what is left, without the words that both start and end with, is a slip."""
    while words and known_words and words[0] == known_words[0]:
        words = words[1:]
        known_words = known_words[1:]
    while words and known_words and words[-1] == known_words[-1]:
        words = words[:-1]
        known_words = known_words[:-1]
    # With a whole word more, such as `get_user_id`, it is another tool.
    if not (words and known_words):
        return False
    return _is_slip("".join(words), "".join(known_words))


def _is_slip(word: str, known: str) -> bool:
    """Return whether one word is the other mistyped, in the plural or contracted."""
    from rapidfuzz.distance import OSA

    shorter, longer = sorted((word, known), key=len)
    has_same_numbers = re.findall(r"\d+", word) == re.findall(r"\d+", known)
    if not has_same_numbers or len(longer) < _MIN_LENGTH_FOR_ANY_SLIP:
        return False
    edits = OSA.distance(word, known)
    is_plural = longer in (f"{shorter}s", f"{shorter}es")
    is_anagram = sorted(word) == sorted(known)
    if is_plural or is_anagram:
        return edits <= 2
    if {word, known} <= _COMMON_WORDS or _stems(word) & _stems(known):
        return False
    if edits > 1 and _is_contraction(shorter, longer):
        return True
    return _is_long_enough_for(edits, shorter, longer)


def _is_long_enough_for(edits: int, shorter: str, longer: str) -> bool:
    """Return whether words so many edits apart are too long to be two words."""
    has_same_initial = shorter[0] == longer[0]
    if edits == 2:
        return has_same_initial and len(longer) >= _MIN_LENGTH_FOR_TWO_SLIPS
    if edits != 1:
        return False
    if len(shorter) != len(longer):
        return True
    # One other letter makes another word of a short one: `get` and `set`, `pull` and `cull`.
    if has_same_initial:
        return len(longer) >= _MIN_LENGTH_FOR_CHANGED_LETTER
    return len(longer) >= _MIN_LENGTH_FOR_CHANGED_INITIAL


def _is_contraction(shorter: str, longer: str) -> bool:
    """Return whether a word is another with letters left out of its middle, as `acct` is."""
    is_too_short = len(shorter) < _MIN_CONTRACTION_LENGTH or 2 * len(shorter) < len(longer)
    if is_too_short or shorter in _COMMON_WORDS:
        return False
    has_same_ends = shorter[0] == longer[0] and shorter[-1] == longer[-1]
    if longer.startswith(shorter) or not has_same_ends:
        return False
    # Each search goes on from where the last one stopped, so the letters must come in order.
    remaining_letters = iter(longer)
    return all(letter in remaining_letters for letter in shorter)


def _stems(word: str) -> set[str]:
    """Return the word, and what is left of it without each prefix that it has."""
    stems = {word}
    for prefix in _PREFIXES:
        # A doubled first letter, as in `aadd`, is a slip and no prefix.
        if word[1:2] != prefix:
            stems.add(word.removeprefix(prefix))
    return stems
