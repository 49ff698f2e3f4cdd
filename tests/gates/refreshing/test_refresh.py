"""What `baseline update` measures and stores for a statistical gate."""

import pytest

from answering import changes
from scripted import baselined, define, held, scripts


def test_timings_are_stored_only_for_a_rule_that_uses_them(project):
    baselined(project, 2)
    define(project, 2, max_latency_growth=1000)
    assert "refresh it" in project("gate", code=2).out
    project("baseline", "update")
    assert held(project)["c0"]["usage"]["latency"]["mean"] > 0


def test_a_refresh_keeps_what_it_measured_even_if_that_is_worse(project):
    baselined(project, 2, {"baseline_trials": 10})
    scripts(project, c0="YN")
    project("baseline", "update")
    assert held(project)["c0"]["passes"] == 5


def test_a_baseline_can_grow_while_its_target_is_unchanged(project):
    baselined(project, 3, {"baseline_trials": 10}, c0="YYN")
    first = held(project)
    define(project, 4, baseline_trials=10)
    (diff,) = project("baseline", "update", "--new-cases", "--json").json["baselines"]
    assert (diff["trials"], changes(diff)) == (10, {"c3": "added"})
    assert {id: held(project)[id] for id in first} == first

    project("baseline", "update", "--add-trials", 5)
    grown = held(project)
    define(project, 4, baseline_trials=15)
    project("baseline", "update")
    for id, case in held(project).items():
        tokens = grown[id]["usage"].pop("tokens")
        assert case["usage"].pop("tokens") == pytest.approx(tokens, rel=1e-5)
        assert case == grown[id]

    project.edit("agent.py", "boom", "bang")
    for flags in (["--new-cases"], ["--add-trials", 1]):
        assert "`code:agent.py` edited" in project("baseline", "update", *flags, code=1).err
