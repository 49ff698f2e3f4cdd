"""The page names the edit, and shows the first model request that differs."""

from playwright.sync_api import expect

from browser.pages import keep_picture
from support import completion


def test_the_edit_and_the_request_are_shown(project, server, view):
    server.reply = lambda body: completion(body["messages"][0]["content"][-8:])
    project.write("system.md", "You run a shop.\nRefunds take <b>30</b> days.")
    agent = server.agent() | {"prompts": {"system": "system.md"}}
    project.define([{"id": "refund", "input": "When?", "expected": "days"}], agent=agent)
    project("baseline", "update")
    project.commit()
    project.edit("system.md", "days", "weeks")
    project.edit("system.md", "Refunds", "Returns")
    project("gate", "--base", "main", code=3)

    page = view()
    keep_picture(page, "cause")
    expect(page.get_by_text("system.md edited")).to_be_visible()
    expect(page.get_by_text("+ Returns take <b>30</b> weeks.")).to_be_visible()
    expect(page.get_by_text("First at call 1: the system prompt differs.")).to_be_visible()
    now = page.get_by_role("group", name="Now", exact=True)
    expect(now.locator("ins")).to_have_text(["Returns", "weeks"])
