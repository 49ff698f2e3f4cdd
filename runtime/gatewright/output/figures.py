"""Numbers, and the figures of a run, as the phrases that several reports share."""

from decimal import Decimal
from typing import TYPE_CHECKING

from gatewright.runtime.records.case_results import Resource
from gatewright.runtime.records.results import Summary
from gatewright.spec.diagnostics import counted

if TYPE_CHECKING:
    from gatewright.gates.comparing.comparison import Drift
    from gatewright.gates.differences import Difference

_MOST_DRIFTED_NAMES = 40
_TEMPLATES_BY_RESOURCE: dict[Resource, str] = {
    "tokens": "{} tokens",
    "cost": "cost {}",
    "latency": "{} s",
    "steps": "{} steps",
}


def format_share(value: float | None) -> str:
    """Return a score or a rate with three decimals, or `unknown` for None."""
    return "unknown" if value is None else f"{value:.3f}"


def format_number(value: float, sign: str = "") -> str:
    """Return a number with three digits, or all its whole ones, and never with an exponent.

    With `+` as the `sign`, a positive number shows its sign too.
    """
    if abs(value) >= 100 or value == 0:
        return f"{value:{sign},.0f}"
    rounded = Decimal(f"{value:.3g}")
    return f"{rounded:{sign}f}"


def format_amount(resource: Resource, value: float) -> str:
    """Return an amount of a resource with its unit, such as `12 tokens` or `250 ms`."""
    if resource == "latency" and value < 1:
        return f"{format_number(value * 1000)} ms"
    if resource == "steps" and value == 1:
        return "1 step"
    return _TEMPLATES_BY_RESOURCE[resource].format(format_number(value))


def format_interval(
    estimate: float, low: float | None, high: float | None, is_share: bool = True
) -> str:
    """Return a signed change, followed by the ends of its interval if both are known."""
    text = _format_signed(estimate, is_share)
    if low is None or high is None:
        return text
    return f"{text} ({_format_signed(low, is_share)} to {_format_signed(high, is_share)})"


def format_change(paired: "Difference") -> str:
    """Return the change in a measure with its 95% interval, or `unknown`."""
    if paired.change is None:
        return "unknown"
    return format_interval(paired.change, paired.low, paired.high, is_share=_is_share(paired))


def describe_difference(paired: "Difference") -> str:
    """Return a measure before and after, and the change with its 95% interval."""
    before = _format_mean(paired.before, _is_share(paired))
    after = _format_mean(paired.after, _is_share(paired))
    return f"{before} → {after}, {format_change(paired)}"


def describe_score(summary: Summary) -> str:
    """Return the mean score, with how much it varies between runs if that is known."""
    mean = format_share(summary.score)
    if summary.score_stddev is None:
        return mean
    return f"{mean}, varying by {summary.score_stddev:.3f} (sd) between runs"


def describe_coverage(summary: Summary) -> str:
    """Return how much was scored. Every report shows it, so no figure hides its denominator."""
    scored = summary.trials - summary.unknown
    parts = [
        counted(summary.cases, "case"),
        f"{scored:,} of {counted(summary.trials, 'trial')} scored",
        f"{summary.passes:,} passed",
    ]
    if summary.errors:
        parts.append(counted(summary.errors, "error"))
    return ", ".join(parts)


def describe_usage(summary: Summary) -> str | None:
    """Return what a trial used on average, or None if nothing is known of that."""
    amounts = [
        format_amount(resource, value)
        for resource, value in summary.usage.items()
        if value is not None
    ]
    return f"{', '.join(amounts)} a trial" if amounts else None


def describe_drift(changed: "Drift | None") -> str | None:
    """Return the names that were added, removed or edited, or None if there are none.

    No report says that they are unchanged, since an agent rests on other files too.
    """
    if changed is None:
        return None
    if changed.not_compared:
        others = _describe_changes(changed) if changed else "no other has changed"
        return f"{', '.join(changed.not_compared)} {why_not_compared(changed)}; {others}"
    return _describe_changes(changed) if changed else None


def why_not_compared(changed: "Drift") -> str:
    """Return what to say after the names of the surfaces that may have changed unseen."""
    if changed.has_unseen_service:
        return "not compared, since Gatewright does not start it"
    return "not compared, since release 0.1.0 recorded no locks"


def _describe_changes(changed: "Drift") -> str:
    parts: list[str] = []
    for kind, names in changed.by_change.items():
        parts.extend(f"{name} {kind}" for name in names)
    text = ", ".join(parts[:_MOST_DRIFTED_NAMES])
    if len(parts) > _MOST_DRIFTED_NAMES:
        text += f", and {len(parts) - _MOST_DRIFTED_NAMES} more"
    if changed.packages:
        text += f"; {changed.describe_packages()}"
    return text


def _is_share(paired: "Difference") -> bool:
    """Return whether the measure is a score or a rate. Only those have a p-value."""
    return paired.p_value is not None


def _format_signed(value: float, is_share: bool) -> str:
    return f"{value:+.3f}" if is_share else format_number(value, "+")


def _format_mean(value: float | None, is_share: bool) -> str:
    if value is None:
        return "unknown"
    return format_share(value) if is_share else format_number(value)
