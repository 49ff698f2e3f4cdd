"""The page shows what a failed check expected beside what it got."""

import pytest
from playwright.sync_api import expect

from browser.pages import keep_picture, write_report
from red_checks import break_checks
from support import Project


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("checks") / "repo")
    project.git("init", "-qb", "main")
    cases = ["argument", "long-argument", "structure", "command", "file"]
    break_checks(project, cases, has_baseline=False)
    project.run("--trials", 1)
    return write_report(project)


def values_of(page, case):
    """Open a case, and return the labels and values of its failed checks."""
    page.get_by_text(case, exact=True).first.click()
    expect(page.locator("#detail h2")).to_contain_text(case)
    keep_picture(page, f"checks-{case}")
    return page.locator(".mismatch dt, .mismatch dd").all_text_contents()


def test_each_value_has_its_label(visit, address):
    page = visit(address)
    assert values_of(page, "structure")[-4:] == ["Expected", "1", "Actual", '"1"']
    assert values_of(page, "command")[-1].endswith("collected 300\nsum is 5, not 6")
    assert values_of(page, "file")[-1].endswith("-    return a - b\n+    return a * b")
    values_of(page, "long-argument")
    expect(page.locator(".mismatch mark")).to_have_text(["Approved", "Denied"])


def test_the_third_call_is_the_row_that_is_marked_as_step_3(visit, address):
    page = visit(address)
    assert values_of(page, "argument") == ["Expected", "19.9", "Actual", "199"]
    expect(page.locator(".mismatch")).to_contain_text("BAD_ARGS at step 3: refund amount")
    assert "`" not in page.inner_text("#detail")
    row = page.get_by_role("listitem").filter(has_text='{"amount": 199}').last
    expect(row).to_contain_text("step 3", ignore_case=True)
