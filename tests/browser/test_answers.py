"""The page shows a broken case's earlier answer and steps, in a clone that has no stored run."""

import shutil

import pytest
from playwright.sync_api import expect

from browser.pages import keep_picture, opened, write_report
from support import Project

AGENT = """
    IS_NEW = False

    def answer(text, context):
        calls = [{"name": "look_up", "arguments": {"item": text}}, {"name": "check_policy"}]
        calls.append({"name": "refund", "arguments": {"amount": 199}})
        if text == "crash" and IS_NEW:
            raise KeyError("gone")
        if text == "tea" and IS_NEW:
            calls = [calls[0], {"name": "refund", "arguments": {"amount": 19.9}}, {"name": "close"}]
        is_wrong = (IS_NEW and text != "cup") or (text == "flaky" and context.trial == 0)
        word = "kept" if is_wrong else "refunded"
        return {"output": f"The {text} is {word}", "tool_calls": calls}
"""


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    """A project after a red check, which had only git to go by."""
    project = Project(tmp_path_factory.mktemp("answers"))
    project.git("init", "-qb", "main")
    ids = ("tea", "crash", "flaky", "pot", "cup")
    cases = [{"id": id, "input": id, "expected": "refunded"} for id in ids]
    cases[2]["min_trials"] = 4
    project.define(cases, AGENT)
    project("baseline", "update")
    project.commit()
    shutil.rmtree(project.root / ".gatewright")
    project.edit("agent.py", "IS_NEW = False", "IS_NEW = True")
    project.edit("cases.jsonl", '"input": "pot"', '"input": "kettle"')
    project("gate", code=3)
    return project


@pytest.fixture(scope="module")
def address(checked):
    return write_report(checked)


def side(page, name):
    return page.get_by_role("group", name=name, exact=True)


@pytest.mark.parametrize(
    ("scheme", "width"), [("light", 1200), pytest.param("dark", 390, marks=pytest.mark.exhaustive)]
)
def test_the_answers_and_the_steps_stand_side_by_side(browser, address, scheme, width):
    with opened(browser, f"{address}#case=tea", scheme, width) as page:
        expect(side(page, "Before")).to_contain_text("Before: passedThe tea is refunded")
        expect(side(page, "After").locator("ins")).to_have_text("kept")
        expect(
            page.get_by_text("Before is trial 1 (1 of 1 passed) from the old agent")
        ).to_be_visible()
        rows = page.get_by_role("table", name="Steps before and after").get_by_role("row")
        assert [row.locator("td").all_inner_texts() for row in rows.all()[1:]] == [
            ["same", '1 look_up {"item": "tea"}', '1 look_up {"item": "tea"}'],
            ["dropped", "2 check_policy", ""],
            ["changed", '3 refund {"amount": 199}', '2 refund {"amount": 19.9}'],
            ["added", "", "3 close"],
        ]
        keep_picture(page, f"answers-{scheme}")


def test_a_crash_has_its_earlier_answer_also_in_a_comparison(visit, checked):
    page = visit(write_report(checked, "check", "latest", "-o", "other.html") + "#case=crash")
    expect(side(page, "Before")).to_contain_text("The crash is refunded")
    expect(side(page, "After")).to_contain_text("After: error(no answer)")


def test_a_flaky_case_has_a_typical_trial_and_names_it(visit, address):
    page = visit(f"{address}#case=flaky")
    expect(side(page, "Before")).to_contain_text("The flaky is refunded")
    expect(page.get_by_text("Before is trial 2, a typical one (3 of 4 passed)")).to_be_visible()


def test_an_edited_case_has_the_answer_to_its_new_question(visit, address):
    page = visit(f"{address}#case=pot")
    expect(side(page, "Before")).to_contain_text("The kettle is refunded")
    expect(page.get_by_text("The case was edited; the earlier answer is to its")).to_be_visible()


def test_a_stored_answer_to_another_question_is_not_shown(project, view):
    cases = [{"id": id, "input": id, "expected": "refunded"} for id in ("pot", "tea")]
    project.define(cases, AGENT, gate={"control": False})
    project("baseline", "update")
    project.edit("agent.py", "IS_NEW = False", "IS_NEW = True")
    cases[0]["input"] = "kettle"
    cases[1]["expected"] = "is refunded"
    project.define(cases, gate={"control": False})
    project("gate", code=3)
    page = view()
    expect(page.get_by_text("This case was edited, and has no earlier answer")).to_be_visible()
    assert "The pot is refunded" not in page.content()
    page.get_by_role("searchbox").fill("tea")
    expect(side(page, "Before")).to_contain_text("The tea is refunded")
