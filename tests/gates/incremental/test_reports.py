"""What an incremental check reports, and how it goes in a fork and when it must stay live."""

import json
from xml.etree import ElementTree

from .test_checks import IDS, NO_KEY, asked, check, hint, prepare

MARKUP = "badly <b>@someone</b>"


def test_every_report_leads_with_the_request_behind_the_broken_case(project, server, tmp_path):
    prepare(project, server, deterministic=True)
    hint(project, c1="kindly", c3=MARKUP)
    files = ("--summary", tmp_path / "summary.md", "--junit", tmp_path / "junit.xml")
    lines = project("gate", "--base", "HEAD", *files, code=3).out.splitlines()
    differs = (
        "`c3`, first at call 2: the user's message 1 was `answer c3  main`, "
        f"and is now `answer c3 {MARKUP} main`"
    )
    assert lines[2] == "  edit      `agent.py` edited"
    assert lines[lines.index("", 2) - 1] == f"  differs   {differs}"
    assert "  touched   2 of 12 cases: `c1`, `c3`" in lines
    assert "  calls     22 replayed, 2 live in 2 trials" in lines
    assert any(line.startswith("  saved     440 tokens (the replayed calls") for line in lines)
    assert len(asked(server)) == 2

    summary = (tmp_path / "summary.md").read_text("utf-8")
    assert f"- **differs:** {differs}\n\n- **touched:** 2 of 12 cases" in summary
    assert "| 12 (2 live) |" in summary and "| replayed and live |" in summary
    failure = ElementTree.parse(tmp_path / "junit.xml").find(".//failure")
    assert f"differs: {differs}" in failure.text.splitlines()

    project("report", "check", "--output", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert json.dumps(differs).replace("<", "\\u003c") in page and MARKUP not in page
    assert "22 replayed, 2 live in 2 trials" in page
    assert "1 replayed, 1 live" in project("artifacts", "show", "check", "--case", "c3").out


def test_a_fork_needs_neither_the_key_nor_the_variable_with_the_url(project, server):
    prepare(project, server, deterministic=True, fallback="replay")
    needs = '"secrets": ["OPENAI_API_KEY"], "required_env": ["OPENAI_BASE_URL"], "adapter"'
    project.edit("gatewright.yaml", '"adapter"', needs)
    project.commit()
    fork = NO_KEY | {"OPENAI_BASE_URL": ""}
    assert check(project, env=fork)["incremental"]["touched_cases"] == 0

    # Despite `fallback`, the change's own recordings are not believed.
    hint(project, c3="kindly")
    project("baseline", "update")
    asked(server)
    gate = check(project, env=fork, code=2)
    assert [*gate["incremental"]["differences"]] == ["c3"]
    assert (gate["incremental"]["live_trials"], asked(server)) == (0, [])


def test_a_check_is_wholly_live_when_asked_and_when_started_by_hand(project, server):
    prepare(project, server, deterministic=True)
    scheduled = {"GITHUB_EVENT_NAME": "schedule"}
    for options, env in ((["--mode", "live"], {}), (["--trigger", "manual"], {}), ([], scheduled)):
        gate = project("gate", "check", "--json", *options, env=env).gate
        assert "incremental" not in gate and gate["command"].endswith("--mode live")
        assert len(asked(server)) == 2 * len(IDS)
