"""Limits on growth and on metrics do not erode by refreshes, and a saving is kept."""

import pytest

from gates.refreshing.history import (
    ONE_FAILURE,
    TEN_TRIALS,
    graded,
    lowered,
    merge,
    refresh_graded,
    stored,
)
from scripted import define, judged, scripts, verdicts

from .. import priced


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


@pytest.mark.exhaustive
def test_deterministic_growth_is_held_to_the_lowest_figure(project):
    graded(project, {"max_tokens_growth": 0.2})
    assert "tokens 100, latest 115" in refresh_graded(project, tokens=115).out
    merge(project)
    refresh_graded(project, tokens=132)
    assert "the growth in tokens is +32.0%" in lowered(project)
    refresh_graded(project, tokens=90)
    assert "held" not in stored(project)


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
def test_a_limit_on_a_metric_does_not_erode(project):
    graded(project, {"tolerance": 0.5, "max_metric_drops": {"required_terms": 0.05}}, a=90)
    refresh_graded(project, a=80)
    assert lowered(project) == ""
    merge(project)
    refresh_graded(project, a=70)
    assert "the change in `required_terms` is -0.067" in lowered(project)
