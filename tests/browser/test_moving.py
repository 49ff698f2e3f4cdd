"""Moving in the report: filters, search, links, the keyboard, screen readers and phones."""

import pytest
from playwright.sync_api import expect

from browser.pages import keep_picture, opened, write_report
from support import CHECKOUT, Project

AXE = CHECKOUT / ".tools/page-tools/node_modules/axe-core/axe.min.js"
ODD_ID = "a&b=c #1 100% +日本語"
LONG_WORD = "x" * 120
PHONE = {"width": 390, "height": 844, "has_touch": True, "is_mobile": True}

AGENT = """
import collections

calls = collections.Counter()

def answer(text):
    calls[text] += 1
    if text == "toss":
        return "ok" if calls[text] % 2 else "tails"
    if text == "refund":
        return "ok, within a month"
    if text == "lookup":
        return "ok"  # Soon to crash.
    return "ok, " + text
"""
SECOND_GATE = """
---
kind: Eval
id: manners
cases:
  - {id: coin, input: toss, expected: ok}
  - {id: plain-0, input: hello, expected: ok}
---
kind: Gate
id: tone
target: bot
eval: manners
baseline_trials: 4
min_stability_runs: 4
max_trials: 8
"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """The report of a check with 256 cases: `check` fails on two, and `tone` has a flaky one."""
    project = Project(tmp_path_factory.mktemp("moving"))
    project.git("init", "-qb", "main")
    cases = [
        {"id": "refund", "input": "refund", "tags": ["money"]},
        {"id": "lookup", "input": "lookup"},
        {"id": LONG_WORD, "input": f"Café  Straße {LONG_WORD}", "tags": ["money", LONG_WORD]},
        *({"id": f"plain-{number}", "input": f"question {number}"} for number in range(250)),
        {"id": ODD_ID, "input": "the last question"},
    ]
    project.define([case | {"expected": "ok"} for case in cases], AGENT, agent={"concurrency": 1})
    project.write("gatewright.yaml", project.read("gatewright.yaml") + SECOND_GATE)
    project("baseline", "update")
    project.commit()
    project.edit("agent.py", "ok, within a month", "never")
    project.edit("agent.py", 'return "ok"  # Soon to crash.', 'raise OSError("ledger is locked")')
    project("gate", code=3)
    return write_report(project)


@pytest.fixture(scope="module")
def shared_page(browser, address):
    with opened(browser, address) as page:
        yield page


@pytest.fixture
def page(shared_page, address):
    """The report as it is when first opened."""
    shared_page.goto("about:blank")
    shared_page.goto(address)
    return shared_page


def listed(page):
    return page.locator("#cases tbody th bdi").all_inner_texts()


def open_trial(page):
    return page.inner_text("#detail h2")


def choose(page, label, option):
    page.get_by_role("combobox", name=label).select_option(option)


def test_filters_count_their_cases_and_combine(page):
    assert listed(page)[:3] == ["refund", "lookup", "coin"]
    options = page.get_by_label("Filter cases").locator("option").all_inner_texts()
    assert {"regressed (2)", "flaky (1)", "unknown (0)", "errors (1)"} <= set(options)
    choose(page, "Filter cases", "flaky")
    assert listed(page) == ["coin"] and open_trial(page) == "coin, trial 2: failed"
    choose(page, "Filter cases", "regressed")
    assert sorted(listed(page)) == ["lookup", "refund"]
    choose(page, "Tag", "money")
    assert listed(page) == ["refund"] and page.inner_text("#count") == "1 of 256"

    choose(page, "Gate", "tone")
    assert "No case matches" in page.inner_text("#cases") and page.is_hidden("#detail")
    page.get_by_role("button", name="Clear the filters").click()
    assert page.inner_text("#count") == "256 of 256"
    legend = page.get_by_role("group", name="Legend")
    assert legend.locator("dt").all_inner_texts()[:4] == ["regressed", "worse", "failing", "flaky"]


def test_a_search_finds_ids_inputs_outputs_and_errors(page):
    found_by = {
        " plain-249 ": "plain-249",
        "LAST QUESTION": ODD_ID,
        "tails": "coin",
        "ledger is locked": "lookup",
        "within a month": "refund",
        "cafe\u0301 strasse": LONG_WORD,
        "#1 100%": ODD_ID,
    }
    for text, case_id in found_by.items():
        page.get_by_role("searchbox").fill(text)
        assert listed(page) == [case_id] and open_trial(page).startswith(case_id), text


def test_a_link_keeps_the_view(page, visit):
    page.get_by_role("searchbox").fill("question")
    choose(page, "Filter cases", "passed")
    choose(page, "Gate", "check")
    page.get_by_role("button", name="Show more").click()
    page.get_by_role("rowheader", name=ODD_ID).click()

    other = visit(page.url)
    assert other.get_by_role("searchbox").input_value() == "question"
    assert other.get_by_label("Filter cases").input_value() == "passed"
    assert other.inner_text("#count") == "251 of 256"
    assert open_trial(other) == f"{ODD_ID}, trial 1: passed"
    assert ODD_ID in other.get_by_role("row", selected=True).inner_text()
    other.get_by_role("button", name="Show earlier").click()
    assert len(listed(other)) == 251


def test_a_reload_keeps_the_trial_of_an_id_that_two_gates_share(page):
    page.get_by_role("searchbox").fill("plain-0")
    page.get_by_role("button", name="plain-0, trial 3: passed").click()
    page.reload()
    assert open_trial(page) == "plain-0, trial 3: passed" and "hello" in page.inner_text("#detail")


def test_back_and_forward_retrace_choices_and_take_typing_as_one_step(page):
    choose(page, "Filter cases", "regressed")
    page.get_by_role("rowheader", name="lookup").click()
    page.get_by_role("searchbox").press_sequentially("never")
    heading = page.locator("#detail h2")
    expect(heading).to_contain_text("refund")
    page.go_back()
    expect(heading).to_contain_text("lookup")
    expect(page.get_by_role("searchbox")).to_have_value("")
    page.go_back()
    expect(heading).to_contain_text("refund")
    page.go_back()
    expect(page.locator("#count")).to_have_text("256 of 256")
    page.go_forward()
    expect(page.locator("#count")).to_have_text("2 of 256")


def test_what_is_wrong_in_an_address_is_ignored(page, address):
    first = open_trial(page)
    page.goto(f"{address}#state=constructor&tag=%E0%A4%A&gate=gone&case=coin&trial=99&=&&")
    page.get_by_role("heading", name="coin, trial 2: failed").wait_for()
    assert page.inner_text("#count") == "256 of 256"
    page.goto(f"{address}#case=coin&state=regressed&trial=length")
    page.get_by_role("heading", name=first).wait_for()


def test_the_list_is_one_tab_stop_and_arrows_move_in_it(page):
    choose(page, "Gate", "tone")
    page.get_by_role("combobox", name="Gate").focus()
    steps = [
        ("Tab", "coin, trial 2: failed"),
        ("ArrowRight", "coin, trial 3: passed"),
        ("ArrowDown", "plain-0, trial 1: passed"),
        ("ArrowLeft", "plain-0, trial 1: passed"),
        ("ArrowUp", "coin, trial 2: failed"),
    ]
    for key, name in steps:
        page.keyboard.press(key)
        assert open_trial(page) == page.get_attribute(":focus", "aria-label") == name
    page.keyboard.press("Tab")
    assert page.locator("#cases :focus").count() == 0

    choose(page, "Gate", "check")
    page.get_by_role("searchbox").press("ArrowDown")
    page.keyboard.press("End")
    assert open_trial(page).startswith(ODD_ID) and "case=a%26b" in page.url


def test_on_a_phone_a_tap_shows_the_trial_and_there_is_a_way_back(visit, address):
    page = visit(address, **PHONE)
    row = page.get_by_role("row", name=LONG_WORD)
    for go_back in (page.get_by_role("button", name="Back to the list").tap, page.go_back):
        row.get_by_role("gridcell").first.tap()
        assert 0 <= page.locator("#detail").bounding_box()["y"] < 400
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.locator(".list").evaluate("list => list.scrollWidth <= list.clientWidth")
        keep_picture(page, "phone")
        go_back()
        page.wait_for_function(
            "() => document.querySelector('.list').getBoundingClientRect().y > 0"
        )


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_no_fault_in_names_roles_or_contrast(visit, address, scheme):
    page = visit(f"{address}#state=failing&case=refund", scheme=scheme)
    page.evaluate(AXE.read_text())
    violations = page.evaluate("axe.run({preload: false})")["violations"]
    assert {each["id"]: [node["html"] for node in each["nodes"]] for each in violations} == {}
