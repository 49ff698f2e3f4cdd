"""The top of the page: the verdicts, and all that the terminal says of them."""

import re

from browser.pages import keep_picture

AGENT = """
WRONG = []
def answer(text):
    return "no idea" if text in WRONG else text
"""
CASES = [{"id": f"case-{n}", "input": f"q{n}", "expected": f"q{n}"} for n in range(6)]
MORE_GATES = """
---
{kind: Eval, id: tone, cases: [{id: manners, input: please, expected: please}]}
---
{kind: Gate, id: a-tone, target: bot, eval: tone, deterministic: true}
---
{kind: Gate, id: nightly, target: bot, eval: tone, deterministic: true, trigger: manual}
"""


def words(text):
    """Return a text without what only lays it out."""
    return re.sub(r"[\s`:]", "", text).lower()


def missing_lines(terminal, page):
    """Return the terminal's lines that the page lacks, but for those about this machine."""
    for folded in page.get_by_text("The terminal's list of cases").all():
        folded.click()
        folded.locator("xpath=following-sibling::div").wait_for()
    shown = words(page.inner_text("body"))
    gates = terminal.partition("\ngate  ")[0].partition("To see the whole check")[0]
    lines = [re.sub(r"\S*\.gatewright/runs/", "", line) for line in gates.splitlines()]
    return [line for line in lines if words(line) not in shown]


def test_two_gates_show_the_failure_first_and_all_that_the_terminal_does(project, view):
    project.define(CASES, AGENT)
    project.write("gatewright.yaml", project.read("gatewright.yaml") + MORE_GATES)
    project("baseline", "update")
    project.commit()
    project.edit("agent.py", "[]", '["q1"]')
    terminal = project("gate", "--base", "main", code=3).out

    page = view()
    keep_picture(page, "whole-check")
    assert page.get_by_role("banner").inner_text().split("\n") == [
        "Eval gates",
        "FAIL",
        "1 of 2 gates passed",
    ]
    text = page.inner_text("body")
    assert text.index("Gate check FAIL") < text.index("Gate a-tone PASS") < text.index("measured")
    assert "Gate nightly: skipped" in text
    assert text.count("1.000 → 1.000") == 1
    assert missing_lines(terminal, page) == []


def test_an_accepted_bar_shows_what_was_lowered_from_what(project, view):
    project.define(CASES, AGENT)
    project("baseline", "update")
    project.commit()
    project.git("checkout", "-qb", "change")
    project.edit("agent.py", "[]", '["q1", "q4"]')
    project("baseline", "update", "--accept", "These two are retired", "--base", "main")
    terminal = project("gate", "--base", "main", "--summary", "../summary.md").out
    assert "| 1.000 → 0.667 | -0.333 (deterministic) |" in project.read("../summary.md")

    page = view()
    keep_picture(page, "accepted")
    text = page.inner_text("body")
    assert "These two are retired" in text and "case-4 pass → fail" in text
    assert re.search(r"case-4\s+regressed\s+1/1 → 0/1", text)
    assert "1.000 → 0.667" in page.inner_text(".tiles") and "0.667 → 0.667" not in text
    assert missing_lines(terminal, page) == []


def test_a_confirmed_drop_shows_the_control_and_the_terminals_interval(project, view):
    project.define(CASES, AGENT, gate={"deterministic": False})
    project("baseline", "update")
    project.commit()
    project.edit("agent.py", "[]", '["q1", "q2", "q3", "q4"]')
    terminal = project("gate", "--base", "main", code=3).out

    page = view()
    keep_picture(page, "confirmed")
    assert re.search(r"(?m)^  change +(.*)", terminal)[1] in page.inner_text(".tiles")
    assert "control: " in terminal
    assert missing_lines(terminal, page) == []


def test_a_comparison_names_both_sides_and_warns_if_they_share_no_case(project, view):
    project.define(CASES, AGENT)
    project.write("gatewright.yaml", project.read("gatewright.yaml") + MORE_GATES)
    first = project.run().json["id"]
    second = project("run", "bot", "tone", "--json").json["id"]

    page = view(first, second)
    assert "bot on suite → bot on tone" in page.get_by_role("banner").inner_text()
    text = page.inner_text("body")
    assert "no measured case in common" in text
    assert f"run {first}: bot on suite" in text and f"run {second}: bot on tone" in text
