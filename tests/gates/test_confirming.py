"""What the stored baseline does not pass is decided with the old agent beside the new one."""

import json
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from support import completion

CASES = [{"id": f"c{number}", "input": str(number), "expected": "yes"} for number in range(10)]
# The provider's faults come from variables, and the change's own from its code.
AGENT = """
    import os, random
    from gatewright.api import Unavailable

    DROP = 0
    BROKEN = []
    IS_OLD = True

    def answer(text, context):
        if os.getenv("LOG"):
            with open(os.environ["LOG"], "a") as log:
                log.write(f"{IS_OLD} {text} {context.trial} {context.seed}\\n")
        luck = random.Random(context.seed).random()
        if IS_OLD and os.getenv("OLD_IS_DOWN"):
            raise Unavailable("the old model is retired", permanent=True)
        if IS_OLD and text in os.getenv("OLD_ERRS_ON", text):
            if luck < float(os.getenv("OLD_ERRS", 0)):
                raise KeyError("RETIRED")
        is_wrong = text in BROKEN or text in os.getenv("FLIPPED", "")
        is_wrong = is_wrong or luck < DROP + float(os.getenv("DRIFT", 0))
        usage = {"input_tokens": 9 + int(os.getenv("WORDIER", 0)), "output_tokens": 1}
        return {"output": "no" if is_wrong else "yes", "usage": usage}
"""
DRIFT = {"DRIFT": "0.12"}
FLIPPED = {"FLIPPED": "3"}


def start(project, cases=CASES, **rules):
    """Commit an agent with its baseline, change it harmlessly, and return that commit."""
    project.define(cases, AGENT, gate={"deterministic": False, "baseline_trials": 20, **rules})
    project("baseline", "update", "--budget-tokens", 10**6)
    commit = project.commit()
    project.edit("agent.py", "IS_OLD = True", "IS_OLD = False")
    return commit


def check(project, code, *options, **env):
    return project("gate", "--json", "--seed", 1, *options, code=code, env=env).gate


def said(gate, rule):
    return " ".join(found["message"] for found in gate["findings"] if found["rule"] == rule)


def stored_trials(folder):
    return [json.loads(line) for line in Path(folder, "trials.jsonl").read_text().splitlines()]


def test_drift_alone_passes_with_a_note_and_fails_a_scheduled_run(project, tmp_path):
    commit = start(project, trigger=["pull_request", "schedule"])
    log = tmp_path / "calls.log"
    gate = check(project, 0, "--base", "main", "--concurrency", 1, **DRIFT, LOG=str(log))
    assert "due for a refresh" in said(gate, "drift")
    # The pairs share their luck, so they agree exactly.
    assert gate["evidence"]["change"] == 0 and gate["evidence"]["low"] > -0.1
    control = gate["control"]
    assert (control["fault"], control["commit"]) == ("baseline", commit)

    calls = [line.split(" ", 1) for line in log.read_text().splitlines()]
    assert gate["trials"] == len(calls) == gate["summary"]["trials"] + control["trials"]
    # Each trial of the old agent is next to its partner, which has its case, number and seed.
    paired = calls[-2 * control["trials"] :]
    first_sides = set()
    for (side, trial), (other_side, other_trial) in zip(paired[::2], paired[1::2], strict=True):
        assert trial == other_trial and side != other_side
        first_sides.add(side)
    assert first_sides == {"True", "False"}

    scheduled = check(project, 3, "--trigger", "schedule", **DRIFT)
    assert (scheduled["verdict"], scheduled["control"]) == ("fail", None)
    assert project("artifacts", "judge", "--json", code=3).gate["verdict"] == "fail"


def test_a_case_that_may_regress_is_still_the_fault_of_the_change(project):
    start(project, drop_to_catch=0.4, max_regressed_cases=1)
    project.edit("agent.py", "BROKEN = []", "BROKEN = ['3']")
    assert check(project, 0)["control"]["fault"] == "change"


def test_a_real_drop_under_drift_is_red(project):
    start(project)
    project.edit("agent.py", "DROP = 0", "DROP = 0.2")
    gate = check(project, 3, **DRIFT)
    assert gate["verdict"] == "fail" and gate["control"]["fault"] in ("change", "both")
    assert gate["trials"] == gate["summary"]["trials"] + gate["control"]["trials"]


def test_a_flipped_case_is_no_regression_in_any_report_and_is_judged_again(project, tmp_path):
    commit = start(project, drop_to_catch=0.2)[:12]
    summary = tmp_path / "summary.md"
    gate = check(project, 0, "--summary", summary, **FLIPPED)
    assert "`c3`" in said(gate, "drift") and gate["cases"] == []
    assert (gate["baseline"]["score"], gate["paired_baseline"]["score"]) == (1, 0.9)
    assert commit in summary.read_text() and "0.900 → 0.900" in summary.read_text()
    project("report", "-o", "page.html")
    assert f"the old agent of commit `{commit}`" in project.read("page.html")

    bundle = tmp_path / "run.zip"
    project("artifacts", "export", "-o", bundle)
    again = project("artifacts", "judge", bundle, "--json").gate
    for key in ("verdict", "findings", "trials", "cases", "summary"):
        assert again[key] == gate[key]

    # Nothing of the confirmation is believed without the old agent's trials.
    with zipfile.ZipFile(bundle) as archive:
        names = [name for name in archive.namelist() if not name.startswith("paired/")]
        archive.extractall(tmp_path / "cut", names)
    assert project("artifacts", "judge", tmp_path / "cut", code=None).code in (2, 3)


def test_an_old_agent_that_has_fallen_by_twice_the_drop_passes_nothing(project):
    start(project)
    gate = check(project, 3, DRIFT="0.5")
    assert "twice `drop_to_catch`" in said(gate, "drift")
    # No case is said to be worse, since the two agents agree in every pair.
    assert {case["change"] for case in gate["cases"]} == {"flaky"}


@pytest.mark.parametrize(
    ("env", "compared"), [(DRIFT, "in the pairs alone"), (FLIPPED, "since the baseline")]
)
def test_a_pass_beside_the_old_agent_says_what_its_figures_are_of(project, env, compared):
    start(project, drop_to_catch=0.1 if env is DRIFT else 0.2)
    report = project("gate", "--seed", 1, env=env).out
    assert f") {compared}" in report and "is ruled out" in report
    assert "can see" not in report and "unknown cost" not in report


def test_a_budget_that_ends_within_a_pair_is_not_blamed_on_the_old_agent(project):
    start(project, budget={"tokens": 1010})
    # One trial of the last pair is run, and the seed decides whose.
    for seed in (1, 2):
        shutil.rmtree(project.root / ".gatewright/runs")
        options = ["--json", "--concurrency", 1, "--seed", seed]
        gate = project("gate", *options, code=2, env=FLIPPED).gate
        assert gate["trials"] == 101 and said(gate, "control") == ""


@pytest.mark.parametrize(
    ("edit", "env", "reason"),
    [
        (("DROP = 0", "DROP = 0.12"), {"OLD_ERRS": "0.08"}, "KeyError: 'RETIRED'"),
        (("BROKEN = []", "BROKEN = ['3']"), {"OLD_ERRS": "1", "OLD_ERRS_ON": "3"}, "it errs in"),
        (("DROP = 0", "DROP = 0.2"), {"OLD_IS_DOWN": "1"}, "the old model is retired"),
    ],
)
def test_an_old_agent_that_breaks_down_excuses_nothing(project, edit, env, reason):
    start(project)
    project.edit("agent.py", *edit)
    gate = check(project, 3, **env)
    assert (gate["verdict"], gate["control"]["fault"]) == ("fail", "unknown")
    assert reason in said(gate, "control")
    again = project("artifacts", "judge", "--json", code=3).gate
    assert (again["findings"], again["trials"]) == (gate["findings"], gate["trials"])


@pytest.mark.parametrize(
    ("rules", "env"),
    [
        ({"min_average_score": 0.97}, FLIPPED),
        ({"max_average_tokens": 12}, {"WORDIER": "5"}),
        ({"must_pass_tags": ["vital"]}, FLIPPED),
        ({"control": False}, FLIPPED),
    ],
)
def test_what_the_old_agent_never_waives(project, rules, env):
    start(project, [case | {"tags": ["vital"]} for case in CASES], **rules)
    gate = check(project, 3, **env)
    (rule,) = rules
    assert gate["verdict"] == "fail" and said(gate, rule)


@pytest.mark.exhaustive
def test_growth_that_the_old_agent_shares_passes(project):
    start(project, max_tokens_growth=0.2)
    assert check(project, 0, WORDIER="5")["control"]["fault"] == "baseline"
    project.edit("agent.py", "9 + int", "19 + int")
    gate = check(project, 3, WORDIER="5")
    assert gate["control"]["fault"] == "change" and said(gate, "max_tokens_growth")


@pytest.mark.exhaustive
def test_max_trials_holds_for_both_agents_together(project):
    start(project, max_trials=24)
    gate = check(project, None, **DRIFT)
    trials = stored_trials(gate["run"]) + stored_trials(gate["control"]["run"])
    assert max(Counter(trial["case"] for trial in trials).values()) <= 24


def test_one_budget_covers_both_agents_and_a_resumed_run_repeats_no_pair(project):
    start(project, budget={"tokens": 1000})
    gate = check(project, 2, "--concurrency", 1, **FLIPPED)
    assert (gate["verdict"], gate["control"]["fault"]) == ("unknown", "unknown")
    assert gate["control"]["trials"] > 0 and gate["trials"] == 100
    assert gate["spent"]["tokens"] + gate["control"]["spent"]["tokens"] == 1000

    log = project.root.parent / "calls.log"
    options = ["--resume", "--budget-tokens", 10**6]
    resumed = check(project, 0, *options, **FLIPPED, LOG=str(log))
    assert resumed["trials"] - len(log.read_text().splitlines()) in (99, 100)


@pytest.mark.exhaustive
def test_the_merge_of_shards_confirms(project, tmp_path):
    start(project, drop_to_catch=0.2)
    for shard in ("1/2", "2/2"):
        project("gate", "--shard", shard, "--runs-dir", tmp_path / "shards", env=FLIPPED)
    gate = project("gate", "--merge", tmp_path / "shards", "--json", env=FLIPPED).gate
    assert gate["reused"] > 0 and gate["control"]["fault"] == "baseline"
    seeds = {(each["case"], each["number"], each["seed"]) for each in stored_trials(gate["run"])}
    old_trials = stored_trials(gate["control"]["run"])
    assert all((each["case"], each["number"], each["seed"]) in seeds for each in old_trials)


@pytest.mark.exhaustive
def test_an_outage_for_both_agents_is_never_green(project, server):
    gate = {"deterministic": False, "baseline_trials": 5, "drop_to_catch": 0.3, "min_coverage": 0.1}
    project.define(CASES[:4], agent=server.agent(), gate=gate)
    server.reply = lambda body: completion("yes")
    project("baseline", "update")
    project.commit()
    last_answered = len(server.requests) + 12
    refusal = (401, {"error": {"message": "no"}}, {})
    server.reply = lambda _: completion("no") if len(server.requests) <= last_answered else refusal
    assert project("gate", "--json", code=None).gate["verdict"] in ("unknown", "fail")


@pytest.mark.parametrize("is_absolute", [True, pytest.param(False, marks=pytest.mark.exhaustive)])
def test_a_cache_does_not_pass_one_agents_answers_to_the_other(project, is_absolute):
    code = """
        from pathlib import Path

        def answer(text, context):
            file = Path(".cache", f"{text}-{context.seed}")
            if file.exists():
                return file.read_text()
            file.parent.mkdir(exist_ok=True)
            output = "no" if text in [] else "yes"
            file.write_text(output)
            return output
    """
    if is_absolute:
        code = code.replace(".cache", str(project.root / ".cache"))
    project.write(".gitignore", ".cache/\n")
    project.define(CASES, code, gate={"deterministic": False})
    project("baseline", "update")
    project.commit()
    project.edit("agent.py", "in []", "in ['3']")
    gate = check(project, 3, "--concurrency", 1)
    if is_absolute:
        assert "would take answers from the cache in" in said(gate, "control")
    else:
        # The old agent does not get what the new one has just stored.
        assert gate["control"]["fault"] == "change"


def test_both_agents_are_graded_by_this_checkouts_scorers(project):
    project.write("scorers.py", "def says_yes(trial, case): return trial.output == 'yes'")
    cases = [
        {"id": case["id"], "input": case["input"], "checks": [{"python": "scorers:says_yes"}]}
        for case in CASES
    ]
    start(project, cases, require_clean_benchmark=False, drop_to_catch=0.2)
    project.edit("scorers.py", "== 'yes'", "== 'yes' and case.input != '3'")
    gate = check(project, 0)
    old_trials = stored_trials(gate["control"]["run"])
    assert {trial["status"] for trial in old_trials if trial["case"] == "c3"} == {"failed"}
