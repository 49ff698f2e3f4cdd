"""Whether a change's baseline passes the base commit's bar on to the next change."""

from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.rules.holding import held_after
from gatewright.spec.gate import GateManifest


def keeps_bar(rules: GateManifest, old: Baseline, new: Baseline) -> bool:
    """Return whether `new` holds all that a refresh of `old` must. Its file is not trusted."""
    expected = held_after(rules, old, new)
    if new.held == expected:
        return True
    # Imported late, since numpy and scipy take longer than many a deterministic gate.
    from gatewright.gates.pull_requests.other_held_results import holds_as_much

    return holds_as_much(rules, old, new.with_held(expected), new)
