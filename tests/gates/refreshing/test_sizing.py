"""A baseline sizes itself to its noise and to the drop to catch."""

import json

import pytest

from scripted import baselined, define, held, judged, scripts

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
        pytest.param(200, {}, {}, 10, marks=pytest.mark.exhaustive),
        (8, {}, NOISY, 47),
        pytest.param(8, {"drop_to_catch": 0.3}, NOISY, 10, marks=pytest.mark.exhaustive),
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
    cases = [{"id": name, "input": name, "expected": name} for name in ("tea", "milk")]
    gate = {"deterministic": False, "mode": "replay"}
    project.define(cases, agent=server.agent() | {"concurrency": 1}, gate=gate)
    update(project, "--mode", "live", "--budget-tokens", 25 * 20)
    diff = update(project)
    assert (sizes(project), diff["warning"]) == ({12, 13}, None)
    assert len(server.requests) == 25


def test_a_smaller_baseline_leaves_no_recordings_of_the_old_agent(project, server):
    cases = [{"id": "tea", "input": "tea", "expected": "tea"}]
    gate = {"deterministic": False, "fallback": "replay"}
    for drop, recordings in ((0.2, 30), (0.5, 12)):
        project.define(cases, agent=server.agent(), gate=gate | {"drop_to_catch": drop})
        update(project)
        assert len(list(project.root.glob("recordings/bot/suite/*.json"))) == recordings
    judged(project, "pass", "--mode", "replay")


def test_a_refresh_may_shrink_with_its_noise_but_not_below_it(project):
    baselined(project, 8, **NOISY)
    project.commit()
    define(project, 8, baseline_trials=20)
    update(project)
    define(project, 8)
    gate = judged(project, "fail", "--base", "HEAD")
    assert "its baseline has fewer trials" in gate["findings"][0]["message"]

    scripts(project)
    update(project)
    assert sizes(project) == {10}
    judged(project, "pass", "--base", "HEAD")


@pytest.mark.parametrize(("acceptance", "trials"), [(True, 10), (False, 20)])
def test_a_baseline_of_release_0_1_grows_unless_that_voids_its_acceptance(
    project, acceptance, trials
):
    baselined(project, 3, {"baseline_trials": 10})
    baseline = json.loads(project.read(BASELINE))
    del baseline["metering"]
    if acceptance:
        baseline["acceptance"] = {"reason": "cheaper", "replaces": "a", "accepts": "b"}
    project.write(BASELINE, json.dumps(baseline))
    define(project, 3)
    assert update(project)["changed"] != acceptance
    assert sizes(project) == {trials}
