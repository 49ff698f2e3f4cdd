"""A cut says how much it leaves out."""

from gatewright.output.text import excerpt
from gatewright.spec.cuts import fair_length, keep_both_ends, keep_end, keep_start

TEXT = "a" * 500 + "z" * 500


def test_each_kind_of_cut_counts_what_it_leaves_out():
    assert keep_start(TEXT, 3) == excerpt(TEXT, 3) == "aaa[… 997 characters left out …]"
    assert keep_end(TEXT, 3) == "[… 997 characters left out …]zzz"
    assert keep_both_ends(TEXT, 3) == "aa[… 997 characters left out …]z"


def test_a_cut_that_saves_nothing_is_not_made():
    assert keep_start(TEXT, 990) == keep_end(TEXT, 2000) == keep_both_ends(TEXT, 1000) == TEXT


def test_a_second_cut_counts_the_first():
    assert keep_start(keep_both_ends(TEXT, 300), 3) == keep_start(TEXT, 3)
    assert keep_end(keep_end(TEXT, 300), 3) == keep_end(TEXT, 3)


def test_short_texts_leave_their_room_to_long_ones():
    assert fair_length(["a" * 10, "b" * 1000, "c" * 1000], 210) == 100
