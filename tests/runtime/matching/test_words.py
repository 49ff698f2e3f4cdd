"""The folding of text, and the search for a phrase in it."""

from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.runtime.matching.words import fold, has_phrase


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.text(st.sampled_from(" " * 40 + "".join(map(chr, range(128)))), min_size=1))
def test_long_text_folds_as_its_words_do(piece):
    text = piece * 300
    assert fold(text) == " ".join(map(fold, text.split()))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(codec="utf-8")).filter(fold))
def test_a_phrase_is_found_wherever_it_stands_alone(phrase):
    assert has_phrase(fold(f"before {phrase} after"), phrase)
