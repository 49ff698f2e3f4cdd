"""Listing, showing and pruning stored runs."""

import json
import os
import time

import pytest

CASES = [{"id": "sum", "input": "2 + 2", "expected": "4"}]
AGENT = """
def answer(question):
    print("thinking")
    return {"output": "5", "tool_calls": [{"name": "add", "arguments": {"a": 2}}]}
"""
TWO_DAYS = 2 * 24 * 60 * 60


@pytest.fixture
def runs(project):
    """Store three runs, and return their folders, the oldest first."""
    project.define(CASES, AGENT)
    for _ in range(3):
        project.run()
    listed = project("artifacts", "list", "--json").json["runs"]
    return [project.root / run["folder"] for run in reversed(listed)]


def edit_run(folder, **changes):
    """Change some keys of a stored run."""
    file = folder / "run.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def would_prune(project, keep):
    """Return the ids of the runs that pruning would delete."""
    return project("artifacts", "prune", "--keep", keep, "--dry-run", "--json").json["pruned"]


def test_an_empty_listing_says_so(project):
    assert project("artifacts", "list").out == "No run is stored.\n"
    assert project("artifacts", "list", "--json").json == {"runs": []}


def test_a_trial_is_shown_with_its_output_checks_and_steps(project, runs):
    shown = " ".join(project("artifacts", "show", runs[0].name, "--case", "sum").out.split())
    assert shown.startswith("input 2 + 2 sum, trial 0: failed output 5 failed ")
    assert 'step 1 add {"a": 2}' in shown
    assert "did you mean `sum`" in project("artifacts", "show", "--case", "summ", code=1).text


def test_an_unfinished_run_is_spared_while_it_may_be_going(project, runs):
    oldest, middle, latest = runs
    edit_run(oldest, finished=False)
    assert "unfinished" in project("artifacts", "list").out
    assert would_prune(project, keep=0) == [latest.name, middle.name]

    long_ago = time.time() - TWO_DAYS
    os.utime(oldest / "trials.jsonl", (long_ago, long_ago))
    assert would_prune(project, keep=0) == [latest.name, middle.name, oldest.name]


def test_only_an_unfinished_run_keeps_those_that_it_draws_on(project, runs):
    oldest, middle, latest = runs
    edit_run(latest, draws_on=[oldest.name])
    assert would_prune(project, keep=1) == [middle.name, oldest.name]
    edit_run(latest, finished=False)
    assert would_prune(project, keep=1) == [middle.name]


def test_pruning_a_linked_run_leaves_what_it_points_to(project, runs, tmp_path):
    link = runs[0]
    elsewhere = link.rename(tmp_path / "kept")
    link.symlink_to(elsewhere)
    assert "Deleted 3 runs" in project("artifacts", "prune", "--keep", 0).out
    assert not link.is_symlink()
    assert (elsewhere / "run.json").is_file()


def test_pruning_keeps_the_latest_and_the_run_behind_a_baseline(shop):
    shop("baseline", "update")
    shop.edit("shop.py", "30 days", "14 days")
    for _ in range(3):
        shop("gate", code=3)
    runs = shop("artifacts", "list", "--json").json["runs"]
    assert [run["verdict"] for run in runs] == ["fail", "fail", "fail", None]
    assert len(shop("artifacts", "prune", "--keep", 1, "--dry-run", "--json").json["pruned"]) == 2
    assert shop("artifacts", "prune", "--keep", 0, "--days", 1, "--json").json["pruned"] == []
    shop("artifacts", "prune", "--keep", 1)
    assert shop("artifacts", "list", "--json").json["runs"] == [runs[0], runs[3]]
    shop.edit("cases.jsonl", "How long", "For how long")
    assert "refund-window" in shop("artifacts", "show", runs[3]["id"]).out
