"""A choice's letter, which is neither the article nor a piece of a word."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.runtime.matching.phrases import ProseText

CHOSEN = {
    "A": [
        *("A", "a", "A.", "a)", "(A)", "[a]", "**A**", "**A** cod", "'A'", "A) cod", "A. Cod"),
        *("A: cod", "A - cod", "A—cod", "A (cod)", "a (cod)", "A\n\nCod is a fish."),
        *("Answer: a", "**Answer:** A", "The answer is A.", "the answer is a", "$\\boxed{A}$"),
        *("A is correct", "a is correct", "A because cod swim", "A, because a cod is a fish."),
        *("Option A fits best.", "I pick A as a cod is a fish", "A would be my choice."),
        *("The answer is A cod", "THE ANSWER IS A", "A and C", "C, A", "Vitamin A Deficiency"),
        *("答案是A。", "A 是正确的", "La respuesta es A.", "A es correcta", "<answer>A</answer>"),
        *('{"answer": "A"}', "Not C but A.", "A whale is a mammal, so A.", "A is incorrect."),
        *("A) cod: correct\nB) newt\nC) whale", "A) cod\nB) newt\nC) whale\n\nI pick A."),
        *("A or B? It is A.", "A) cod. B) and C) are no fish.", "A) cod B) newt C) whale. So A."),
        "B) newt is an amphibian, C) whale is a mammal, and A) cod is a fish.",
        "You may think the answer is C, but it is A, as cod have gills.",
    ],
    "I": ["I", "(I)", "The answer is I.", "I is correct", "I think it is I.", "A Type I error"],
    "E": ["E", "e", "It is E, e.g. a cod.", "E) cod", "La risposta è E perché sì"],
    "D": ["I'd say D.", "d", "D) cod", "I'd go with d here"],
    "x": ["solve for x first", "x = 3"],
    "В": ["Ответ: В", "В) треска"],
}
NOT_CHOSEN = {
    "A": [
        *("C, because a whale is a mammal.", "A whale is a mammal, so C.", "C. A whale swims."),
        *(
            "C: A whale",
            "C) A whale",
            "Answer: A whale",
            "The answer is a whale.",
            "It is **a** whale",
        ),
        *(
            "A **whale** swims",
            "**A whale** swims",
            'It is a "whale"',
            "a 5-ton whale",
            "a $5 fish",
        ),
        *("It is a (large) whale", "It is a\nwhale", "- A whale\n- A newt", "IT IS A WHALE"),
        *("Why A Whale Swims", "N/A", "At 9 a.m. in the U.S.A.", "Q&A", "an A-list star", "a_b"),
        *("C, porque va a nadar", "Il a choisi C", "A baleia é um mamífero", "a\u00a0whale"),
        *("A) cod B) newt C) whale", "A. cod\nB. newt\nC. whale\nD. eel\n\nThe whale, surely."),
        *("A, B, C or D", "Either A or B.", "It is B or A"),
        *("The answer is C, not A.", "C, because A is a newt.", "Answer: C\nOption A is a newt."),
        *(
            "A is wrong. C is correct.",
            "The answer is A. No! Final answer: C",
            "C) whale. A is odd",
        ),
    ],
    "I": ["I think it is C.", "I'm sure: C", "C, I believe", "I, however, say C", "i would say c"],
    "E": ["C, e.g. a whale", "C, i.e. a whale", "Send an e-mail", "Nada e é grande"],
    "D": ["I'd say C", "I’d say C", "C, d'accord", "R&D", "a Ph.D. says C"],
    "B": ["<b>C</b>", "Both"],
    "a": ["I'd give it a B.", "A B would be fair."],
    "C": ["20 °C", "C++"],
    "Y": ["ballenas y delfines"],
    "В": ["Кит живёт в море", "В море живёт кит"],
}


def rows(table):
    return [(letter, text) for letter, texts in table.items() for text in texts]


@pytest.mark.parametrize(("letter", "text"), rows(CHOSEN))
def test_the_right_choice_is_found(letter, text):
    assert ProseText(text).has_answer(letter)


@pytest.mark.parametrize(("letter", "text"), rows(NOT_CHOSEN))
def test_a_word_or_a_rejected_choice_is_not_the_answer(letter, text):
    assert not ProseText(text).has_answer(letter)


def test_a_required_letter_need_not_be_the_choice():
    assert ProseText("The answer is C, not A.").has("A")
    assert not ProseText("C is a whale.").has("A")


def test_a_ban_on_a_choice_spares_the_article_and_a_ban_on_the_pronoun_holds():
    assert not ProseText("C is a whale.").has_forbidden("A")
    assert ProseText("C or A").has_forbidden("A")
    assert ProseText("I think so.").has_forbidden("I")


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from("ABCDEI"),
    st.sampled_from(["{}.", "({})", "**{}**.", "Answer: {}.", "{} is correct.", "I pick {}."]),
    st.lists(st.sampled_from(["A cod is a fish.", "I'd say so.", "I know, e.g. from a book."])),
    st.integers(0, 3),
)
def test_only_the_chosen_letter_is_found_among_any_sentences(chosen, form, sentences, place):
    sentences.insert(place, form.format(chosen))
    prose = ProseText(" ".join(sentences))
    assert [letter for letter in "ABCDEI" if prose.has_answer(letter)] == [chosen]


def test_the_question_tells_an_option_from_the_article(project):
    replies = {"A cod": "passed", "Answer: A **Cod**.": "passed", "A whale": "failed"}
    question = "Which is a fish? A) cod B) newt C) whale"
    cases = [{"id": f"c{n}", "input": f"{n} {question}", "expected": "A"} for n in range(3)]
    project.define(cases, f"def answer(text): return {list(replies)}[int(text[0])]")
    statuses = {trial["answer"]["output"]: trial["status"] for trial in project.trials()}
    assert statuses == replies
