"""A baseline sizes itself to its noise and to the drop to catch."""

import pytest

from scripted import baselined, define, held, scripts

BASELINE = "baselines/check.json"
# One trial in ten fails in each of eight cases.
NOISY = {f"c{n}": "YYYYNYYYYY" for n in range(8)}


def sizes(project):
    return {case["trials"] for case in held(project).values()}


def update(project, *arguments, code=0):
    (diff,) = project("baseline", "update", "--json", *arguments, code=code).json["baselines"]
    return diff


def noisy_project(project, **gate):
    define(project, 8, **gate)
    scripts(project, **NOISY)


@pytest.mark.parametrize(
    ("count", "gate", "steps", "trials"),
    [
        (3, {}, {}, 20),
        (200, {}, {}, 5),
        (8, {}, NOISY, 47),
        (8, {"drop_to_catch": 0.3}, NOISY, 10),
        (8, {"baseline_trials": 4}, NOISY, 4),
    ],
)
def test_the_size_follows_the_noise_and_is_the_same_again(project, count, gate, steps, trials):
    baselined(project, count, gate, **steps)
    assert sizes(project) == {trials}
    assert len(project("artifacts", "list", "--json").json["runs"]) == 1
    diff = update(project)
    assert (diff["changed"], diff["warning"]) == (False, None)


def test_only_new_cases_grow_when_others_are_kept(project):
    baselined(project, 3)
    define(project, 4)
    assert update(project, "--new-cases")["trials"] == 15
    assert update(project, "--add-trials", 2)["trials"] == 8
    assert [case["trials"] for case in held(project).values()] == [22, 22, 22, 17]


def test_a_budget_that_ends_after_the_first_round_still_gives_a_baseline(project):
    noisy_project(project, budget={"cost": 1.6})
    diff = update(project)
    assert 160 <= diff["trials"] <= 162 and diff["after"]["trials"] == diff["trials"]
    assert diff["warning"].startswith("the budget for cost is used up")
    assert "gatewright baseline update check --add-trials" in diff["warning"]

    # Each further budget pays only for the trials that are missing.
    assert update(project, "--resume")["warning"]
    assert update(project, "--resume")["warning"] is None
    assert sizes(project) == {47}


def test_a_budget_that_ends_in_the_first_round_gives_none(project):
    noisy_project(project)
    assert "budget" in update(project, "--budget-cost", 0.5, code=2)["unknown"]
    assert not (project.root / BASELINE).exists()


def test_an_outage_in_a_later_round_gives_none(project):
    define(project, 3)
    scripts(project, c0="Y" * 19 + "?")
    assert "59 of 60 trials scored: quota" in update(project, code=2)["unknown"]
    assert not (project.root / BASELINE).exists()


def test_shards_run_the_first_round_and_the_merge_the_rest(project):
    noisy_project(project)
    for shard in (1, 2):
        command = ("baseline", "update", "--shard", f"{shard}/2", "--json")
        assert project(*command, "--runs-dir", f".gatewright/shards/{shard}").json["runs"]
    update(project, "--merge", ".gatewright/shards")
    assert sizes(project) == {47}
    assert not update(project)["changed"]


def test_a_replayed_baseline_takes_what_was_recorded(project, server):
    cases = [{"id": "tea", "input": "tea", "expected": "tea"}]
    gate = {"deterministic": False, "mode": "replay"}
    project.define(cases, agent=server.agent(), gate=gate | {"baseline_trials": 10})
    update(project, "--mode", "live")
    project.define(cases, agent=server.agent(), gate=gate)
    diff = update(project)
    assert (diff["trials"], diff["warning"]) == (10, None)
    assert len(server.requests) == 10
