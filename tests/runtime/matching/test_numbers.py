"""Numbers are read whole: by the `number` check, in `expected`, and in searches for a phrase."""

import re
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.runtime.matching.phrases import ProseText
from gatewright.spec.numbers.reading import last_number, only_number

ECHO = "def answer(input): return input"
# Each value, with texts whose last number it is.
READINGS = {
    "12500": [
        *(r"\boxed{12{,}500}", r"$12\,500$", r"12,\!500", r"\$12{,}500", r"$12~500$", "12 500"),
        *("12\u202f500", "12\xa0500", "12'500", "12’500", "12_500", "**12**,500", "12,**500**"),
        *("1\u200b2,500", "١٢٬٥٠٠", "１２，５００", "12.5k", "1万2500", "1.25万", "1만 2천5백"),
        *(r"1.25 \times 10^{4}", "1.25 × 10⁴", "1.25e4", "1.25*10**4", "1.25x10<sup>4</sup>"),
        *("12.5 thousand", "3,5 kg kosten 12.500 €", "12&nbsp;500", r"\textbf{12},500", "12,500²"),
    ],
    "1234.56": ["1.234,56 €", "1 234,56", "CHF 1'234.56", "1234,56", "١٬٢٣٤٫٥٦", "$1,234.56."],
    "2020": ["The 3rd came late (March 2020).", "All 3 are done (Since 2020)"],
    "123456": ["₹1,23,456", "Rs.1,23,456"],
    "1234567": ["1.234.567", "1 234 567", "1,234,567"],
    "1234": [
        *("1.234,- €", "1,234", "2.5 or 3,5 or 1,234", "version 1.2.3 has 1,234"),
        *("1.234 €", "R$ 1.234", "Es sind 1.234 Bücher.", "Tiene, en total, unos 1.234 y es todo"),
    ],
    "1.234": [
        *("1.234", "erst 2,5 dann 1,234", "1.000.000 oder 1,234", "1.234 €/l"),
        *("The rate is 1.234 €", "Los Angeles: 1.234", "Es sind 2.5 oder 1.234"),
    ],
    "3.5": ["3,5", r"3{,}5", "3½", "3 ½", "3 1/2", "3-1/2 inches", r"3\frac{1}{2}", "7/2", "7 / 2"],
    "0.125": ["0,125", "⅛", "¹⁄₈", r"\tfrac18", r"{1 \over 8}", "2^{-3}", "2⁻³"],
    "-3/4": [r"-\frac{3}{4}", r"\dfrac{-3}{4}", "−3/4", "-¾", r"x = - \frac{3}{4}", "-**3**/4"],
    "1/3": [r"0.\overline{3}", r"\boxed{\dfrac{1}{3}}"],
    "-5": ["答案是-5", "-$5", r"-\$5", "$-5", r"x\approx-5", "It is minus 5", "-**5**", "－５"],
    "5000000": ["5 million", "**5** million", r"5\text{ million}", "$5m", "5M", "500万", "50 lakh"],
    "120000000": ["1億2000万", "1亿2千万", "120 Millionen"],
    "5": ["5m", "5 m²", r"5\,\text{m}^2", "5 m s^{-1}", "5千米", r"5^\circ", r"5\%", "10 minus 5"],
    "4": ["[4]", "It is [4].", "[3, 4]", "[3,4]", "(3,4)", "2,3,4", "2-4", "2*3*4", "Sources: 4"],
    "100": ["5 20 100", "Q1 100", "in 2023 100 came", "3\n100", "50~100", "x_1 = 100"],
    "18": [
        *("18 days [2].", "18 days.[1][3]", "18 [1, 2]", "18[^2]", "18 [2](https://a.example/7)"),
        *("18 days²", "18¹", "18【4:0†source】", "18 days [Source 2]", "18 (Smith et al., 2020)"),
        *("18 days [1], [2]", "18 days.<sup>[2]</sup>", "18, see https://a.example/2021/7"),
        "18 days [1].\n\n**Sources:**\n1. Handbook, 2021\n2. Policy 7",
        "18 days [1].\n\n## References\n\n[1] Handbook, 2021",
        "18 days[^1].\n\n[^1]: Handbook, p. 4",
        "18 days [112].\n\nSources:\nHandbook 2021\nPolicy 7",
        "Notes.\nSources:\n- Handbook 2021\nIt takes 18",
        *("18 days. Source: Handbook 2021", "18 days [3, 1].", "18 days [Smith 2020]"),
        *("18 (Smith 2020).", "18 (Smith & Lee 2020a, p. 3)", "18 (2).", "18 days (2)", "18 [0]."),
        *("It is (18).", "20 - 2 is eighteen (18)", "Of 30 days, half (18) are left", "2 * (18)"),
        "Notes.\nSources:\n- Handbook 2021\n\nSo it takes 18 days.",
        *("18 on 2024-01-15", "18 on 1/15/2024", "18 at 10:30", "18 in v1.2.3", "18 on 15.01.2024"),
    ],
}
NO_VALUE = [
    *("Paris [4].", "10:30", "1.2.3", "2024-01-15", "m^2", "3:4", "1/0", r"4 so \sqrt{2}", "2π"),
    *(r"\frac{\pi}{4}", r"2\sqrt{3}", "(1+2)/4", "2^x", "9^99999999", "1e99999", "7" * 5000),
]
# Texts of which 4 is only a piece.
PIECES = [
    *("3/4", "4/5", r"\frac{3}{4}", "4,5", "3,4", "4 000", "4'000", "4{,}400", r"4\,000", "10^4"),
    *("10^{4}", "4^2", "4e3", "4e-3", "4½", "4 ½", "4 1/2", "4 million", "4万", r"4 \times 10^3"),
    *("Paris [4].", "Paris [3, 4]", "Paris[^4]", "Paris【4:0†source】", "4:30", "3/4/2024", ".4"),
    *("-$4", "**4**.5", "**4**,000", r"\sqrt{4}", "m^4", "4.1.2", "答案是-4", "3:4", "4\u2009000"),
]
WHOLES = [
    *("3, 4, 5", "3,4,5", "[3, 4]", "[3,4]", "(3,4)", "2-4 days", "4-6", "[4]", "It is [4].", "$4"),
    *(r"\boxed{4}", "4 [2]", "4[2]", "4 m²", "at 4:00", "/orders/3/4", '{"a":4,"b":5}', "4%"),
    *(
        '{"ids": [4]}',
        "[[1,2],[3,4]]",
        "2*4",
        "4 (2024)",
        "4 2024",
        "4千米",
        "- 4",
        "9 - 4",
        "4, 100",
        "Ann,30,4",
        "4,30,Ann",
        "4\n100",
        "4\t100",
        "Here you go\n[3, 4]",
        "It is [4](https://a.example)",
    ),
]


def found(text, phrase, is_forbidden=False):
    prose = ProseText(text)
    return prose.has_forbidden(phrase) if is_forbidden else prose.has_answer(phrase)


def value_of(text):
    number = last_number(text)
    return number and number.value


def test_the_last_number_is_read_whole():
    read = {text: value_of(text) for texts in READINGS.values() for text in texts}
    assert read == {text: Fraction(value) for value, texts in READINGS.items() for text in texts}
    assert [text for text in NO_VALUE if value_of(text) is not None] == []


def test_a_phrase_is_no_piece_of_a_number():
    assert [text for text in PIECES if found(text, "4")] == []
    assert [text for text in WHOLES if not found(text, "4")] == []


@pytest.mark.parametrize(
    ("text", "phrase", "is_found"),
    [
        ("on 2024-01-15", "2024", True),
        ("It is $1,000.00.", "$1000", True),
        ("$18.05, $18.000 or $18.00 million", "$18", False),
        ("at 10:30:15", "10:30", True),
        ("10:30-11:00", "11:00", True),
        ("about 5 million", "million", True),
        ("about 1.5 million", "5 million", False),
        ("from 3-5", "-5", False),
        ("it is 1 1/2 cups", "1/2", False),
        (r"so 3\sqrt{2}", r"\sqrt{2}", False),
        (r"so \frac{3}{4}.", r"\frac{3}{4}", True),
        ("as said [4].", "[4]", True),
        ("Paris [4](https://a.example)", "4", False),
        ("Paris¹ it is", "Paris", True),
        ("in 1969² they", "1969", True),
        ("5 km²", "5 km", False),
        ("it is 4²", "4", False),
        ("error [404]", "404", True),
        ("100\n200\n300", "200", True),
        ("100\n200\n300", "100 200 300", True),
        (r"\boxed{12{,}500}", "12500", True),
        (r"costs \$12{,}500 now", "$12,500", True),
        ("it is 12500", "12,500", True),
        ("it is 112,500", "12500", False),
        ("it is 12,500,000", "12500", False),
        ("es sind 3,5 kg", "3.5 kg", True),
        (r"so \dfrac{3}{4}", "3/4", True),
        ("so ¾", r"\frac{3}{4}", True),
        ("so 1¾", "3/4", False),
        ("so 6/8", "3/4", False),
        ("it is ٤٢", "42", True),
        ("it is 1,234", "1.234", False),
        ("it is 1.234", "1234", False),
        ("it is 1.5", "1.50", False),
        ("it is 7", "007", False),
    ],
)
def test_longer_phrases_keep_to_the_boundaries_of_numbers(text, phrase, is_found):
    assert found(text, phrase) is is_found


def test_a_forbidden_number_is_found_where_in_doubt():
    doubtful = ["12 500", "3,500/2024", "a [500].", "500 million", "-$500", "500,7", "7000/500"]
    assert [text for text in doubtful if not found(text, "500", is_forbidden=True)] == []
    sure = ["12,500", "12{,}500", "12'500", r"\frac{1}{500}", "500.5", "500 000", "1.500,25"]
    assert [text for text in sure if found(text, "500", is_forbidden=True)] == []


@st.composite
def spelled_numbers(draw):
    """Draw a value and one spelling of it that has only one reading."""
    whole = draw(st.integers(1, 10**10))
    if draw(st.booleans()):
        below = draw(st.integers(2, 999))
        form = draw(st.sampled_from(["%d/%d", r"\frac{%d}{%d}", r"\dfrac{%d}{%d}", "%d⁄%d"]))
        value = Fraction(whole, below)
        text = form % (whole, below)
    else:
        english = [(mark, ".") for mark in ("", ",", "{,}", "'", "’", r"\,", " ", "\u2009")]
        others = [(mark, ",") for mark in ("", ".", " ", "\xa0", "\u202f")] + [("٬", "٫")]
        group, point = draw(st.sampled_from(english + others))
        decimals = draw(st.from_regex(r"[0-9]{1,2}|[0-9]{4}", fullmatch=True))
        value = Fraction(f"{whole}.{decimals}")
        text = f"{whole:,}".replace(",", group) + point + decimals
    zero = draw(st.sampled_from("000٠０"))
    text = re.sub("[0-9]", lambda digit: chr(ord(zero) + int(digit[0])), text)
    sign = draw(st.sampled_from(["", "", "-", "−"]))
    return (-value if sign else value), sign + text


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    spelled_numbers(),
    st.sampled_from(["%s", "**%s**", r"$\boxed{%s}$", "%s €"]),
    st.sampled_from(["%s", "Step 2 gives %s in all [3].", "So: %s.\n\nSources:\n1. Atlas, 2020"]),
)
def test_any_spelling_reads_back_whole_and_no_piece_of_it_passes(number, wrapper, sentence):
    value, spelling = number
    answer = sentence % (wrapper % spelling)
    assert value_of(answer) == value
    assert only_number(wrapper % spelling) == value
    assert found(answer, spelling)
    runs = list(re.finditer(r"\d+", spelling))
    pieces = {spelling[a.start() : b.end()] for a in runs for b in runs if a.start() < b.end()}
    alone = f"It comes to {wrapper % spelling} in all."
    assert [piece for piece in pieces - {spelling} if found(alone, piece)] == []


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"0149.,/ -^{}[]*_:e²½万百k$\n\0", r"\frac", "000", " million"])))
def test_no_text_hides_a_number_that_follows_it(tokens):
    text = "".join(tokens)
    assert value_of(f"{text}\n\nSo it is 42.") == 42
    assert found(f"{text} so it is 42, then", "42")
    assert value_of(text) == value_of(f"{text}\u200b")


def test_the_number_is_found_far_from_the_end_of_a_long_answer():
    assert value_of("It is 1,234 " + "as said [2] " * 20_000) == 1234
    assert value_of("1" + ",000" * 50_000) is None


def test_expected_is_read_like_an_answer(project):
    rows = [
        ("2,125", "It is 2125", "passed"),
        ("2,125", "It is 2.125", "failed"),
        ("1.234", "It is 1,234", "failed"),
        ("$1,200.50", r"\$1{,}200.5", "passed"),
        ("1.234,56 €", "1234.56", "passed"),
        ("35%", r"35\%", "passed"),
        ("12 kg", "12", "passed"),
        ("5 million", "5,000,000", "passed"),
        ("5", "5 million", "failed"),
        ("1/3", r"\frac{2}{6}", "passed"),
        (r"\frac{1}{3}", "0.33", "failed"),
        ("0.33", "1/3", "failed"),
        ("0.3333333333333333", "1/3", "passed"),
        ("0.75", "¾", "passed"),
    ]
    lines = [f'{n:02},"{answer}","{expected}"' for n, (expected, answer, _) in enumerate(rows)]
    project.write("cases.csv", "\n".join(["id,input,expected", *lines]))
    project.define([], ECHO, eval={"scorer": "number", "cases": "cases.csv"})
    assert [trial["status"] for trial in project.trials()] == [row[2] for row in rows]


def test_an_expected_that_is_not_one_number_is_refused_with_the_cause(project):
    causes = {
        "four": "it has no number",
        "3-5": "it has more than a number",
        "10:30": "it reads as a time",
        "1/0": "it has no exact value",
        "EUR 1.234": "may mark decimals or thousands",
        "10^400": "it is not finite",
    }
    cases = [{"input": text, "expected": text} for text in causes]
    project.define(cases, ECHO, eval={"scorer": "number"})
    result = project("validate", "--json", code=1)
    assert [cause for cause in causes.values() if cause not in result.out] == [], result.out


def test_a_long_whole_number_and_a_boxed_answer_are_read_as_meant(project):
    long = 2**64 + 1
    rows = {
        "long": (str(long), {"expected": f"{long:,}"}, 1),
        "long-plain": (f"{long:,}", {"expected": str(long)}, 1),
        "rounded": (str(float(long)), {"expected": str(long)}, 0),
        "long-check": (str(long), {"checks": [{"number": long}]}, 1),
        "long-value": (str(long - 1), {"checks": [{"number": {"value": long}}]}, 0),
        "boxed": (r"So \boxed{\frac{84}{2}}. Check: 6 times 7.", {"expected": "42"}, 1),
        "after-the-box": (r"So \boxed{42}. Check: 6 times 7.", {"expected": "7"}, 0),
        "boxed-words": (r"\boxed{\text{yes}}, there are 7.", {"expected": "7"}, 1),
    }
    cases = [{"id": name, "input": said, **keys} for name, (said, keys, _) in rows.items()]
    project.define(cases, "answer = lambda text: text", eval={"scorer": "number"})
    passes = {name: case["passes"] for name, case in project.run().cases.items()}
    assert passes == {name: row[2] for name, row in rows.items()}
