"""A refresh that is neither accepted nor proven better does not lower the bar, and keeps gains."""

import json
import shutil
import subprocess

import pytest

from scripted import baselined, define, judged, scripts, verdicts

from .. import priced

FILE = "baselines/check.json"
TEN_TRIALS = {"baseline_trials": 10}
ONE_FAILURE = "NYYYYYYYYY"
THREE_PASSES = "YNNYNNYNNN"

# Each case of a deterministic gate gets so many of its 100 terms, and spends so many tokens.
GRADED_AGENT = """
    import json
    def answer(input):
        settings = json.load(open("settings.json"))
        terms = " ".join(f"t{n}" for n in range(settings.get(input, 100)))
        usage = {"input_tokens": settings.get("tokens", 100), "output_tokens": 0}
        return {"output": terms, "usage": usage}
"""


def stored(project):
    return json.loads(project.read(FILE))


def held_passes(project, part="cases"):
    """Return the passes and the trials of each held result."""
    results = {id: case["result"] for id, case in stored(project)["held"].get(part, {}).items()}
    return {id: (result["passes"], result["trials"]) for id, result in results.items()}


def rewrite(project, edit):
    document = stored(project)
    edit(document)
    project.write(FILE, json.dumps(document))


def lowered(project, base="main"):
    """Return what the files alone say of how the change lowers the bar."""
    return "; ".join(project("plan", "--json", "--base", base, code=None).gate["lowered"])


def merge(project):
    """Squash the change into `main`, and start the next one."""
    project.commit()
    if project.git("branch", "--show-current") != "main":
        project.git("checkout", "-q", "main")
        project.git("merge", "-q", "--squash", "change")
        project.commit()
    project.git("checkout", "-qB", "change")


def graded(project, gate=None, **settings):
    """Define a deterministic gate, and record its baseline."""
    checks = {"required_terms": [f"t{n}" for n in range(100)]}
    cases = [{"id": id, "input": id, "checks": checks} for id in "abc"]
    project.define(cases, GRADED_AGENT, gate=gate)
    refresh_graded(project, **settings)
    merge(project)


def refresh_graded(project, **settings):
    project.write("settings.json", json.dumps(settings))
    return project("baseline", "update")


@pytest.fixture
def slightly_worse(project):
    """A change whose refresh has one failure more than the base commit's baseline."""
    baselined(project, 6, TEN_TRIALS, c5=THREE_PASSES)
    merge(project)
    scripts(project, c0=ONE_FAILURE, c5=THREE_PASSES)
    assert "score 0.883, latest 0.867" in project("baseline", "update").out
    return project


def test_a_refresh_within_noise_holds_the_earlier_results(slightly_worse):
    project = slightly_worse
    assert stored(project)["cases"]["c0"]["passes"] == 9
    assert held_passes(project)["c0"] == (10, 10)
    assert sum('"origin": ' in line for line in project.lines(FILE)) == 6
    assert lowered(project) == ""
    merge(project)
    assert "score 0.883, latest 0.867" in project("baseline", "show").out
    gate = judged(project, "pass", "--base", "main")
    assert (gate["baseline"]["score"], verdicts(gate)["held"]) == (0.883333, "pass")

    project("baseline", "update", "--new-cases", "--accept", "The provider drifted")
    assert "held" not in stored(project)
    assert judged(project, "pass", "--base", "main")["accepted"] == "The provider drifted"


def _lower_a_case(document):
    document["held"]["cases"]["c0"]["result"] |= {"passes": 9, "scores": [[0, 1], [1, 9]]}


def _invent_trials(document):
    failures = {"trials": 13, "scores": [[0, 3], [1, 10]]}
    document["held"]["cases"]["c1"]["result"] |= failures


def _name_the_new_agent(document):
    (origin,) = document["held"]["origins"].values()
    origin["loaded"] = document["loaded"]


def test_the_held_results_of_a_change_are_not_trusted(slightly_worse):
    project = slightly_worse
    honest = project.read(FILE)
    for edit in (_lower_a_case, _invent_trials, _name_the_new_agent, lambda file: file.pop("held")):
        project.write(FILE, honest)
        rewrite(project, edit)
        assert "does not hold the earlier results" in lowered(project)
    assert verdicts(judged(project, "fail", "--base", "main"))["acceptance"] == "fail"

    project("baseline", "update", "--new-cases", "--base", "main")
    assert project.read(FILE) == honest
    (project.root / FILE).unlink()
    project.commit()
    project("baseline", "update")
    assert project.read(FILE) == honest

    rewrite(project, lambda file: file["held"].pop("origins"))
    assert "not among its `origins`" in project("gate", code=1).text


def test_a_refresh_that_was_never_merged_sets_no_bar(project):
    baselined(project, 4, TEN_TRIALS, c0="N", c1="N")
    merge(project)
    first = project.read(FILE)
    scripts(project)
    project("baseline", "update")
    assert "held" not in stored(project)
    project.commit()

    scripts(project, c0="N", c1="N")
    project("baseline", "update")
    assert project.read(FILE) == first


@pytest.mark.exhaustive
def test_a_gain_by_an_earlier_refresh_of_the_same_change_needs_no_acceptance(project):
    baselined(project, 4, TEN_TRIALS, c0="N", c1="N")
    base = project.commit()
    for steps in ("Y", ONE_FAILURE):
        scripts(project, c0=steps)
        project("baseline", "update")
        project.commit()
    assert held_passes(project)["c0"] == (10, 10)
    assert lowered(project, base) == ""


def test_a_mended_case_is_protected_by_the_agent_that_mended_it(project):
    noisy = {f"c{n}": "YN" for n in range(1, 7)}
    baselined(project, 12, TEN_TRIALS, c0=THREE_PASSES, **noisy)
    merge(project)
    # Seven passes after five may well be luck.
    noisy["c1"] = "YNYYNYYNYY"
    scripts(project, c0="YYYYYYYYNN", **noisy)
    project("baseline", "update")
    assert held_passes(project, "protected") == {"c0": (8, 10)}
    assert held_passes(project)["c0"] == (3, 10)
    merge(project)

    scripts(project, c0="N", **noisy)
    gate = judged(project, "fail", "--base", "main")
    broken = gate["cases"][0]
    assert (broken["id"], broken["change"]) == ("c0", "regressed")
    assert broken["before"]["passes"] > broken["before"]["trials"] / 2
    project("baseline", "update")
    assert held_passes(project, "protected") == {"c0": (8, 10)}


def test_a_small_baseline_that_the_change_records_does_not_block_it(project):
    noisy = {f"c{n}": "YYN" for n in range(4)}
    baselined(project, 4, {"baseline_trials": 3, "drop_to_catch": 0.2}, **noisy)
    merge(project)
    scripts(project, **dict.fromkeys(noisy, "YNY"))
    project("baseline", "update")
    judged(project, "pass", "--base", "main")

    # The doubt stands if the agent is no longer the one that was recorded.
    scripts(project, **dict.fromkeys(noisy, "NYY"))
    (finding, *_) = judged(project, "inconclusive", "--base", "main")["findings"]
    assert "by this change's own baseline" in finding["message"]


@pytest.mark.exhaustive
def test_an_added_case_is_protected(slightly_worse):
    project = slightly_worse
    define(project, 7, **TEN_TRIALS)
    project("baseline", "update", "--new-cases")
    assert lowered(project) == ""
    merge(project)
    scripts(project, c0=ONE_FAILURE, c5=THREE_PASSES, c6="N")
    assert judged(project, "fail", "--base", "main")["cases"][0]["id"] == "c6"


def test_added_trials_join_the_held_results_of_the_same_agent(project):
    agent = (
        'import os\nanswer = lambda x, context: str(context.trial != int(os.environ["UNLUCKY"]))'
    )
    cases = [{"id": id, "input": id, "expected": "True"} for id in "ab"]
    project.define(cases, agent, gate={"deterministic": False, **TEN_TRIALS})
    project("baseline", "update", env={"UNLUCKY": "-1"})
    merge(project)
    project("baseline", "update", "--add-trials", 2, env={"UNLUCKY": "10"})
    assert "held" not in stored(project)
    assert lowered(project) == ""

    project("baseline", "update", env={"UNLUCKY": "0"})
    project("baseline", "update", "--add-trials", 5, env={"UNLUCKY": "12"})
    assert held_passes(project) == {"a": (14, 15), "b": (14, 15)}
    assert stored(project)["cases"]["a"]["passes"] == 13
    assert lowered(project) == ""


@pytest.mark.exhaustive
def test_far_more_trials_of_the_same_agent_replace_too_few(project):
    baselined(project, 4, {"baseline_trials": 3}, c0="YYYN")
    merge(project)
    define(project, 4, baseline_trials=12)
    project("baseline", "update")
    assert "held" not in stored(project)
    assert lowered(project) == ""


def spend(project, tokens):
    """Make the scripted agent spend so many tokens, by an edit of its code."""
    define(project, 3, max_tokens_growth=0.2, **TEN_TRIALS)
    project.edit("agent.py", '"TOKENS", 100', f'"TOKENS", {tokens}')


@pytest.mark.exhaustive
def test_a_ceiling_on_growth_does_not_erode(project):
    scripts(project)
    for tokens in (100, 115):
        spend(project, tokens)
        project("baseline", "update")
        merge(project)
    spend(project, 132)
    assert verdicts(judged(project, "fail", "--base", "main"))["max_tokens_growth"] == "fail"


def test_a_saving_is_protected_though_the_held_agent_spends_more(project):
    for tokens, steps in ((100, "Y"), (50, ONE_FAILURE)):
        spend(project, tokens)
        scripts(project, c0=steps)
        project("baseline", "update")
        merge(project)
    assert stored(project)["held"]["figures_apart"] == ["usage.tokens"]
    spend(project, 80)
    assert verdicts(judged(project, "fail", "--base", "main"))["max_tokens_growth"] == "fail"


def test_a_deterministic_gate_holds_its_bar_and_keeps_its_gains(project):
    graded(project, a=90, b=50)
    first = project.read(FILE)
    refresh_graded(project, a=88, b=51)
    judged(project, "pass", "--base", "main")
    merge(project)
    second = project.read(FILE)
    assert "unchanged" in project("baseline", "update").out.splitlines()[0]
    assert "unchanged" in project("baseline", "diff").out.splitlines()[0]
    assert project.read(FILE) == second

    for settings, regressed in (({"a": 86, "b": 51}, "a"), ({"a": 90, "b": 48}, "b")):
        project.write("settings.json", json.dumps(settings))
        assert judged(project, "fail", "--base", "main")["cases"][0]["id"] == regressed
    refresh_graded(project, a=90, b=51)
    assert "held" not in project.read(FILE) + first


@pytest.mark.exhaustive
def test_deterministic_growth_is_held_to_the_lowest_figure(project):
    graded(project, {"max_tokens_growth": 0.2})
    assert "tokens 100, latest 115" in refresh_graded(project, tokens=115).out
    merge(project)
    refresh_graded(project, tokens=132)
    assert "the growth in tokens is +32.0%" in lowered(project)
    refresh_graded(project, tokens=90)
    assert "held" not in stored(project)


def test_outside_git_the_file_passes_its_bar_on(project):
    graded(project, {"trigger": ["pull_request", "schedule"]}, a=90)
    shutil.rmtree(project.root / ".git")
    refresh_graded(project, a=88)
    project.write("settings.json", json.dumps({"a": 86}))
    judged(project, "fail")
    judged(project, "pass", "--trigger", "schedule")

    refresh_graded(project, a=86)
    judged(project, "fail")
    judged(project, "fail", "--trigger", "schedule")

    # Only a pull request asks for the acceptance of a refresh that is plainly worse.
    refresh_graded(project, a=50)
    assert "unchanged" in project("baseline", "update").out.splitlines()[0]
    assert "a pull request needs" in project("gate").out


@pytest.mark.exhaustive
def test_a_refresh_after_an_unmerged_acceptance_is_taken_at_its_word(project):
    graded(project, a=90)
    project.write("settings.json", json.dumps({"a": 50}))
    project("baseline", "update", "--accept", "Shorter answers")
    refresh_graded(project, a=51)
    assert "a pull request needs" in project("gate").out


@pytest.mark.exhaustive
def test_a_prefix_does_not_grow_by_refreshes(project, server):
    def write_prompt(words):
        project.write("system.md", "word " * words)
        project("baseline", "update")

    agent = server.agent() | {"prompts": {"system": "system.md"}}
    project.define(
        [{"input": "tea", "expected": "tea"}], agent=agent, gate={"max_prefix_growth": 0.2}
    )
    for words in (100, 115):
        write_prompt(words)
        merge(project)
    write_prompt(132)
    assert "may grow by at most 20.0%" in lowered(project)


@pytest.mark.exhaustive
def test_a_better_mean_moves_the_bar_and_leaves_a_fallen_case_protected(project):
    baselined(project, 6, TEN_TRIALS, c1="N", c2="N", c3="N")
    merge(project)
    scripts(project, c0="YNYYNYYNYY")
    project("baseline", "update")
    assert (held_passes(project), held_passes(project, "protected")) == ({}, {"c0": (10, 10)})
    assert lowered(project) == ""


@pytest.mark.exhaustive
def test_a_conflict_is_resolved_against_the_commit_being_merged(project):
    graded(project, a=90, b=50)
    refresh_graded(project, a=89, b=50)
    project.commit()
    project.git("checkout", "-q", "main")
    refresh_graded(project, a=90, b=60)
    project.commit()
    project.git("checkout", "-q", "change")
    with pytest.raises(subprocess.CalledProcessError):
        project.git("merge", "-q", "main")
    assert "score 0.833, latest 0.827" in refresh_graded(project, a=89, b=59).out
    project.commit()
    assert lowered(project) == ""


@pytest.mark.exhaustive
@priced.each_kind_of_gate
def test_a_held_cost_is_priced_again(project, server, kind):
    def refresh(calls, price):
        gate = {"max_cost_growth": 0.3, **kind}
        priced.define(project, server, "m " * calls, gate, price={"input": price, "output": price})
        project("baseline", "update")

    refresh(4, price=1)
    merge(project)
    refresh(5, price=10)
    assert lowered(project) == ""
    merge(project)
    project("gate", "--base", "main")
    refresh(6, price=20)
    assert "the growth in cost is +50.0%" in project("gate", "--base", "main", code=3).out


@pytest.mark.exhaustive
def test_a_baseline_of_release_0_1_sets_a_bar(project):
    graded(project, {"max_tokens_growth": 0.2}, a=90)
    rewrite(project, lambda file: file.pop("metering"))
    merge(project)
    report = refresh_graded(project, a=89, tokens=115).out
    assert "score 0.967, latest 0.963; tokens 100, latest 115" in report
    assert lowered(project) == ""


@pytest.mark.exhaustive
def test_a_limit_on_a_metric_does_not_erode(project):
    graded(project, {"tolerance": 0.5, "max_metric_drops": {"required_terms": 0.05}}, a=90)
    refresh_graded(project, a=80)
    assert lowered(project) == ""
    merge(project)
    refresh_graded(project, a=70)
    assert "the change in `required_terms` is -0.067" in lowered(project)
