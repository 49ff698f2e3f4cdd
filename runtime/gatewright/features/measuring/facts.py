"""The facts about a measurement that the reports of runs, gates and baselines share."""

from collections.abc import Mapping, Sequence

from gatewright.output import figures
from gatewright.runtime.records.behaviour import Behaviour
from gatewright.runtime.records.results import Summary
from gatewright.runtime.records.runs import Spent
from gatewright.runtime.records.used_interpreter import UsedInterpreter
from gatewright.spec.diagnostics import counted

# Beyond this, only the largest k of pass@k and pass^k is shown.
_MOST_SMALL_K = 5


def describe_score_change(before: Summary | None, after: Summary) -> str:
    """Return the score before and after, or only the later one if there was none before."""
    if before is None:
        return figures.format_share(after.score)
    return f"{figures.format_share(before.score)} → {figures.format_share(after.score)}"


def describe_metrics(summary: Summary) -> str | None:
    """Return each metric with its value. Of a metric's parts, only those that fall short count."""
    shown = []
    for name, value in summary.metrics.items():
        is_part = "." in name
        if not is_part or value < 1:
            shown.append(f"{name} {value:.3f}")
    return ", ".join(shown) or None


def describe_interpreters(interpreters: Sequence[UsedInterpreter]) -> list[str]:
    """Return a line for each interpreter, which says what ran under it if there are several."""
    if len(interpreters) == 1:
        return [str(interpreters[0])]
    return [f"{', '.join(used.used_by)}: {used}" for used in interpreters]


def reliability_facts(summary: Summary) -> dict[str, str | None]:
    """Return pass@k and pass^k, by their labels."""
    return {
        "pass@k": _describe_series(summary.pass_at_k, "any of k trials passes"),
        "pass^k": _describe_series(summary.pass_hat_k, "all k pass"),
    }


def spending_facts(
    spent: Spent, helpers_spent: Mapping[str, Spent], reused: int, behaviour: Behaviour
) -> dict[str, str | None]:
    """Return what the target and its helpers spent, the trials reused, and the unusual replies."""
    facts = {"spent": describe_spent(spent, calls_a_model=behaviour.model_calls > 0)}
    for helper, helper_spent in helpers_spent.items():
        facts[helper] = describe_spent(helper_spent, calls_a_model=True)
    facts["reused"] = f"{counted(reused, 'trial')} of earlier runs" if reused else None
    replies = [f"{count:,} {kind}" for kind, count in behaviour.replies.items()]
    facts["replies"] = ", ".join(replies) or None
    return facts


def _describe_series(values_by_k: Mapping[int, float], meaning: str) -> str | None:
    largest_k = len(values_by_k)
    shown = [
        f"{k}: {value:.3f}"
        for k, value in values_by_k.items()
        if k <= _MOST_SMALL_K or k == largest_k
    ]
    return f"{', '.join(shown)} ({meaning})" if shown else None


def describe_spent(spent: Spent, *, calls_a_model: bool) -> str | None:
    """Return the tokens and their cost, or None if nothing is known to have been spent.

    A missing cost is only worth a word if a model was seen, which could be given a price.
    """
    if spent.tokens and spent.cost is None and not calls_a_model:
        return f"{spent.tokens:,} tokens"
    cost = "an unknown cost" if spent.cost is None else f"cost {figures.format_number(spent.cost)}"
    if spent.tokens:
        return f"{spent.tokens:,} tokens, {cost}"
    return cost if spent.cost else None
