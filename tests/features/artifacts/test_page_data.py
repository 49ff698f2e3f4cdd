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
    calls = [{"name": "look", "arguments": {}} for _ in range(2000)]
    return {"output": "x" * 300_000, "tool_calls": [*calls, {"name": "wipe"}, *calls]}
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
    assert data["cases"][0]["earlier"]["output"] == "</script>"
    project("report", "latest", "latest", "latest", code=1)


def test_a_long_trial_is_cut_but_keeps_its_marked_step(project):
    case = {"id": "long", "input": "go", "checks": [{"forbidden_tools": ["wipe"]}]}
    project.define([case], LONG_WINDED)
    project.run()

    [trial] = page_data(project)["cases"][0]["trials"]
    assert "x[… 100,000 characters left out …]x" in trial["output"]
    gaps = [item["title"] for item in trial["conversation"] if item["kind"] == "cut"]
    steps = [item for item in trial["conversation"] if item["kind"] == "call"]
    left_out = [re.fullmatch(r"\[… (\d+) steps left out …\]", gap)[1] for gap in gaps]
    assert sum(map(int, left_out)) + len(steps) == 4001
    assert [(step["step"], step["title"]) for step in steps if "mark" in step] == [(2001, "wipe")]


def test_in_a_large_run_a_broken_case_is_whole_and_cut_words_can_be_found(project):
    cases = [{"id": f"c{n}", "input": f"word{n}", "expected": "so"} for n in range(1000)]
    cases[-1]["expected"] = "absent"
    project.define(cases, "answer = lambda text: 'so ' * 1500 + text + ' so' * 1500")
    project.run()

    broken, passing = (case["trials"][0] for case in page_data(project)["cases"][:2])
    assert broken["output"] == "so " * 1500 + "word999" + " so" * 1500
    assert "[… 3,005 characters left out …]" in passing["output"]
    assert passing["words"] == "word0"
