"""The generated workflow tells a provider's drift from a drop, with an agent that it fetches."""

import json

import pytest

from workflow.shop import GREEN, RED, regress

STATISTICAL = "baseline_trials: 6\ndrop_to_catch: 0.5"
# The provider is stood in for by a repository variable, which names the topic that it fails.
AGENT = """
    import os

    def answer(topic):
        days = {"refund": 30, "shipping": 3}[topic]
        return "no idea" if topic == os.environ["PROVIDER_FAILS"] else f"{days} days"
"""
DRIFT = {"PROVIDER_FAILS": "shipping"}


def control_of(run):
    verdicts = run.artifacts / "gatewright-verdicts" / "verdicts.json"
    (gate,) = json.loads(verdicts.read_text())["gates"]
    return gate["control"]["fault"], gate["control"]["commit"]


def reword_after_a_squash_merge(shop, rules):
    """Leave an innocent change on its branch, and return the commit of the old agent."""
    shop.edit("gatewright.yaml", "deterministic: true", rules)
    shop.edit("gatewright.yaml", "agent:answer", "agent:answer\nrequired_env: [PROVIDER_FAILS]")
    shop.write("agent.py", AGENT)
    shop("compile")
    shop.commit()
    shop("baseline", "update", env={"PROVIDER_FAILS": "nothing"})
    shop.commit()
    shop.git("checkout", "-q", "main")
    shop.git("merge", "-q", "--squash", "change")
    squashed = shop.commit()
    for number in range(5):
        shop.write("agent.py", f"{shop.read('agent.py')}\nREWORDED = {number}\n")
        shop.commit()
    shop.git("checkout", "-qB", "change")
    shop.edit("agent.py", "topic", "subject")
    shop.commit()
    return squashed


@pytest.mark.exhaustive
def test_drift_passes_and_a_drop_fails_beside_an_agent_from_a_squash_merge(runner, shop):
    squashed = reword_after_a_squash_merge(shop, STATISTICAL)
    run = runner.run(shop, variables=DRIFT)
    run.expect(GREEN)
    assert control_of(run) == ("baseline", squashed)
    assert "due for a refresh" in run.summary("verdict")

    regress(shop)
    shop.commit()
    run = runner.run(shop, variables=DRIFT)
    run.expect(RED)
    assert control_of(run) in [("change", squashed), ("both", squashed)]


@pytest.mark.exhaustive
def test_drift_passes_for_a_sharded_gate_in_the_merge_queue(runner, shop):
    squashed = reword_after_a_squash_merge(shop, f"{STATISTICAL}\nshards: 2")
    run = runner.run(shop, "merge_group", variables=DRIFT)
    run.expect(GREEN | {f"shard(refunds {number}/2)": True for number in (1, 2)})
    assert control_of(run) == ("baseline", squashed)
