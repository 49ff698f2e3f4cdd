"""The rules by which an example of a brief becomes a case, or is left out."""

import pytest

from gatewright.compiler.resolving.resolve import load_plan
from gatewright.features.authoring.new_cases import CaseDrafter
from gatewright.features.authoring.writer import Invented, Reworded
from gatewright.spec.brief import BriefManifest

AGENT = "kind: Agent\nid: bot\nadapter: python\nentrypoint: bot:answer\ntools: [{name: search}]\n"
JUDGE = "---\nkind: Project\njudge: {model: {name: judge, base_url: 'http://127.0.0.1:9/v1'}}\n"
LONG_ANSWER = "word " * 13


def draft(project, examples, manifests=AGENT):
    project.write("bot.py", "answer = str")
    project.write("gatewright.yaml", manifests)
    brief = BriefManifest(kind="Brief", id="bot", target="bot", goal="Help", examples=examples)
    drafter = CaseDrafter(load_plan(project.root), brief)
    drafter.add_brief_examples()
    return drafter.new


@pytest.mark.parametrize(
    ("example", "reason"),
    [
        ({"input": " ", "expected": "yes"}, "asks nothing"),
        ({"input": "Renew it", "tools": "renew"}, "does not declare the tool"),
        ({"input": "Hello", "expected": "hi", "forbidden": "hi"}, "also forbidden"),
        ({"input": "Tell me", "expected": LONG_ANSWER, "tools": "search"}, "over 12 words"),
        ({"input": "Be nice"}, "it needs an `expected`"),
        ({"input": "Is it blue?", "expected": "blue"}, "repeating the input"),
    ],
)
def test_an_example_that_cannot_both_pass_and_fail_is_left_out(project, example, reason):
    new = draft(project, [example])
    (rejected,) = new.left_out
    assert new.cases == []
    assert reason in rejected.reason


@pytest.mark.parametrize(
    "example",
    [
        {"input": "Hello", "expected": ["hi", "welcome"], "forbidden": "hi"},
        {"input": "Is it blue?", "expected": "blue", "tools": "search"},
        {"input": "Find it", "tools": "search"},
    ],
)
def test_an_example_with_one_sound_check_is_kept_once(project, example):
    new = draft(project, [example, example])
    assert len(new.cases) == 1
    assert [rejected.reason for rejected in new.left_out] == ["another case asks the same"]


def test_a_judge_checks_what_no_short_phrase_can(project):
    examples = [{"input": "Tell me", "expected": LONG_ANSWER}, {"input": "Be nice"}]
    with_long_answer, without_answer = draft(project, examples, AGENT + JUDGE).cases
    assert "expected" not in with_long_answer
    assert with_long_answer["rubric"] == [f"The answer says, in any words: {LONG_ANSWER}"]
    assert without_answer["rubric"] == ["The answer serves this goal: Help"]


@pytest.mark.parametrize("reply", [Reworded, Invented])
def test_no_docstring_is_sent_to_the_writer(reply):
    assert "description" not in reply.model_json_schema()
