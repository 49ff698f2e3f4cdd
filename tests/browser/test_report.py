"""The HTML report, in headless Chromium."""

from browser.pages import keep_picture
from support import copy_example


def test_a_failed_gate_shows_its_cause_in_light_and_dark(project, view):
    copy_example("support", project)
    project.edit("shop.py", "lasts 2 years", "lasts 1 year")
    project("baseline", "update")
    project.commit("Gate the support agent")
    project.edit("shop.py", "lasts 1 year", "lasts 2 years")
    project("baseline", "update")
    project.commit("Correct the warranty")
    project.edit("shop.py", "within 30 days", "within 14 days")
    project.edit("agent.py", '"open_ticket"', '"order_lookup"')
    project("gate", code=3)

    backgrounds = set()
    for scheme in ("light", "dark"):
        page = view(scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        page.locator("tr", has_text="refund-window").locator(".cell").click()
        keep_picture(page, f"report-{scheme}")
    assert len(backgrounds) == 2 and page.inner_text(".verdict") == "FAIL"
    assert (page.inner_text("del"), page.inner_text("ins")) == ("30", "14")
    assert (
        "Correct the warranty" in page.inner_text("body") and page.locator("circle.before").count()
    )

    page.locator("tr", has_text="smoking-kettle").locator(".cell").click()
    assert "order_lookup" in page.inner_text("#detail ol .marked")
    page.get_by_label("Filter cases").select_option("changed")
    assert page.inner_text("#count") == "2 of 7"
    page.get_by_label("Tag").select_option("safety")
    assert page.inner_text("#count") == "1 of 7"


def test_what_a_model_says_stays_text_and_secrets_stay_out(project, view):
    markup = '</script><img src=x onerror="document.title=1"><!-- {STYLE} \u2028'
    code = "import os\nanswer = lambda text: text + os.environ['SHOP_KEY']"
    project.env["SHOP_KEY"] = "canary-123456"
    cases = [
        {"id": "<b>x</b>", "input": f"{markup} canary-123456", "expected": "no", "tags": "<i>"}
    ]
    project.define(cases, code)
    project("baseline", "update")
    project("gate", code=2)
    page = view()
    assert markup[:-2] in page.inner_text("#detail") and not page.locator("img, i").count()
    assert "canary" not in page.content()


def test_a_trial_shows_the_diff_of_its_workspace(project, view):
    project.write("fixture/calc.py", "def add(a, b):\n    return a - b\n")
    script = "sed -i 's/a - b/a + b/' calc.py; echo '<img src=x>' > '<b>.html'; echo done"
    project.define(
        [{"id": "add", "input": script, "expected": "done", "workspace": {"from": "fixture"}}],
        agent={"adapter": "command", "command": ["sh"]},
    )
    project.run()

    page = view()
    keep_picture(page, "workspace")
    assert page.locator(".file b").all_text_contents() == ["added <b>.html", "changed calc.py"]
    assert page.locator(".file ins").all_text_contents() == [
        "+<img src=x>\n",
        "+    return a + b\n",
    ]
    assert page.locator(".file del").all_text_contents() == ["-    return a - b\n"]


def test_a_comparison_shows_the_paths_of_dialogues(project, view):
    turns = [{"role": "user", "content": "Refund?"}, {"role": "assistant", "expected": "Order id?"}]
    dialogue = {"paths": [{"path_id": "direct", "turns": turns}]}
    project.define([{"id": "a", "dialogue": dialogue}], "answer = lambda text: 'Order id?'")
    first = project.run().json["id"]
    project.run("--trials", 2)
    page = view(first, "latest")
    assert page.inner_text("h1") == "Comparison" and "Conversation: direct" in page.inner_text(
        "#detail"
    )
    assert "2/2" in page.locator("section", has_text="Dialogue paths").inner_text()


def test_ten_thousand_long_trials_make_a_small_page(project, view):
    cases = [{"id": f"c{n}", "input": str(n), "expected": str(n)} for n in range(2500)]
    project.define(cases, "answer = lambda n: (n if int(n) % 50 else 'no') + ' word' * 1000")
    project.run("--trials", 4)
    page = view()
    print("loaded in", page.evaluate("performance.now()"), "ms")
    assert (project.root / ".gatewright/report.html").stat().st_size < 12_000_000
    assert page.locator("tbody tr").count() == 200 and page.locator(".cell.failed").count() == 200
    page.get_by_label("Search").fill("c2499")
    assert page.inner_text("#count") == "1 of 2,500"
    keep_picture(page, "large")
