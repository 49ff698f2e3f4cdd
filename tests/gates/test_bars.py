"""Which edits of a gate's rules lower the bar."""

import pytest

from gatewright.gates.pull_requests.lowering import loosened
from gatewright.spec.gate import GateManifest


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
    ],
)
def test_rules(key, old, new, is_lower):
    least = {"kind": "Gate", "id": "g", "target": "t", "eval": "e"}
    held, own = (GateManifest(**least | {key: value}) for value in (old, new))
    assert [f"`{key}`" in way for way in loosened(held, own)] == [True] * is_lower
