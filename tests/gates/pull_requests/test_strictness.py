"""Which edits of a gate's rules lower the bar."""

import pytest

from gatewright.gates.pull_requests.strictness import loosened_rules
from gatewright.spec.gate import GateManifest, Stricter


@pytest.mark.parametrize(
    ("key", "old", "new", "is_lower"),
    [
        ("trigger", "pull_request", "schedule", True),
        ("trigger", "schedule", "manual", True),
        ("trigger", ["pull_request", "schedule"], "pull_request", True),
        ("trigger", ["pull_request", "manual"], "pull_request", False),
        ("trigger", "manual", ["schedule"], False),
        ("mode", "live", "replay", True),
        ("mode", "replay", "stub", True),
        ("mode", "stub", "live", False),
        ("fallback", None, "replay", True),
        ("fallback", "replay", None, False),
        ("watch", [], ["src"], True),
        ("watch", ["src", "docs"], ["src"], True),
        ("watch", ["src/**"], ["src/*.py"], True),
        ("watch", ["src/**/a.py"], ["src/*/a.py"], True),
        ("watch", ["src"], ["src/a"], True),
        ("watch", ["src"], [], False),
        ("watch", ["src"], ["src/**"], False),
        ("watch", ["src/*.py", "src/a/b.md"], ["src"], False),
        ("watch", ["a.py"], ["*.py"], False),
        ("watch", ["src/*.sql"], ["src/**/*.sql"], False),
        ("target", "a", "b", True),
        ("max_regressed_cases", 0, 1, True),
        ("shards", 3, 1, False),
        ("control", True, False, False),
        ("deterministic", False, True, True),
        ("tolerance", 0.02, 0.1, True),
        ("tolerance", 0.1, 0.02, False),
        ("false_alarm_rate", 0.03, 0.01, True),
        ("max_trials", 50, 10, True),
        ("max_trials", 10, 50, False),
        ("max_trials", None, 49, True),
        ("max_trials", None, 50, False),
        ("max_trials", 200, None, False),
        ("baseline_trials", None, 9, True),
        ("baseline_trials", None, 10, False),
        ("baseline_trials", 30, None, False),
        ("on_inconclusive", "fail", "warn", True),
        ("on_inconclusive", "warn", "fail", False),
        ("require_approval", True, False, True),
        ("require_approval", False, True, False),
        ("must_pass_tags", ["a"], ["b"], True),
        ("must_pass_tags", ["a"], ["b", "a"], False),
        ("min_average_score", 0.5, None, True),
        ("min_average_score", None, 0.5, False),
        ("max_tokens_growth", 0.1, 0.2, True),
        ("min_metrics", {"a": 0.5}, {"b": 0.9}, True),
        ("min_metrics", {"a": 0.5}, {"a": 0.5, "b": 0.1}, False),
        ("max_metric_drops", {"a": 0.1}, {"a": 0.2}, True),
        ("attachment", "a", "b", True),
        ("attachment", None, "a", False),
    ],
)
def test_rules(key, old, new, is_lower):
    required = {"kind": "Gate", "id": "g", "target": "t", "eval": "e"}
    base_rules = GateManifest(**required | {key: old})
    own_rules = GateManifest(**required | {key: new})
    ways = list(loosened_rules(base_rules, own_rules))
    assert len(ways) == int(is_lower)
    assert all(f"`{key}`" in way for way in ways)


@pytest.mark.parametrize("key", GateManifest.model_fields)
def test_every_key_declares_which_way_is_stricter(key):
    assert isinstance(GateManifest.stricter_way(key), Stricter)


def test_a_key_that_declares_nothing_is_refused():
    class LaterGate(GateManifest):
        max_undeclared: int = 0

    with pytest.raises(LookupError, match="max_undeclared"):
        LaterGate.stricter_way("max_undeclared")


def test_any_cap_on_trials_loosens_a_gate_that_only_warns_of_doubt():
    rules = GateManifest(kind="Gate", id="g", target="t", eval="e", on_inconclusive="warn")
    capped = rules.model_copy(update={"max_trials": 100})
    assert list(loosened_rules(rules, capped)) == [
        "it loosens `max_trials` from as many as it needs to 100"
    ]
