"""Differences between texts: the marked words, the page's cuts, and the terminal's excerpts."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.features.artifacts.page_texts import page_diff
from gatewright.output.word_diff import word_diff
from gatewright.spec.text_differences import around_difference

TEXTS = st.lists(st.sampled_from(["a", "bc", " ", "\n", "1", ".", "日", "\u0301", "x" * 30])).map(
    "".join
)
MARKS = {"same": "{}", "removed": "[-{}-]", "added": "[+{}+]"}


def numbered_words(count):
    return [f"word{number % 997}" for number in range(count)]


def changed(pieces):
    return [tuple(piece) for piece in pieces if piece[0] != "same"]


@pytest.mark.parametrize(
    ("before", "after", "marked"),
    [
        ("in 30 days, 19.9.", "in 14 weeks, 199.", "in [-30 days-][+14 weeks+], [-19.9-][+199+]."),
        (
            "返品は30日以内にできます",
            "返品は30日以内にできません",
            "返品は30日以内にできま[-す-][+せん+]",
        ),
        ("สวัสดีครับ", "สวัสดีค่ะ", "สวัสดี[-ครับ-][+ค่ะ+]"),
        ("a 👨‍👩‍👧", "a 👨‍👩‍👦", "a [-👨‍👩‍👧-][+👨‍👩‍👦+]"),
        ("Done.", "Done.\n", "Done.[+\n+]"),
        ("I cannot help.", "Your order left.", "[-I cannot help-][+Your order left+]."),
        ("Be kind.\\n", "Be kind.\\nBe rude.", "Be kind.\\n[+Be rude.+]"),
        ("", "", ""),
    ],
)
def test_what_is_marked(before, after, marked):
    assert "".join(MARKS[kind].format(text) for kind, text in word_diff(before, after)) == marked


@settings(derandomize=True, max_examples=150, deadline=None)
@given(TEXTS, TEXTS)
def test_both_texts_come_back_whole(before, after):
    stretches = word_diff(before, after)
    assert "".join(text for kind, text in stretches if kind != "added") == before
    assert "".join(text for kind, text in stretches if kind != "removed") == after


@pytest.mark.parametrize("count", [1400, 30_000])
def test_single_words_far_apart_survive_any_cut(count):
    words = numbered_words(count)
    edited = [*words[:5], "first", *words[6:-1], "last"]
    assert changed(page_diff(" ".join(words), " ".join(edited), room=160)) == [
        ("removed", words[5]),
        ("added", "first"),
        ("removed", words[-1]),
        ("added", "last"),
    ]


def test_a_cut_counts_what_it_leaves_out():
    pieces = page_diff("a" * 6100 + "b", "a" * 6100 + "c", room=160)
    head, left_out, tail = (content for kind, content in pieces if kind == "same")
    assert len(head) + left_out + len(tail) == 6100 and len(head + tail) <= 160
    assert changed(pieces) == [("removed", "b"), ("added", "c")]


def test_changes_past_the_room_are_counted():
    words = numbered_words(1000)
    edited = ["new" if index % 10 == 5 else word for index, word in enumerate(words)]
    *shown, (kind, more) = page_diff(" ".join(words), " ".join(edited), room=300)
    assert kind == "more" and more + shown.count(("added", "new")) == 100


def test_texts_with_too_many_edits_are_one_change():
    old = " ".join(["one"] * 21_000)
    new = " ".join(["two"] * 21_000)
    assert word_diff(f"Hi. {old}!", f"Hi. {new}!") == [
        ("same", "Hi. "),
        ("removed", old),
        ("added", new),
        ("same", "!"),
    ]


def test_an_excerpt_moves_to_the_difference():
    start = "The parcel is on its way. " * 40
    assert around_difference(
        f"{start}It takes 3 days.", f"{start}It takes 9 days. {start}", 45
    ) == (
        "…way. It takes 3 days.",
        "…way. It takes 9 days. The parcel is on its …",
    )


@settings(derandomize=True, max_examples=150, deadline=None)
@given(TEXTS, TEXTS, TEXTS, st.integers(12, 80))
def test_excerpts_fit_and_differ_if_the_texts_do(start, old_end, new_end, most):
    before, after = around_difference(start + old_end, start + new_end, most)
    assert max(len(before), len(after)) <= most
    assert (before == after) == (old_end == new_end)
