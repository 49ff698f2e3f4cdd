"""Statistical gates on replayed trials, to which none can be added.

A replay holds no new luck. So one that loses nothing passes, however few its trials are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.comparing.comparison import CasePair, Comparison
from gatewright.gates.verdict import Finding, finding
from gatewright.runtime.dependencies.loaded import changed_between
from gatewright.runtime.records.arithmetic import EPSILON, mean
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import Run
from gatewright.spec.gate import GateManifest

NO_LOSS = finding("drop_to_catch", "pass", "no replayed case scores less than in the baseline")


def is_lossless_replay(baseline: Results | None, results: Results) -> bool:
    """Return whether the results are a replay in which no case does worse than in the baseline."""
    if baseline is None or not is_replay(results):
        return False
    pairs = Comparison(baseline, results).pairs.values()
    return bool(pairs) and not any(_has_lost(pair) for pair in pairs)


def bars_for_replay(bars: Sequence[Bar], results: Results) -> list[Bar]:
    """Return the bars, with the results that a replay can repeat wherever it does repeat them.

    Recordings hold only the latest trials, and not those that a refresh has replaced or that are
    still held. Whether a refresh is worse than those is judged apart, as a lowering of the bar.
    """
    if bars[0].rules.deterministic or not is_replay(results):
        return list(bars)
    own = bars[-1].baseline
    return [_as_replayed(bar, own, results) for bar in bars]


def _as_replayed(bar: Bar, own: Baseline | None, results: Results) -> Bar:
    if own and _is_same_agent(bar.baseline, own) and is_lossless_replay(own, results):
        return replace(bar, baseline=own).without_held()
    return bar.without_held() if is_lossless_replay(bar.baseline, results) else bar


def judge_replayed_fall(
    rules: GateManifest, baseline: Results | None, results: Results
) -> Iterator[Finding]:
    """Yield a failure if the baseline's very trials now score less, which is no chance."""
    if baseline is None or not isinstance(results, Run) or results.recorded:
        return
    if not (results.mode == "replay" and results.source == "replayed"):
        return
    pairs = Comparison(baseline, results).pairs.values()
    if not (pairs and all(map(_may_be_same_trials, pairs))):
        return
    fall = mean(before.score - after.score for before, after in pairs)
    if fall > rules.tolerance + EPSILON:
        message = replayed_fall_message("the mean score", fall, rules.tolerance)
        yield finding("tolerance", "fail", message)


def replayed_fall_message(measure: str, fall: float, tolerated: float) -> str:
    """Say that a mean has fallen in a replay, by more than is tolerated."""
    message = f"with the same answers from the model, {measure} fell by {fall:.3f}"
    return f"{message}, which is more than {tolerated:g}"


def is_replay(results: Results) -> bool:
    """Return whether recordings or traces gave the trials. An agent may need no recording.

    An incremental check is no replay, since it can add live trials.
    """
    if not isinstance(results, Run) or results.is_incremental:
        return False
    return results.mode == "replay" or results.source == "replayed"


def _has_lost(pair: CasePair) -> bool:
    before, after = pair
    return after.score < before.score - EPSILON or after.pass_rate < before.pass_rate - EPSILON


def _is_same_agent(old: Results | None, new: Results) -> bool:
    if old is None:
        return False
    return old.has_surfaces_of(new) and not changed_between(old.loaded, new.loaded)


def _may_be_same_trials(pair: CasePair) -> bool:
    """Return False on any sign of other recordings, whose luck would show in tokens and gains."""
    before, after = pair
    has_same_tokens = before.usage.get("tokens") == after.usage.get("tokens")
    has_gained = after.score > before.score + EPSILON
    return before.trials == after.trials and has_same_tokens and not has_gained
