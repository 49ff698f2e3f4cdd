"""When earlier results set the bar in place of a baseline's latest ones, and how to say so."""

from collections.abc import Iterator

from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.evaluation.evaluate import evaluate
from gatewright.gates.evaluation.measurement import Measurement
from gatewright.gates.verdict import Finding, finding
from gatewright.runtime.records.case_results import RESOURCES
from gatewright.runtime.records.results import summarise
from gatewright.spec.diagnostics import listed
from gatewright.spec.gate import Trigger

_RULE = "held"


def own_bar_alone(bar: Bar, trigger: Trigger | None) -> tuple[Bar, list[Finding]]:
    """Return the bar of a check that has no base commit, with a note if it sets held results aside.

    A refresh that was plainly worse is taken at its word, since only a pull request asks for its
    acceptance. A scheduled run looks for drift since the latest refresh, until small falls add up.
    """
    baseline = bar.baseline
    if baseline is None or baseline.held is None:
        return bar, []
    if baseline.held.fell_at_once:
        note = (
            "judged by the baseline's latest results, which are worse than those that set the bar; "
            f"a pull request needs `{_reset_command(bar)}`"
        )
        return bar.without_held(), [finding(_RULE, "pass", note)]
    if trigger == "schedule" and not is_worse(baseline, than=bar):
        return bar.without_held(), []
    return bar, []


def is_worse(baseline: Baseline, *, than: Bar) -> bool:
    """Return whether a baseline's latest results fail a bar on a rule that their own would pass."""
    latest = baseline.with_held(None)
    own_bar = Bar(than.rules, latest)

    def failed_rules(bar: Bar) -> set[str]:
        return {failure.rule for failure in evaluate([bar], Measurement(latest), own_bar).failures}

    return not failed_rules(than) <= failed_rules(own_bar)


def held_note(bar: Bar, *, says_how_to_reset: bool = True) -> list[Finding]:
    """Return a note if a check is held to earlier results than the baseline's latest."""
    held = describe_held(bar.baseline) if bar.baseline else None
    if held is None:
        return []
    if says_how_to_reset:
        held += f"; `{_reset_command(bar)}` resets it"
    return [finding(_RULE, "pass", held)]


def describe_held(baseline: Baseline) -> str | None:
    """Return how the bar differs from the baseline's latest results, or None if it does not."""
    if baseline.held is None:
        return None
    details = "; ".join(_differences(baseline)) or "they came from an earlier agent"
    return f"earlier results than the latest set the bar ({details})"


def _differences(baseline: Baseline) -> Iterator[str]:
    held = baseline.mean_reference.results.summary
    latest = summarise(baseline.cases)
    if held.score != latest.score:
        yield f"score {held.score:.3f}, latest {latest.score:.3f}"
    for name in RESOURCES:
        before = held.usage.get(name)
        after = latest.usage.get(name)
        if before is not None and after is not None and before != after:
            yield f"{name} {before:,.6g}, latest {after:,.6g}"
    if held.score == latest.score:
        for metric, mean in held.metrics.items():
            if mean != latest.metrics.get(metric, mean):
                yield f"`{metric}` {mean:.3f}, latest {latest.metrics[metric]:.3f}"
    prefix = baseline.held_prefix
    if prefix and baseline.prefix and prefix != baseline.prefix:
        yield f"prefix {prefix.tokens:,}, latest {baseline.prefix.tokens:,}"
    if baseline.held and baseline.held.protected:
        yield f"better results protect {listed(sorted(baseline.held.protected))}"


def _reset_command(bar: Bar) -> str:
    return f'gatewright baseline update {bar.rules.id} --accept "WHY"'
