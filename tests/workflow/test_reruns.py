"""A red check continues its evidence on a runner that starts with nothing."""

import json
import shutil

import pytest

from workflow.shop import GREEN, RED, regress, to_main


def result(run):
    (gate,) = json.loads((run.artifacts / "gatewright-verdicts/verdicts.json").read_text())["gates"]
    return gate


def make_statistical(shop, *rules):
    shop.edit("gatewright.yaml", "deterministic: true", "\n".join(["drop_to_catch: 0.3", *rules]))
    shop("compile")
    shop("baseline", "update")
    to_main(shop)
    regress(shop)
    shop.commit()


@pytest.mark.exhaustive
def test_a_rerun_continues_the_evidence_and_names_it(runner, shop):
    make_statistical(shop)
    first = runner.run(shop)
    first.expect(RED)
    assert "carried" not in result(first)

    # GitHub drops the artifacts of the attempt before.
    second = runner.run(shop, rerun_of=first)
    second.expect(RED)
    trials = result(first)["trials"]
    assert result(second)["carried"]["trials"] == trials and result(second)["trials"] > 0
    assert f"evidence of {trials} trials" in second.summary("verdict")
    assert len(list(second.artifacts.glob("gatewright-runs-refunds/*/run.json"))) == 1


@pytest.mark.exhaustive
def test_a_push_continues_a_sharded_gate_and_a_fix_starts_anew(runner, shop):
    make_statistical(shop, "shards: 2")
    shards = {f"shard(refunds {number}/2)": True for number in (1, 2)}
    first = runner.run(shop)
    shop.write("README.md", "A shop")
    shop.commit()
    second = runner.run(shop)
    second.expect(RED | shards)
    assert result(second)["carried"]["trials"] == result(first)["trials"]

    shop.edit("agent.py", '"refund": 14', '"refund": 29 + 1')
    shop.commit()
    third = runner.run(shop)
    third.expect(GREEN | shards)
    assert "carried" not in result(third)


@pytest.mark.exhaustive
def test_a_scheduled_run_continues_from_its_own_artifact(runner, shop, tmp_path):
    make_statistical(shop, "trigger: schedule")
    workflow = ".github/workflows/gatewright-scheduled.yml"
    assert "actions/cache/" not in shop.read(workflow)
    first = runner.run(shop, "schedule", workflow=workflow)
    name = "gatewright-runs-refunds"
    shutil.copytree(first.artifacts / name, tmp_path / "kept" / name)
    second = runner.run(
        shop, "schedule", workflow=workflow, rerun_of=first, artifacts=tmp_path / "kept"
    )
    assert result(second)["carried"]["trials"] == result(first)["trials"]
