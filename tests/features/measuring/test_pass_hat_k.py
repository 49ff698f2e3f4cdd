"""The pass^k that `gatewright run` reports, against published figures."""

import csv
from collections import defaultdict

from scripted import define, scripts
from support import public_data


def pass_hat_k(project, outcomes):
    define(project, len(outcomes))
    scripts(project, **{f"c{n}": script for n, script in enumerate(outcomes)})
    found = project.run("--trials", 4).json["summary"]["pass_hat_k"]
    return [round(found[f"{k}"], 3) for k in (1, 2, 3, 4)]


def test_pass_hat_k_of_the_tau_bench_profile(project):
    tasks = zip(range(5), (14, 12, 10, 4, 10), strict=True)
    outcomes = ["Y" * passes + "N" * (4 - passes) for passes, count in tasks for _ in range(count)]
    assert pass_hat_k(project, outcomes) == [0.420, 0.273, 0.220, 0.200]
    shown = project("run", "bot", "suite", "--trials", 4).out
    assert "pass^k    1: 0.420, 2: 0.273, 3: 0.220, 4: 0.200" in shown


def test_pass_hat_k_of_the_published_tau_bench_outcomes(project):
    outcomes = defaultdict(str)
    with public_data("outcomes/tau-airline-gpt-4o.csv").open() as file:
        for row in csv.DictReader(file):
            outcomes[row["task_id"]] += "Y" if float(row["reward"]) else "N"
    assert pass_hat_k(project, list(outcomes.values())) == [0.420, 0.273, 0.220, 0.200]
