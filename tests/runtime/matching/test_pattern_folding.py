"""What a regular expression sees of invisible characters, spaces and hyphens."""

import pytest

from gatewright.runtime.matching.pattern_folding import fold_pattern_and_text
from gatewright.runtime.matching.patterns import matches_pattern


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [
        ("^30 days$", "\ufeff30\u00a0da\u200bys", True),
        (r"^\d{3}-\d{4}$", "555\u20111234", True),
        (r"^[a-z -]+$", "a\u2009b\u2013c", True),
        (r"^[\p{L} ]+$", "é\u00a0ü", True),
        (r"\A(?![\s\S]*full refund)", "a fu\u200bll\u202frefund", False),
        ("full refund", "**full** refund", False),
        (r"\*\*full\*\*", "**fu\xadll**", True),
        # The pattern's own text is folded.
        ("30\u00a0days", "30 days", True),
        ("(?x) 30\u00a0days", "30 days", True),
        ("well\u2011known", "well\u2010known", True),
        (r"\d+–\d+", "10-20", True),
        ("^colou\u200b?r$", "color", False),
        ("❤\ufe0f", "❤", True),
        ("👨\u200d👩", "👨\u200d👩", True),
        # A character that it names is left alone.
        ("—", "a—b", True),
        ("—", "a-b", False),
        ("^[^—]*$", "well-known", True),
        ("^[^—]*$", "a—b", False),
        (r"\A(?!.*—)", "well-known", True),
        (r"\A(?!.*—)", "a—b", False),
        (r"\A(?!.*\d–\d)", "1-2", True),
        (r"\A(?!.*\u2014).*30 days", "30\u00a0days", True),
        (r"\A(?!.*\N{EM DASH})", "a—b", False),
        ("\u200b", "ab", False),
        (r"\u200b", "a\u200bb", True),
        (r"[\u200b-\u200f]", "a\u200db", True),
        (r"\p{Cf}", "a\u2060b", True),
        (r"30\xa0days", "30 days", False),
        (r"^[\x00-\x7f]*$", "a\u00a0b", False),
        (r"^[ -~]*$", "a\u200bb", False),
    ],
)
def test_a_pattern_sees_only_the_variants_that_it_names(pattern, text, matches):
    assert matches_pattern(*fold_pattern_and_text(pattern, text)) == matches
