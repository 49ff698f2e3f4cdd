"""A check that did not pass continues from the trials of its earlier attempts."""

import shutil
import signal
from pathlib import Path

import pytest

from gates.reruns.attempts import CASES, carried, check, evidence, slow, start
from support import Project, wait_until


def note(gate):
    return " ".join(found["message"] for found in gate["findings"] if found["rule"] == "rerun")


def failures(gate):
    return [found["rule"] for found in gate["findings"] if found["verdict"] == "fail"]


def test_a_lucky_rerun_stays_red_names_its_evidence_and_is_judged_again(project, tmp_path):
    start(project, max_trials=40)
    log = tmp_path / "calls.log"
    first = check(project, 3, "--base", "main", LOG=str(log))
    assert "carried" not in first and first["control"]["trials"] > 0

    project.edit("gatewright.yaml", '"max_trials": 40', '"max_trials": 40, "description": "New"')
    summary = tmp_path / "summary.md"
    second = check(project, 3, "--base", "main", "--summary", summary, LOG=str(log))
    first_id = Path(first["run"]).name
    pairs = first["control"]["trials"]
    assert second["carried"] == {"trials": first["trials"], "pairs": pairs, "runs": [first_id]}
    assert f"evidence of {first['trials']} trials" in note(second) and first_id in note(second)
    assert f"evidence of {first['trials']} trials" in summary.read_text()
    # With the same `--seed`, no trial is run twice.
    calls = log.read_text().splitlines()
    assert len(set(calls)) == len(calls) == evidence(second) and second["trials"] > 0

    bundle = tmp_path / "run.zip"
    project("artifacts", "export", "-o", bundle)
    again = project("artifacts", "judge", bundle, "--json", code=3).gate
    for key in ("verdict", "findings", "trials", "carried", "summary"):
        assert again[key] == second[key]

    lucky = project("gate", "--base", "main", code=3, env={"LUCKY": "1"})
    assert f"evidence of {evidence(second)} trials" in " ".join(lucky.out.split())
    # The same luck passes as a first attempt.
    shutil.rmtree(project.root / ".gatewright")
    check(project, 0, "--base", "main", LUCKY="1")


def test_a_bad_day_of_the_provider_is_no_evidence_either_way(project):
    start(project, drop=0.0, drop_to_catch=0.15)
    bad_day = check(project, WRONG="0123")
    assert bad_day["control"]["fault"] == "baseline"
    recovered = check(project, 0)
    assert carried(recovered) == 0 and Path(bad_day["run"]).name in note(recovered)

    project.edit("agent.py", "DROP = 0.0", "DROP = 0.8")
    red = check(project)
    check(project, WRONG="0123")
    assert carried(check(project)) == red["trials"]


@pytest.mark.parametrize(
    ("wrong", "rules"),
    [
        slow("0123", {"control": False}),
        slow("2", {"control": False}),
        ("new 2", {}),
        slow("0123", {"min_average_score": 0.8}),
    ],
)
def test_one_rerun_outweighs_a_collapse_that_is_over(project, wrong, rules):
    start(project, drop=1e-9, drop_to_catch=0.1, **rules)
    red = check(project, WRONG=wrong)
    recovered = check(project, 0)
    assert carried(recovered) == red["trials"]
    again = project("artifacts", "judge", recovered["run"], "--json").gate
    assert (again["findings"], again["trials"]) == (recovered["findings"], recovered["trials"])


def test_a_rerun_is_forecast_and_its_command_repeats_it_in_a_fresh_clone(project, tmp_path):
    start(project, control=False)
    logs = [tmp_path / name for name in ("here.log", "clone.log")]
    first = project("gate", "--json", code=3, env={"LOG": str(logs[0])}).gate
    (forecast,) = project("gate", "--dry-run", "--json").json["plans"]
    assert f"continue the evidence of {first['trials']} trials" in " ".join(forecast["notes"])
    second = project("gate", "--json", code=3, env={"LOG": str(logs[0])}).gate

    clone = Project(tmp_path / "clone")
    clone.git("clone", "-q", project.root, ".")
    clone(*second["command"].split()[1:], code=3, env={"LOG": str(logs[1])})
    here, there = (log.read_text().splitlines() for log in logs)
    assert len(set(here)) == evidence(second) and set(there) == set(here[: first["trials"]])


def test_an_undecided_check_goes_on_to_a_pass_and_the_next_starts_anew(project):
    start(project, drop=0.0, max_trials=2, control=False)
    attempts = [check(project)]
    assert attempts[0]["verdict"] == "inconclusive"
    while attempts[-1]["verdict"] == "inconclusive":
        attempts.append(check(project, None))
        assert carried(attempts[-1]) == evidence(attempts[-2])
        assert 0 < attempts[-1]["trials"] <= 2 * len(CASES)
    assert attempts[-1]["verdict"] == "pass"
    assert carried(check(project)) == 0


def test_unknown_trials_add_nothing_and_reset_nothing(project):
    start(project, control=False, min_coverage=0.5)
    first = check(project)
    for fault in ({"DOWN": "0123"}, {"NO_KEY": "1"}):
        lost = check(project, 2, **fault)
        assert carried(lost) == first["trials"]
    partial = check(project, None, DOWN="3")
    measured = partial["summary"]["trials"] - partial["summary"]["unknown"]
    assert partial["summary"]["unknown"] > 0 and measured > first["trials"]
    last = check(project)
    assert (carried(last), last["summary"]["unknown"]) == (measured, 0)


def test_a_killed_attempt_keeps_its_trials_and_its_pairs(project):
    start(project, drop=0.4, agent={"concurrency": 1}, drop_to_catch=0.1)
    process = project.start("gate", "--seed", 1, env={"OLD_HANGS": "1"})

    def stored_pairs():
        files = project.root.glob(".gatewright/runs/*/paired/*/trials.jsonl")
        return sum(file.read_bytes().count(b"\n") for file in files)

    try:
        wait_until(lambda: stored_pairs() >= 4 or process.poll() is not None)
    finally:
        process.kill()
        process.communicate()
    assert process.returncode == -signal.SIGKILL
    (folder,) = [file.parent for file in project.root.glob(".gatewright/runs/*/attempt.json")]
    new_trials = (folder / "trials.jsonl").read_bytes().count(b"\n")
    evidence = check(project)["carried"]
    assert evidence["trials"] == new_trials + evidence["pairs"] and evidence["pairs"] > 0


def test_one_slip_stays_red(project):
    start(project, drop=0.001, must_pass_tags=["safety"], control=False)
    check(project, SLIP_AT="c0/0")
    assert {"must_pass_tags", "prohibition"} <= set(failures(check(project)))


@pytest.mark.exhaustive
def test_a_sighting_in_a_pair_stays_red_without_the_old_agent(project):
    start(project)
    first = check(project, SLIP_AT="c2/4")
    (old_trials,) = Path(first["run"]).glob("paired/*/trials.jsonl")
    assert '"case":"c2","number":4,' in old_trials.read_text()
    second = check(project, OLD_IS_DOWN="1")
    assert "prohibition" in failures(first) and "prohibition" in failures(second)


@pytest.mark.exhaustive
def test_a_budget_throws_no_trial_away(project):
    start(project, agent={"concurrency": 1})
    usage = '{"input_tokens": 9, "output_tokens": 1}'
    metered = (
        f'\nplain = answer\nanswer = lambda a, b: {{"output": plain(a, b), "usage": {usage}}}\n'
    )
    project.write("agent.py", project.read("agent.py") + metered)
    cut = check(project, None, "--budget-tokens", 30)
    assert (cut["verdict"], cut["trials"]) == ("unknown", 3)
    assert carried(check(project)) == 3


def test_damaged_evidence_is_named_and_not_used(project):
    start(project, control=False)
    first = check(project)
    second = check(project)
    trials = Path(second["run"], "trials.jsonl")
    trials.write_text(trials.read_text().replace('"failed"', '"passed"'))
    third = check(project)
    assert carried(third) == first["trials"]
    assert f"`{trials.parent.name}` is damaged" in note(third)

    for run in (first, third):
        Path(run["run"], "attempt.json").write_text("{")
    fourth = check(project, 3, "--earlier-runs", "nowhere")
    assert carried(fourth) == 0 and "damaged" in note(fourth) and "missing" in note(fourth)


@pytest.mark.exhaustive
def test_resume_finishes_the_latest_attempt(project, tmp_path):
    start(project, control=False)
    first = check(project)
    log = tmp_path / "calls.log"
    second = check(project, LOG=str(log))
    resumed = check(project, 3, "--resume", LOG=str(log))
    assert (carried(resumed), resumed["reused"]) == (first["trials"], second["trials"])
    assert len(log.read_text().splitlines()) == second["trials"]
    assert carried(check(project)) == evidence(second)


@pytest.mark.exhaustive
def test_a_shards_trials_count_once(project, tmp_path):
    start(project, control=False)

    def run_shards(folder, seed):
        for shard in ("1/2", "2/2"):
            project("gate", "--shard", shard, "--seed", seed, "--runs-dir", tmp_path / folder)

    def merge(folder):
        return project("gate", "--json", "--merge", tmp_path / folder, code=3).gate

    run_shards("first", 1)
    first = merge("first")
    # Only the failed job is run again, and then all jobs are.
    second = merge("first")
    assert second["summary"]["trials"] == first["trials"] + second["trials"]
    run_shards("second", 2)
    third = merge("second")
    assert third["summary"]["trials"] == evidence(second) + len(CASES) + third["trials"]


def test_ci_keeps_only_the_attempts_that_a_rerun_would_continue(project, tmp_path):
    start(project, control=False)
    store = tmp_path / "earlier"

    def attempt(name, code):
        gate = check(project, code, "--runs-dir", tmp_path / name, "--earlier-runs", store)
        project("ci", "keep", tmp_path / name, store)
        return gate

    first = attempt("first", 3)
    second = attempt("second", 3)
    assert carried(second) == first["trials"]
    project.edit("agent.py", "DROP = 0.8", "DROP = 0.0")
    attempt("mended", 0)
    (kept,) = store.glob("*/run.json")
    assert kept.parent.name == Path(second["run"]).name and not list(store.rglob("agent.py"))
