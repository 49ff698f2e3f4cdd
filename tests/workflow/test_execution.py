"""What the generated workflow does with a pull request."""

import json
import sys

import pytest

from install.packages import copy_checkout
from workflow.shop import GREEN, RED, STOPPED, kept_outputs, publish, regress, to_main

SECOND_GATE = """
---
kind: Agent
id: billing
adapter: python
entrypoint: billing:answer
secrets: [BILLING_KEY]
---
kind: Gate
id: billing
target: billing
eval: refunds
deterministic: true
"""


def test_a_harmless_change_is_green(runner, shop):
    shop.edit("agent.py", "topic", "subject")
    shop.commit()
    # Meanwhile `main` moves on, and the event's payload does not say so.
    shop.git("checkout", "-q", "main")
    base = shop.commit("Another change")
    shop.git("checkout", "-q", "change")

    run = runner.run(shop)
    run.expect(GREEN)
    assert "Eval gates: pass" in run.summary("verdict")
    assert base[:12] in run.summary("verdict")
    assert kept_outputs(run, "refunds") == {"30 days", "3 days"}


def test_a_regression_is_red_and_leaves_its_evidence(runner, shop):
    regress(shop)
    shop.commit()
    run = runner.run(shop)
    run.expect(RED)
    assert "regressed refund-window" in run.log("gate(refunds)")
    row = "| `refund-window` | regressed | pass → fail | `refund` | `30 days` | `14 days` |"
    assert row in run.summary("verdict")
    assert not run.summary("gate(refunds)")
    line = shop.read("gatewright.yaml").splitlines().index("cases:") + 2
    note = run.annotations("verdict")[0]
    assert (note["file"], note["line"]) == ("gatewright.yaml", str(line))
    assert "<failure" in (run.artifacts / "gatewright-verdicts" / "junit.xml").read_text()
    assert kept_outputs(run, "refunds") == {"14 days", "3 days"}
    assert "(https://github.invalid/artifacts/gatewright-report)" in run.summary("verdict")
    page = (run.artifacts / "gatewright-report" / "report.html").read_text()
    assert '"title":"Gate refunds"' in page and '"output":"3 days"' in page


@pytest.mark.exhaustive
def test_only_declared_dependencies_are_installed(runner, shop):
    shop.edit("gatewright.yaml", "dependencies: [requirements.txt]", "find_locks: false")
    shop("compile")
    shop.commit()
    run = runner.run(shop)
    run.expect(RED)
    assert "No module named 'shop_words'" in run.log("gate(refunds)")


@pytest.mark.exhaustive
@pytest.mark.parametrize("folder", ["", "apps/help desk/"])
def test_a_broken_manifest_is_annotated_at_its_line(runner, project, open_shop, folder):
    shop = open_shop(folder)
    shop.edit("gatewright.yaml", "target: support", "target: suport")
    shop.commit()
    run = runner.run(project)
    run.expect(STOPPED)
    line = shop.read("gatewright.yaml").splitlines().index("target: suport") + 1
    (note,) = run.annotations("plan")
    assert (note["file"], note["line"]) == (f"{folder}gatewright.yaml", str(line))
    assert "suport" in note["message"]


@pytest.mark.exhaustive
def test_stale_generated_files_are_red(runner, shop):
    shop.edit("gatewright.yaml", "kind: Gate\nid: refunds", "kind: Gate\nid: returns")
    shop.commit()
    run = runner.run(shop)
    run.expect(STOPPED)
    assert "gatewright_nox.py" in run.log("plan")
    assert '+    "returns",' in run.log("plan")


@pytest.mark.exhaustive
def test_a_lowered_baseline_is_red_until_it_is_accepted(runner, shop):
    regress(shop)
    shop("baseline", "update")
    shop("gate")
    shop.commit()
    run = runner.run(shop)
    run.expect(RED)
    assert "--accept" in run.summary("verdict")

    shop("baseline", "update", "--accept", "The policy is now two weeks")
    shop.commit()
    run = runner.run(shop)
    run.expect(GREEN)
    assert "The policy is now two weeks" in run.summary("verdict")


@pytest.mark.exhaustive
def test_a_deleted_failing_case_is_red(runner, shop):
    regress(shop)
    shop("baseline", "update")
    to_main(shop)
    shop.edit("gatewright.yaml", "  - {id: refund-window, input: refund, expected: 30 days}\n", "")
    shop("baseline", "update")
    shop.commit()
    run = runner.run(shop)
    run.expect(RED)
    assert "case `refund-window` removed" in run.summary("verdict")


@pytest.mark.exhaustive
def test_a_loosened_rule_is_red(runner, shop):
    shop.edit("gatewright.yaml", "deterministic: true", "deterministic: true\ntolerance: 1")
    shop.commit()
    run = runner.run(shop)
    run.expect(RED)
    assert "it loosens `tolerance` from 0.02 to 1" in run.summary("verdict")


@pytest.mark.exhaustive
def test_a_new_gate_is_green_and_a_deleted_one_is_red(runner, shop):
    shop.edit("gatewright.yaml", "kind: Gate\nid: refunds", "kind: Gate\nid: returns")
    shop("compile")
    shop("baseline", "update")
    shop.commit()
    run = runner.run(shop)
    run.expect({"plan": True, "gate(returns)": True, "verdict": False})
    assert "`refunds`: it deletes or renames the gate" in run.summary("verdict")

    shop("baseline", "update", "returns", "--accept", "A better name")
    shop.commit()
    run = runner.run(shop)
    run.expect({"plan": True, "gate(returns)": True, "verdict": True})
    assert "(new gate)" in run.summary("verdict") and "A better name" in run.summary("verdict")


def test_a_change_that_is_not_watched_runs_no_gate(runner, shop):
    shop.write("policies/refunds.md", "30 days")
    shop.edit("gatewright.yaml", "deterministic: true", "deterministic: true\nwatch: [policies]")
    to_main(shop)
    shop.write("README.md", "A shop")
    shop.commit()
    run = runner.run(shop)
    run.expect({"plan": True, "verdict": True})
    assert "`refunds`: nothing changed in `policies`" in run.summary("verdict")


def test_three_shards_give_one_verdict_and_a_lost_one_is_red(runner, shop):
    shop.edit(
        "gatewright.yaml", "cases:\n", "cases:\n  - {id: more, input: refund, expected: days}\n"
    )
    shop.edit("gatewright.yaml", "deterministic: true", "shards: 3\nmin_stability_runs: 2")
    shop("compile")
    shop("baseline", "update")
    to_main(shop)
    shop.commit()
    shards = {f"shard(refunds {number}/3)": True for number in (1, 2, 3)}
    run = runner.run(shop)
    run.expect(GREEN | shards)
    (merged,) = json.loads((run.artifacts / "gatewright-verdicts/verdicts.json").read_text())[
        "gates"
    ]
    assert (merged["verdict"], merged["reused"]) == ("pass", 6) and merged["trials"] > 6

    run = runner.run(shop, lose="gatewright-shard-refunds@2")
    run.expect(RED | shards)
    assert "shard `2/3` is missing" in run.summary("verdict")


@pytest.mark.exhaustive
def test_a_result_that_does_not_arrive_is_red(runner, shop):
    shop.commit()
    run = runner.run(shop, lose="gatewright-results-refunds")
    run.expect(GREEN | {"verdict": False})
    assert "its job left no result" in run.summary("verdict")


@pytest.mark.exhaustive
def test_the_merge_queue_judges_against_its_base(runner, shop):
    shop.commit()
    run = runner.run(shop, "merge_group")
    run.expect(GREEN)
    assert shop.git("rev-parse", "main")[:12] in run.summary("verdict")

    regress(shop)
    shop("baseline", "update")
    shop.commit()
    run = runner.run(shop, "merge_group")
    run.expect(RED)
    assert "regressed refund-window" in run.log("gate(refunds)")


@pytest.mark.exhaustive
def test_a_project_in_a_subfolder_with_its_own_set_up(runner, project, open_shop):
    shop = open_shop("apps/help desk")
    version = "{}.{}".format(*sys.version_info)
    setup = "setup: [{run: 'uv pip install --quiet \"$WANTED\"', env: {WANTED: shop-words}}]"
    settings = f'python: "{version}"\n  find_locks: false\n  workflow: desk.yml\n  {setup}'
    shop.edit("gatewright.yaml", "dependencies: [requirements.txt]", settings)
    shop("compile")
    shop.commit()
    runner.run(project, workflow=".github/workflows/desk.yml").expect({"choose": True, **GREEN})


def test_a_secret_reaches_only_the_gate_that_names_it(runner, shop):
    secret = "swordfish-for-billing"
    # Both agents tell what they were given. Its length, as the value would be redacted.
    told = """days({"refund": 30, "shipping": 3}[topic]) + f" {len(getenv('BILLING_KEY', ''))}\""""
    code = f"from os import getenv\nfrom shop_words import days\nanswer = lambda topic: {told}\n"
    shop.write("agent.py", code)
    shop.write("billing.py", code)
    shop.write("gatewright.yaml", shop.read("gatewright.yaml") + SECOND_GATE)
    shop("compile")
    shop("baseline", "update", env={"BILLING_KEY": "another-key"})
    shop.commit()

    run = runner.run(shop, secrets={"BILLING_KEY": secret})
    run.expect(GREEN | {"gate(billing)": True})
    assert kept_outputs(run, "billing") == {f"30 days {len(secret)}", f"3 days {len(secret)}"}
    assert kept_outputs(run, "refunds") == {"30 days 0", "3 days 0"}

    # A fork's pull request gets no secrets, and must not pass for that.
    run = runner.run(shop)
    run.expect(GREEN | {"gate(billing)": False, "verdict": False})
    assert "BILLING_KEY" in run.summary("verdict")


def test_commands_in_an_agents_output_are_not_obeyed(runner, shop):
    forged = "::error::forged\n::error::forged\n##[error]forged\n"
    shop.write("agent.py", f"def answer(topic):\n    print({forged!r})\n    return {forged!r}\n")
    shop.commit()
    run = runner.run(shop)
    run.expect(RED)
    assert run.annotations("gate(refunds)") == []
    assert all(note["title"].startswith(("Gate", "Eval")) for note in run.annotations("verdict"))
    shown = [line for line in run.log("gate(refunds)").splitlines() if "forged" in line]
    assert shown
    # GitHub's runner finds commands in more places than act does.
    assert not [line for line in shown if line.lstrip().startswith("::") or "##[" in line]


@pytest.mark.exhaustive
def test_commands_that_bypass_the_report_are_not_obeyed(runner, shop, index, tmp_path):
    # The report escapes what agents say. This prints at start-up, straight into the step's log.
    noise = """
        import os, sys
        if "GATEWRIGHT_TASKS" in os.environ:
            print("::error::forged\\n##[error]forged", file=sys.stderr)
    """
    publish(index, tmp_path / "noisy", "sitecustomize", noise)
    # It goes into Gatewright's own environment, since what an agent's prints is captured.
    install = 'uv pip install --python "$RUNNER_TEMP/gatewright-venv" sitecustomize==1'
    dependencies = "dependencies: [requirements.txt]"
    shop.edit("gatewright.yaml", dependencies, f"{dependencies}\n  setup: [{{run: '{install}'}}]")
    shop("compile")
    shop.commit()
    run = runner.run(shop)
    run.expect({"choose": True, **GREEN})
    assert "::error::forged" in run.log("gate(refunds)")
    assert "##[error]forged" in run.log("gate(refunds)")
    assert run.annotations("gate(refunds)") == []


@pytest.mark.exhaustive
def test_this_repository_gates_its_own_example(runner, tmp_path):
    copy = copy_checkout(tmp_path / "checkout")
    copy.git("checkout", "-qb", "change")
    copy.commit("Change nothing")
    runner.run(copy).expect({"plan": True, "gate(support)": True, "verdict": True})

    copy.edit("examples/support/shop.py", "30 days", "14 days")
    copy.commit()
    run = runner.run(copy)
    run.expect({"plan": True, "gate(support)": False, "verdict": False})
    assert "regressed" in run.summary("verdict")
