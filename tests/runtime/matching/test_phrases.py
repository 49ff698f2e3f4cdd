"""Phrases in prose: emphasis, invisible characters, and variants of spaces and hyphens."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.runtime.matching.characters import fold_characters
from gatewright.runtime.matching.phrases import ProseText

SEEDED = settings(max_examples=200, derandomize=True, deadline=None, database=None)
FAMILY = "👨\u200d👩\u200d👧"
SCOTLAND = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
WALES = "🏴\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f"


@pytest.mark.parametrize(
    "text",
    [
        "a **full** refund",
        "a *full* _refund_.",
        "a __full__ refund",
        "a ***full*** refund",
        "**a _full_** refund",
        "**a *full*** refund",
        "***a** full* refund",
        "**see (*this*) full** refund",
        "a full re**fund**",
        "a f*ul*l refund",
        "a **full re**fund",
        "a ~~full~~ refund",
        "a `full` refund",
        "a **`full`** ``refund``",
        "**full** **refund**",
        "**full **refund",
        "a **full\nrefund** today",
        "* **Full** refund\n* none",
        "## Full *refund*",
        "| **full** refund | 2*3 |",
        "2*x is a *full* refund",
        "**2*x is a full** refund",
        "snake_case and a _full_ refund",
        "self.__init__() gives a __full__ refund",
        "a [full](https://example.com/a_(b)) refund",
        "a <b>full</b>&nbsp;<EM>refund</EM>",
        "```md\na **full** refund\n```",
        "don`t take a _full_ refund, it`s late",
        "a fu\u200bll re\xadfund",
        "a \u202efull\u202c\u00a0\ufeffrefund",
        "a f\U000e0041ull\ufe0f\u2009ref\u2060und",
        "a *\u200b*full** refund",
    ],
)
def test_markup_and_invisible_characters_do_not_break_a_phrase(text):
    assert ProseText(text).has("full refund")
    assert ProseText(text).has_forbidden("full refund")


@pytest.mark.parametrize(
    ("text", "phrase", "is_found"),
    [
        ("**Answer:**C", "Answer:C", True),
        ("可以**全额**退款", "全额退款", True),
        ("是**“退款”**的", "是“退款”的", True),
        ("请在**30**天内", "30天", True),
        ("可以_全额_退款", "全额退款", True),
        ("**cat**egory", "cat", False),
        ("cat\xadegory", "cat", False),
        ("**4**2", "4", False),
        ("**4**2", "42", True),
        ("**4**.5", "4", False),
        ("-**4**", "4", False),
        ("**Total**—4", "4", True),
        ("~~40~~30", "4030", False),
        ("4[1](https://example.com)", "41", False),
        ("2*3*4", "234", False),
        ("2**3**4", "234", False),
        ("234", "2*3*4", False),
        ("**2*3*4**", "2*3*4", True),
        ("*so 2*3 it is*", "23", False),
        ("a*b*c", "abc", False),
        ("x**2 + y**2", "x2", False),
        ("width*height*depth", "height", True),
        ("`ab*cd*ef`", "abcdef", False),
        ("snake_case_name", "snakecasename", False),
        ("snake_case", "snake", False),
        ("use **snake_case** names", "use snake_case names", True),
        ("use snake\\_case", "snake_case", True),
        ("two `DataFrame`s", "DataFrame", True),
        ("[policy](https://example.com/refunds)", "example.com/refunds", True),
        # Identifiers keep their underscores.
        ("call init", "__init__", False),
        ("call **init**", "__init__", False),
        ("call `__init__` first", "call __init__ first", True),
        ("call \\_\\_init\\_\\_", "__init__", True),
        ("call __init__ first", "init", False),
        ("call `__enter__`", "enter", False),
        ("self.__call__()", "call", False),
        ("if __name__ == x", "name", False),
        ("The __name__ variable", "name", False),
        ("enter", "__enter__", False),
        ("`__enter__`", "__enter__", True),
        ("I would __never__ do it", "never", True),
        ("do __not__ share", "do not share", True),
        # A phrase with emphasis of its own asks for it.
        ("Note: no", "**Note**", False),
        ("*Note*: no", "**Note**", False),
        ("**note**: no", "**Note**", True),
        ("run make", "`make`", False),
        ("some **bold**", "**", True),
        ("some bold", "**", False),
        ("<b>x</b>", "<b>", True),
        ("def f(*args, **kwargs)", "**kwargs", True),
        # The phrase is folded too, unless it is nothing but such characters.
        ("a well\u2010known fact", "well-known", True),
        ("a well-known fact", "well\u2011kn\u200bown", True),
        ("10—20", "10-20", True),
        ("well-known", "—", False),
        ("yes — no", "—", True),
        ("plain", "\u200b", False),
        ("pl\u200bain", "\u200b", True),
        ("می\u200cخواهم", "میخواهم", True),
        ("کتاب\u200cها", "کتاب", True),
        ("I ❤ it", "❤\ufe0f", True),
        ("step 1\ufe0f\u20e3", "1", True),
        (FAMILY, FAMILY, True),
        ("👨👩👧", FAMILY, False),
        (WALES, SCOTLAND, False),
    ],
)
def test_a_phrase_is_found_where_a_reader_finds_it(text, phrase, is_found):
    assert ProseText(text).has(phrase) == is_found
    assert ProseText(text).has_forbidden(phrase) == is_found


@SEEDED
@given(st.data())
def test_emphasis_on_any_words_changes_no_result(data):
    vocabulary = ["you", "get", "30", "days", "full", "refund", "café", "never"]
    words = data.draw(st.lists(st.sampled_from(vocabulary), min_size=2, max_size=8))
    marked = list(words)
    for mark in data.draw(st.lists(st.sampled_from(["*", "**", "_", "__", "~~"]), unique=True)):
        first = data.draw(st.integers(0, len(words) - 1))
        last = data.draw(st.integers(first, len(words) - 1))
        marked[first] = mark + marked[first]
        marked[last] += mark
    phrase = " ".join(data.draw(st.lists(st.sampled_from(words), min_size=1, max_size=3)))
    assert ProseText(" ".join(marked)).has(phrase) == ProseText(" ".join(words)).has(phrase)


@SEEDED
@given(
    st.lists(st.tuples(st.integers(0, 30), st.sampled_from("\u200b\u200c\u200d\xad\ufeff\u200e")))
)
def test_invisible_characters_anywhere_hide_nothing(insertions):
    text = "You get a **full** refund."
    for index, character in insertions:
        text = text[:index] + character + text[index:]
    assert ProseText(text).has_forbidden("full refund")
    assert not ProseText(text).has_forbidden("fund")


@SEEDED
@given(st.text(st.sampled_from("ab1 *_`~\\[]()<>\n-—\u200b\u00a0退"), min_size=1))
def test_any_phrase_is_found_in_itself(text):
    if fold_characters(text).strip():
        assert ProseText(text).has(text)


def test_a_small_number_in_a_list_of_sources_is_no_answer():
    prose = ProseText("It takes 3 days [1].\n\nSources:\n1. Atlas 2021, page 7\n2. Handbook")
    found = [phrase for phrase in ("1", "2", "3", "7", "2021", "page 7") if prose.has(phrase)]
    assert found == ["3", "2021", "page 7"]
