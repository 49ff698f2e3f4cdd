"""Thoughts in a model's text, and answers that only talk about them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.runtime.traces.reasoning_tags import split_reasoning

FINAL = "<|end|><|start|>assistant<|channel|>final<|message|>"
TAGS = [
    ("<think>", "</think>"),
    ("<THINKING>", "</THINKING>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", FINAL),
]


@pytest.mark.parametrize(
    ("text", "answer", "reasoning"),
    [
        ("\ufeff\n<think>\nSydney?\n</think>\n\nCanberra", "Canberra", "Sydney?"),
        ("<think>\n\n</think>\n\nCanberra", "Canberra", ""),
        ("Sydney?\n</think>\n\nCanberra", "Canberra", "Sydney?"),
        ("Sydney?</think>Canberra", "Canberra", "Sydney?"),
        ("Sydney, I think</think>Canberra", "Canberra", "Sydney, I think"),
        ("Not Sydney. </think> Canberra", "Canberra", "Not Sydney."),
        ('Is it "Sydney"</think>"Canberra"', '"Canberra"', 'Is it "Sydney"'),
        ('It is `a\n</think>\n{"a": "`"}', '{"a": "`"}', "It is `a"),
        ("Try:\n```py\nx\n</think>\nCanberra", "Canberra", "Try:\n```py\nx"),
        ("So the answer:\n</think>\n\nCanberra", "Canberra", "So the answer:"),
        ("I could say <think> here.\n</think>\n\nNo", "No", "I could say <think> here."),
        ("<think>Canberra, or", "", "Canberra, or"),
        ("Canberra\n<think>or Sydney", "Canberra", "or Sydney"),
        ("<think>a</think><think>b</think>Canberra", "Canberra", "a\n\nb"),
        ("<think>a</think>One.\n<think>b</think>\nTwo.", "One.\n\nTwo.", "a\n\nb"),
        ("<think>a</think>One <think>b</think>two", "One two", "a\n\nb"),
        ("<think>a</think>Steps:\n<think>b</think>\nTwo", "Steps:\n\nTwo", "a\n\nb"),
        ("Let me see. <think>Sydney?</think> Canberra", "Let me see.  Canberra", "Sydney?"),
        ("Answer: <think>Sydney?</think>Canberra", "Answer: Canberra", "Sydney?"),
        ("Canberra <think>Or Sydney?</think>", "Canberra", "Or Sydney?"),
        ("Canberra <think>or Sydney</think>", "Canberra", "or Sydney"),
        ("<think> is it Sydney? </think> Canberra", "Canberra", "is it Sydney?"),
        ("maybe Sydney </think> Canberra", "Canberra", "maybe Sydney"),
        ("Thinking...\nSydney?\n...done thinking.\n\nCanberra", "Canberra", "Sydney?"),
        ("<think>a</think>b</think>Canberra", "Canberra", "a\n\nb"),
        ("<think>Use `</think>` here.</think>Yes", "Yes", "Use `</think>` here."),
        ("<think>a</think>Use `<think>` and </think>.", "Use `<think>` and </think>.", "a"),
        ('<think>a</think>{"x": "b. <think>c</think>"}', '{"x": "b. <think>c</think>"}', "a"),
        ("<think>a</think>```\n<think>b</think>\n```", "```\n<think>b</think>\n```", "a"),
        (
            "<|begin_of_thought|>a<|end_of_thought|><|begin_of_solution|>b<|end_of_solution|>",
            "b",
            "a",
        ),
        (f"<|start|>assistant<|channel|>analysis<|message|>a{FINAL}b<|return|>", "b", "a"),
        (f"Sydney?{FINAL}Canberra", "Canberra", "Sydney?"),
        ("<|channel|>analysis<|message|>Canberra, or", "", "Canberra, or"),
        ("<|channel|>final <|constrain|>json<|message|>{}", "{}", ""),
        ("analysisSydney?assistantfinalCanberra", "Canberra", "Sydney?"),
    ],
)
def test_thoughts_are_set_apart(text, answer, reasoning):
    assert split_reasoning(text) == (answer, reasoning)


@pytest.mark.parametrize(
    "text",
    [
        "DeepSeek wraps its thoughts in <think> and </think> tags.",
        "It writes <think>some thoughts</think> before it answers.",
        "Models put <think>some thoughts</think> first, then the answer.",
        "<think> tags hold a model's reasoning, up to </think>.",
        "<think>...</think> is where the reasoning goes.",
        "<think></think> blocks are removed.",
        "Strip everything up to </think> and keep the rest.",
        "The closing tag is </think>\n\nIt ends the thoughts.",
        "Qwen puts its thoughts inside <think>these tags</think>",
        "<think> opens a thought, which ends at </think> When it is done.",
        "Split on '</think>' first.",
        "A missing </think> breaks the parser.",
        "Use `<think>` to open and `</think>` to close.",
        "The format is:\n<think>\nthoughts\n</think>\nanswer",
        "Like this.\n```xml\n<think>\nthoughts\n</think>\n```\nDone.",
        "Like this.\n\n    <think>\n    thoughts\n    </think>\n",
        "> <think>\n> thoughts\n> </think>\n",
        "- <think>: opens\n- </think>: closes",
        "| Open | Close |\n|<think>|</think>|",
        'answer = text.split("</think>")[-1]',
        "re.sub(r'<think>.*?</think>', '', text)",
        "text.replace(/<think>.*<\\/think>/, '')",
        "sed 's/.*</think>//'",
        '{"template": "Hm. <think>a</think> b", "end": "x</think>y"}',
        "<result>\n<reasoning>It is the capital.</reasoning>\n<city>Canberra</city>\n</result>",
        "Harmony starts with `<|channel|>analysis<|message|>`.",
        "[Think](https://example.invalid) before you act.",
        "I think a < b, and [1] agrees.",
    ],
)
def test_an_answer_that_talks_about_tags_stays_whole(text):
    assert split_reasoning(text) == (text, None)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(TAGS), st.text("Ab \n`\"'{}:.<>"), st.text("Cd \n`\"'{}:.<>"))
def test_any_thought_is_cut_from_any_answer(tags, thought, answer):
    opening, closing = tags
    said = split_reasoning(f"{opening}T{thought}{closing}\nA{answer}")
    assert said == (f"A{answer}".strip(), f"T{thought}".strip())


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*sum(TAGS, ()), "a", " ", "\n", ".", "`", '"'])))
def test_json_stays_whole(pieces):
    text = json.dumps({"text": "".join(pieces)}, ensure_ascii=False, indent=1)
    assert split_reasoning(text) == (text, None)
