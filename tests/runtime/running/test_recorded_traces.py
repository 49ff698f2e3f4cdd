"""Recorded traces as a run, and under a gate."""

import json
import shutil

import pytest
from scipy.stats import mannwhitneyu

from answering import judged
from support import public_data

CASES = [
    {"id": id, "input": f"Pay {id}", "expected_calls": [{"name": "pay", "arguments": {"to": id}}]}
    for id in "abc"
]
# As docs/trajectories.md gives it.
TAU = {
    "ignore_tools": [
        "get_*",
        "search_*",
        "list_*",
        "calculate",
        "think",
        "transfer_to_human_agents",
    ],
    "ignore_rejected": "^Error",
    "weights": {"length_efficiency": 0, "completion": 0},
}


def trace(payee, opening=None, **fields):
    call = {"id": "c", "function": {"name": "pay", "arguments": json.dumps({"to": payee})}}
    messages = [
        {"role": "user", "content": opening or f"Pay {payee}"},
        {"role": "assistant", "tool_calls": [call]},
    ]
    return (
        json.dumps({**fields, "messages": [*messages, {"role": "assistant", "content": "Paid."}]})
        + "\r\n"
    )


def test_traces_find_their_cases_and_can_be_compared(project):
    project.define(CASES, "answer = str")
    project.write(
        "../old.jsonl",
        f"\ufeff{trace('a')}{trace('a')}\r\n{trace('b', 'Hi', case='b')}{trace('c')}".encode(),
    )
    old = project("score", "../old.jsonl", "--eval", "suite", "--json")
    assert [(c["passes"], c["trials"]) for c in old.json["cases"]] == [(2, 2), (1, 1), (1, 1)]
    assert old.json["source"] == "replayed"

    project.write("new.jsonl", trace("a") + trace("x", job="b"))
    assert "new.jsonl:2:1" in project("score", "new.jsonl", "--eval", "suite", code=1).err
    new = project("score", "new.jsonl", "--eval", "suite", "--case-field", "job", "--json", code=2)
    assert 'to: expected "b", got "x"' in new.cases["b"]["reason"]
    assert new.cases["c"]["unknown"] == 1
    assert "worse     b" in project("compare", old.json["id"], "latest", code=2).out


@pytest.mark.parametrize("deterministic", [True, False])
def test_traces_can_be_gated(project, deterministic):
    project.write("traces/today.jsonl", "".join(map(trace, "abc")) * 10)
    project.define(
        CASES,
        agent={"adapter": "traces", "traces": "traces/*.jsonl"},
        gate={"deterministic": deterministic},
    )
    project("baseline", "update")
    assert project("gate", "--json").gate["trials"] <= 30
    project.write("traces/today.jsonl", (trace("a") + trace("b") + trace("x", "Pay c")) * 10)
    found = judged(project, 3)
    assert found["cases"][0]["id"] == "c" and found["surfaces"]["edited"] == ["traces"]


@pytest.mark.parametrize("deterministic", [True, False])
def test_a_gate_reads_every_trace(project, deterministic):
    project.write("traces/1.jsonl", "".join(map(trace, "abc")) * 10)
    project.define(
        CASES,
        agent={"adapter": "traces", "traces": "traces/*.jsonl"},
        gate={"deterministic": deterministic},
    )
    project("baseline", "update")
    project.write("traces/2.jsonl", trace("x", "Pay c") * 60)
    found = judged(project, 3)
    assert (found["trials"], found["cases"][0]["id"]) == (90, "c")
    project("artifacts", "judge", code=3)


def test_the_score_tells_rewarded_runs_of_tau_bench_from_the_others(project):
    shutil.copy(
        public_data("trajectories/tau-bench-gpt-4o-airline.jsonl"), project.root / "tau.jsonl"
    )
    fields = {"input": "info.task.instruction", "expected_calls": "info.task.actions"}
    project.define("tau.jsonl", "answer = str", eval={"fields": fields, "trajectory": TAU})
    cases = project("score", "tau.jsonl", "--eval", "suite", "--json").json["cases"]
    rewards = [json.loads(line)["reward"] for line in project.lines("tau.jsonl")]
    good, bad = (
        [c["score"] for c, r in zip(cases, rewards, strict=True) if r == reward]
        for reward in (1, 0)
    )
    auc = mannwhitneyu(good, bad).statistic / (len(good) * len(bad))
    print(f"AUC {auc:.3f}")
    assert len(good) + len(bad) == 200 and auc >= 0.95


def test_a_run_that_score_made_is_scored_again(project):
    messages = [{"role": "user", "content": "Drink?"}, {"role": "assistant", "content": "Tea"}]
    project.write("traces.jsonl", json.dumps({"case": "a", "messages": messages}).encode())
    project.define([{"id": "a", "input": "Drink?", "expected": "Coffee"}], "answer = str")
    assert (
        project("score", "traces.jsonl", "--eval", "suite", "--json").json["cases"][0]["passes"]
        == 0
    )
    project.edit("cases.jsonl", "Coffee", "Tea")
    assert project("rescore", "--json").json["cases"][0]["passes"] == 1

    project("score", "traces.jsonl")
    assert "--eval ID" in project("rescore", code=1).err
