"""The data in the HTML page. `tests/browser` shows what its script makes of it."""

import json
import re

CASES = [
    {"id": "a-right", "input": "yes", "expected": "yes"},
    {"id": "b-wrong", "input": "</script>", "expected": "yes"},
]
ECHO = "def answer(text):\n    return text\n"
LONG_WINDED = """
def answer(text):
    calls = [{"name": "look", "arguments": {}} for _ in range(300)]
    return {"output": "x" * 30_000, "tool_calls": [*calls, {"name": "wipe", "arguments": {}}]}
"""


def page_data(project, *sides):
    """Write the page, and return its only entry as a browser would find it."""
    project("report", *sides, "-o", "page.html")
    element = re.search(r'id="data"[^>]*>(.*?)</script>', project.read("page.html"), re.DOTALL)
    [entry] = json.loads(element[1])["gates"]
    return entry


def test_failing_cases_come_first_and_no_text_ends_the_data(project):
    project.define(CASES, ECHO)
    project.run()
    wrong, right = page_data(project)["cases"]
    assert wrong["trials"][0]["output"] == "</script>"
    assert right["after"]["passes"] == 1
    assert "before" not in right


def test_a_comparison_holds_the_earlier_figures_and_trials(project):
    project.define(CASES, ECHO)
    project.run()
    [earlier] = project("artifacts", "list", "--json").json["runs"]
    project.define(CASES, "def answer(text):\n    return 'yes'\n")
    project.run()

    data = page_data(project, earlier["id"], "latest")
    assert data["title"] == "Comparison"
    assert data["tiles"][0][:3] == ["score", "0.500", "1.000"]
    assert data["cases"][0]["earlier"][0]["output"] == "</script>"
    project("report", "latest", "latest", "latest", code=1)


def test_a_long_trial_is_cut_but_keeps_its_marked_step(project):
    case = {"id": "long", "input": "go", "checks": [{"forbidden_tools": ["wipe"]}]}
    project.define([case], LONG_WINDED)
    project.run()

    [trial] = page_data(project)["cases"][0]["trials"]
    assert trial["output"].endswith("… (30,000 characters in all)")
    assert len(trial["steps"]) + trial["more"] == 301
    assert trial["more"] > 0
    assert (trial["steps"][-1]["number"], trial["steps"][-1]["name"]) == (301, "tool wipe")
