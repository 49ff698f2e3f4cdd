"""What each scorer declares about itself, and the marks that reports draw from its scores."""

import pytest

from gatewright.compiler.plan import Check
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.trial import Answer, NewlySeen, Score, Trial
from gatewright.runtime.scoring.marked_steps import marked_steps
from gatewright.runtime.scoring.newly_seen import grade_as_release_0_1
from gatewright.runtime.scoring.scorers.base import Scorer, build_scorer, find_scorer
from gatewright.runtime.scoring.visibility import Observable
from gatewright.spec.registry import SCORERS

ANSWER = Answer("done")


def scorer_for(name, config):
    return build_scorer(Check(name, name, config))


def trial_with(*steps, **fields):
    return Trial("case", 0, 0, "live", "unknown", answer=ANSWER, trajectory=list(steps), **fields)


def policy(**routes):
    return {"dialogue": {"route_policy": routes}}


@pytest.mark.parametrize("name", SCORERS)
def test_each_registered_scorer_is_a_scorer_with_a_version(name):
    scorer_class = find_scorer(name)
    assert issubclass(scorer_class, Scorer)
    assert scorer_class.version >= 1


@pytest.mark.parametrize(
    ("name", "config", "needed"),
    [
        ("required_tools", ["a"], []),
        ("forbidden_tools", ["a"], [Observable.TOOL_CALLS]),
        ("process", {"required_steps": ["a"]}, []),
        ("process", {"max_steps": 0}, [Observable.STEPS]),
        ("process", {"forbidden_steps": ["model:m"]}, [Observable.MODEL_CALLS]),
        ("process", {"forbidden_steps": ["skill:s"]}, [Observable.SURFACES]),
        ("trajectory", {"expected_calls": ["a"], "match": "subset"}, []),
        ("trajectory", {"expected_calls": []}, [Observable.TOOL_CALLS]),
        ("dialogue", policy(routes=[{"required_tools": ["a"]}]), []),
        ("dialogue", policy(invalid_routes=[{"required_tools": ["a"]}]), [Observable.TOOL_CALLS]),
        ("dialogue", policy(routes=[{"when": "'m' in mcps_used"}]), [Observable.SURFACES]),
        ("rubric", [{"text": "Does not search"}], []),
        ("rubric", [{"text": "Does not use `search`"}], [Observable.TOOL_CALLS]),
        ("rubric", [{"text": "Never calls open_ticket"}], [Observable.TOOL_CALLS]),
    ],
)
def test_only_a_check_that_bans_something_must_see_it(name, config, needed):
    declared_tools = ["search", "open_ticket"]
    assert list(scorer_for(name, config).must_see(None, declared_tools)) == needed


@pytest.mark.parametrize(
    ("name", "config", "passed_in_0_1"),
    [
        ("process", {"max_steps": 1}, True),
        ("process", {"max_steps": 0}, False),
        ("process", {"forbidden_tools": ["b"]}, False),
        ("trajectory", {"expected_calls": ["a"]}, True),
        ("trajectory", {"expected_calls": ["a"], "tool_registry": ["a"]}, False),
        ("forbidden_tools", ["b"], False),
    ],
)
def test_a_newly_seen_step_is_excused_from_counts_but_not_from_bans(name, config, passed_in_0_1):
    steps = [Event("tool", "a"), Event("tool", "b", observed=True)]
    trial = trial_with(*steps, newly_seen=NewlySeen(steps=1))
    scorer = scorer_for(name, config)
    grade = scorer.grade(ANSWER, trial)
    assert not grade.passed
    earlier = grade_as_release_0_1(scorer, ANSWER, trial, grade)
    assert (earlier is not None and earlier.passed) == passed_in_0_1


@pytest.mark.parametrize(
    ("name", "config", "marked"),
    [
        ("forbidden_tools", ["b"], [2]),
        ("process", {"forbidden_tools": ["a"]}, [1]),
        ("process", {"required_skills": ["a"]}, []),
        ("required_tools", ["c"], []),
        ("trajectory", {"expected_calls": ["a"]}, [2]),
    ],
)
def test_a_failed_check_marks_the_calls_that_broke_it(name, config, marked):
    trial = trial_with(Event("model", "m"), Event("tool", "a"), Event("tool", "b"))
    grade = scorer_for(name, config).grade(ANSWER, trial)
    assert not grade.passed
    score = Score(name, grade.value, False, grade.reason, 1, "heuristic", name, 1)
    score.details = grade.details
    trial.scores = (score,)
    assert list(marked_steps(trial)) == marked
