"""A comparison of two runs: what is marked in the answers, and what each case is called."""

import json
import re

import pytest
from playwright.sync_api import expect

from browser.pages import keep_picture, opened, write_report
from support import Project

WORDS = " ".join(f"word{number}" for number in range(1400))
# By case: the earlier answer, a part of it, and what takes the place of that.
EDITS = {
    "one-word": (WORDS, "word700", "wrong"),
    "end": ("All is well here. " * 338 + "It was approved", "approved", "denied"),
    "japanese": ("ご注文の商品は三十日以内に返品できます。", "三十", "七"),
    "chinese": ("您可以在三十天内退货。", "三十", "七"),
    "thai": ("คืนสินค้าได้ภายในสามวันนับจากวันที่ซื้อ", "สาม", "เจ็ด"),
    "arabic": ("يمكنك إرجاع المنتج خلال ثلاثين يوما.", "ثلاثين", "عشرين"),
}
AGENT = """
    import json

    from gatewright.api import Unavailable

    IS_NEW = False
    ANSWERS = json.load(open("answers.json"))

    def answer(text, context):
        if text == "lost" and IS_NEW:
            raise Unavailable("the shop is closed")
        if text.startswith("coin"):
            number = int(text.removeprefix("coin-"))
            is_lucky = (context.trial + number) % 4 > (IS_NEW and number % 2)
            return "ok" if is_lucky and not (IS_NEW and number == 7) else "no"
        return ANSWERS.get(text, ["ok", "ok"])[IS_NEW]
"""


def compare(project, cases, answers, trials):
    """Run the agent before and after its edit, and return the address of the comparison."""
    project.write("answers.json", json.dumps(answers))
    project.define(cases, AGENT)
    first = project.run("--trials", trials).json["id"]
    project.edit("agent.py", "IS_NEW = False", "IS_NEW = True")
    project.run("--trials", trials, code=None)
    return write_report(project, first, "latest")


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("diffs"))
    project.git("init", "-qb", "main")
    answers = {id: [text, text.replace(old, new)] for id, (text, old, new) in EDITS.items()}
    inserted = WORDS.replace("word700", "word700 new").replace("word1300", "other")
    answers["far-apart"] = [f"ok {WORDS}", f"ok {inserted}"]
    ids = ["kept", "lost", "far-apart", *(f"coin-{number}" for number in range(60))]
    cases = [{"id": id, "input": id, "expected": "ok", "tags": [id[:4]]} for id in ids]
    cases += [{"id": id, "input": id, "expected": text} for id, (text, _, _) in EDITS.items()]
    with opened(browser, compare(project, cases, answers, trials=8)) as page:
        yield page


def show(page, view):
    page.goto(f"{page.url.partition('#')[0]}#{view}")


def is_in_its_box(mark):
    box = mark.locator("xpath=ancestor::pre").bounding_box()
    return 0 <= mark.bounding_box()["y"] - box["y"] < box["height"] - 10


@pytest.mark.parametrize("case", EDITS)
def test_only_the_change_is_marked_and_it_is_in_sight(page, case):
    _, old, new = EDITS[case]
    show(page, f"case={case}")
    expect(page.locator("#detail h2")).to_contain_text(case)
    for tag, text in {"del": old, "ins": new}.items():
        expect(page.locator(tag)).to_have_text([text])
        assert is_in_its_box(page.locator(tag))


def test_a_passing_case_with_another_answer_is_found_and_each_change_is_reached(page):
    show(page, "state=differs")
    expect(page.get_by_role("row", selected=True)).to_contain_text(re.compile("far-apart.*differs"))
    expect(page.locator("#count")).to_have_text("1 of 69")
    first, second = page.locator("ins").all()
    assert is_in_its_box(first) and not is_in_its_box(second)
    keep_picture(page, "diff")
    page.get_by_role("button", name="Next change").click()
    assert is_in_its_box(second) and is_in_its_box(page.locator("del"))
    expect(page.get_by_text("change 2 of 2")).to_be_visible()


def test_one_broken_case_among_sixty_flaky_ones_is_one_row(page):
    rows = page.locator("#cases tbody tr")
    show(page, "state=regressed&tag=coin")
    expect(rows).to_have_text([re.compile("coin-7regressed6/8 → 0/8")])
    show(page, "state=unknown")
    expect(rows).to_have_text([re.compile("lostunknown")])
    assert re.search(r"worse\s+scores lower", page.get_by_label("Legend").inner_text())


@pytest.mark.parametrize("count", [300, pytest.param(2500, marks=pytest.mark.exhaustive)])
def test_a_large_run_cuts_only_what_is_equal(project, visit, count):
    ids = [f"c{number}" for number in range(count)]
    edits = {ids[-1]: EDITS["end"], **dict.fromkeys(ids[::5], EDITS["one-word"])}
    answers = {id: [text, text.replace(old, new)] for id, (text, old, new) in edits.items()}
    expected = dict.fromkeys(ids[::5], "word700") | {ids[-1]: "well"}
    cases = [{"id": id, "input": id, "expected": expected.get(id, "ok")} for id in ids]
    page = visit(compare(project, cases, answers, trials=4))
    for id in (ids[-5], ids[-1]):
        _, old, new = edits[id]
        show(page, f"case={id}&trial=4")
        expect(page.locator("del")).to_have_text([old])
        expect(page.locator("ins")).to_have_text([new])
        assert is_in_its_box(page.locator("ins"))
    expect(page.get_by_role("group", name="After")).to_contain_text("equal characters left out")
