"""`gatewright compare`."""

import pytest

from answering import changes
from scripted import baselined, define, scripts


def test_compare_pairs_cases_and_gives_the_exact_chance(project):
    baselined(project, 50, {"deterministic": True})
    scripts(project, **{f"c{n}": "N" for n in range(6)})
    run = project.run(env={"TOKENS": "0"}).json["id"]
    result = project("compare", "check", run, "--json").json
    score, _, tokens, *_ = result["differences"]
    assert (score["change"], score["p_value"]) == (-0.12, pytest.approx(1 / 64))
    assert score["low"] < -0.12 < score["high"] < 0
    assert changes(result) == {f"c{n}": "worse" for n in range(6)}
    assert (tokens["before"], tokens["after"], tokens["change"]) == (100, None, None)

    # The sign follows the order given, whatever the sides are called.
    back = project("compare", "latest", "baselines/check.json", "--json").json
    assert back["differences"][0]["change"] == 0.12
    assert "score 1.000 0.880 -0.120" in " ".join(project("compare", "check", run).out.split())


def test_compare_with_the_best_run_of_the_same_cases(project):
    define(project, 4)
    scripts(project)
    assert "no finished run" in project("compare", "--best", code=1).err
    smoke = project.run("--limit", 1).json["id"]
    ids = []
    for failing in ({"c0": "N"}, {"c0": "N", "c1": "N"}, {"c0": "N", "c1": "N", "c2": "N"}):
        scripts(project, **failing)
        ids.append(project.run("--trials", 3, env={"TOKENS": f"{len(ids) + 1}00"}).json["id"])
    result = project("compare", "--best", "--json").json
    assert (result["before"]["name"], result["after"]["name"]) == (f"run {ids[0]}", f"run {ids[2]}")
    tokens = result["differences"][2]
    assert tokens["low"] < tokens["change"] == 200 < tokens["high"]

    assert project("compare", smoke, "latest", "--json").json["paired_cases"] == 1
    project("compare", "check", "latest", code=2)
    project("compare", "nothing", "latest", code=1)
    project("compare", "latest", code=1)
    scripts(project, c0="?")
    project.run(code=2)
    project("compare", ids[0], "latest", code=2)
