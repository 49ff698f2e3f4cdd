"""What a very large eval keeps in the spill file reads as if it were in memory."""

import pickle
from dataclasses import replace

from gatewright.compiler.plan import Case
from gatewright.compiler.plan.compact_cases import make_compact
from gatewright.compiler.resolving.resolve import load_plan
from gatewright.runtime.records import case_results, keeping
from gatewright.runtime.records.case_results import CaseResult, Spread
from gatewright.runtime.records.charges import Tokens
from gatewright.runtime.records.keeping import Keeper, RecordsByCase
from gatewright.runtime.records.long_json import codec_of
from gatewright.runtime.records.trial_figures import TrialFigures


def test_compact_cases_have_the_fields_of_whole_ones(project):
    rows = [
        {"input": "é" * 5000, "expected": "a"},
        {"input": {"n": [1, 2.5, None]}, "expected": "b"},
        {"input": "c", "expected": ["c", "d"]},
        {"input": "d", "expected": "d", "checks": {"regex": "d"}},
        {"input": "e", "expected": "e", "weights": {"expected": 2}},
        {"input": "f", "checks": {"regex": "f"}},
    ]
    project.define(rows, "answer = lambda text: text")
    whole = load_plan(project.root).evals["suite"].cases
    compact = list(whole)
    make_compact(compact)

    for case, own in zip(whole, compact, strict=True):
        assert own[Case._fields.index("input")] != case.input
        assert [getattr(own, name) for name in Case._fields] == list(case)
        assert own == case
        assert tuple(own._replace(id="x")) == tuple(case._replace(id="x"))
        make, fields = own.__reduce__()
        assert make(*fields) == case


def test_trials_that_all_differ_come_back_in_order(monkeypatch):
    monkeypatch.setattr(keeping, "MOST_DIFFERENT", 2)
    trials = [TrialFigures(n, "passed", 1.0, (1.0,), (n, None, n / 7, 0)) for n in range(4)]
    trials.append(trials[0]._replace(sightings={"forbidden_tools": ["rm"]}))
    keeper = Keeper[TrialFigures]()
    records = RecordsByCase(keeper)
    records.add("a", trials)
    records.add("a", trials[::-1])

    assert dict(records) == {"a": (*trials, *trials[::-1])}
    assert [isinstance(keeper.keep(trial), int) for trial in trials] == [False] * 2 + [True] * 3


def test_a_result_is_the_same_with_its_usage_spilled(monkeypatch):
    def result():
        return CaseResult(
            fingerprint="f",
            trials=2,
            passes=2,
            scores=[(1.0, 2)],
            metrics={"expected": 1.0},
            usage={"tokens": Spread(12, 1.5)},
            models={"m": Tokens(calls=2, input=24)},
        )

    monkeypatch.setattr(case_results, "MOST_DIFFERENT", 10**9)
    whole = result()
    monkeypatch.setattr(case_results, "MOST_DIFFERENT", 0)
    spilled = result()

    assert spilled.usage is not whole.usage
    assert spilled == whole == replace(spilled) == pickle.loads(pickle.dumps(spilled))
    assert codec_of(CaseResult).dump_json(spilled) == codec_of(CaseResult).dump_json(whole)
