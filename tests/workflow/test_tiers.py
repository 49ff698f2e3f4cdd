"""Forks, schedules, refreshes and comments, as the generated workflows carry them out."""

import pytest

from github_api import finished_run, pull
from workflow.shop import GREEN, RED, regress, to_main

SCHEDULED, REFRESH, COMMENT = (
    f".github/workflows/gatewright-{kind}.yml" for kind in ("scheduled", "refresh", "comment")
)


def with_rules(shop, rules):
    shop.edit("gatewright.yaml", "deterministic: true", f"deterministic: true\n{rules}")
    shop("compile")


@pytest.mark.exhaustive
def test_without_secrets_a_live_gate_needs_recordings_and_leave_to_use_them(runner, shop, server):
    model = f"model: {{name: m, base_url: '{server.url}', api_key_env: MODEL_KEY}}"
    shop.edit("gatewright.yaml", "python\nentrypoint: agent:answer", f"provider\n{model}")
    shop.edit("gatewright.yaml", "input: refund", "input: 30 days")
    with_rules(shop, "fallback: replay")
    shop("baseline", "update", env={"MODEL_KEY": "a-key-for-the-model"})
    to_main(shop)
    shop.commit()
    run = runner.run(shop)
    run.expect(GREEN)
    assert "`MODEL_KEY` is not set" in run.summary("verdict")
    assert "| replayed |" in run.summary("verdict")

    shop.git("rm", "-rq", "recordings")
    shop.commit()
    run = runner.run(shop)
    run.expect(RED)
    assert "Eval gates: unknown" in run.summary("verdict")
    assert "Recordings changed" in run.summary("verdict")


@pytest.mark.exhaustive
def test_a_scheduled_run_names_the_edit_and_a_manual_one_takes_names(runner, shop):
    shop.write("days.txt", "30")
    shop.edit("agent.py", '"refund": 30', '"refund": open("days.txt").read()')
    with_rules(shop, "trigger: schedule")
    shop("baseline", "update")
    shop.commit()
    named = {"inputs": {"gates": "refunds"}}
    runner.run(shop, "workflow_dispatch", workflow=SCHEDULED, payload=named).expect(GREEN)

    shop.write("days.txt", "14")
    shop.commit()
    run = runner.run(shop, "schedule", workflow=SCHEDULED)
    run.expect(RED)
    assert "Scheduled gates: fail" in run.summary("verdict")
    assert "`days.txt` edited" in run.summary("verdict") and "drift" not in run.summary("verdict")


def test_a_refresh_opens_a_pull_request_that_passes_its_check(runner, project, open_shop):
    shop = open_shop("apps/help desk")
    regress(shop)
    to_main(shop)
    shop.commit()
    reason = {"inputs": {"accept": 'Two weeks; $(touch x) "now"'}}
    run = runner.run(project, "workflow_dispatch", workflow=REFRESH, payload=reason)
    run.expect({"plan": True, "record(refunds)": True, "propose": True})
    (opened,) = run.github["pulls"]
    assert (opened["base"], opened["title"]) == ("main", "Refresh the baseline of `refunds`")
    assert "| `refund-window` | worse | pass → fail |" in opened["body"]
    changed = run.remote.git("diff", "--name-only", "merged", opened["head"])
    assert changed == "apps/help desk/baselines/refunds.json"

    shop.git("pull", "-q", run.remote.root, opened["head"])
    assert shop("gate", "--base", "main", "--json").gate["accepted"] == reason["inputs"]["accept"]


@pytest.mark.exhaustive
def test_a_refresh_that_changes_nothing_opens_nothing(runner, shop):
    shop.commit()
    run = runner.run(shop, "workflow_dispatch", workflow=REFRESH)
    run.expect({"plan": True, "record(refunds)": True, "propose": True})
    assert not run.github["pulls"] and "Nothing changed" in run.summary("propose")


def test_a_forks_pull_request_gets_its_comment_and_label(runner, shop):
    shop.write("prompt.md", "Be brief.")
    shop.edit("gatewright.yaml", "agent:answer", "agent:answer\nprompts: {system: prompt.md}")
    shop.edit("gatewright.yaml", "ci:", "ci:\n  comment: true\n  label: true")
    with_rules(shop, "trigger: manual")
    shop("baseline", "update")
    to_main(shop)
    shop.write("prompt.md", "Be kind.")
    sha = shop.commit()
    check = runner.run(shop)
    check.expect({"plan": True, "verdict": True})

    given = {"payload": finished_run(sha, "success"), "github": {"pulls": [pull(7, sha)]}}
    run = runner.run(shop, "workflow_run", workflow=COMMENT, artifacts=check.artifacts, **given)
    run.expect({"comment": True})
    (comment,) = run.github["comments"]
    assert comment["issue"] == 7 and "A live eval is owed" in comment["body"]
    assert run.github["pulls"][0]["labels"] == [{"name": "stage:needs-eval"}]


@pytest.mark.exhaustive
def test_a_fork_gets_a_verdict_from_an_incremental_gate_unless_it_is_touched(runner, shop, server):
    model = f"model: {{name: m, base_url: '{server.url}', api_key_env: MODEL_KEY}}"
    shop.edit("gatewright.yaml", "python\nentrypoint: agent:answer", f"provider\n{model}")
    shop.edit("gatewright.yaml", "input: refund", "input: 30 days")
    shop.edit("gatewright.yaml", "input: shipping", "input: 3 days")
    with_rules(shop, "incremental: true\nshards: 2")
    shop("baseline", "update", env={"MODEL_KEY": "a-key-for-the-model"})
    to_main(shop)
    # Only the base commit's recordings count.
    shop.git("rm", "-rq", "recordings")
    shop.commit()
    run = runner.run(shop)
    assert run.code == 0, run.log()
    assert "**touched:** 0 of 2 cases" in run.summary("verdict")

    shop.edit("gatewright.yaml", "name: m,", "name: m, temperature: 1,")
    shop.commit()
    summary = runner.run(shop).summary("verdict")
    assert "Eval gates: unknown" in summary and "`MODEL_KEY` must be set" in summary
    assert "**differs:** `refund-window`, first at call 1: `temperature`" in summary
