"""The rules on the size of a target's prefix, which are judged from the files alone."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.tokens import token_counter
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import Baseline, Prefix
from gatewright.gates.verdict import Finding, finding
from gatewright.spec.gate import GateManifest

# Keeps a prefix that lies exactly on its limit from failing by rounding.
_ROUNDING_ERROR = 1e-9


def count_prefix(plan: Plan, target: Target) -> Prefix:
    """Return the size of the target's prompts and preloaded skills."""
    counter = token_counter(plan.tokenizer)
    tokens = sum(counter.count(_text_of(part)) for part in target.prefix)
    return Prefix(tokens=tokens, method=counter.method)


def limits_prefix(rules: GateManifest) -> bool:
    """Return whether any of the rules needs the prefix to be counted."""
    return rules.max_prefix_tokens is not None or rules.max_prefix_growth is not None


def judge_prefix(prefix: Prefix, bars: Sequence[Bar], own_bar: Bar) -> Iterator[Finding]:
    """Yield a finding for each rule on the prefix that does not hold."""
    caps = [bar.rules.max_prefix_tokens for bar in bars]
    cap = min((cap for cap in caps if cap is not None), default=None)
    if cap is not None and prefix.tokens > cap:
        yield finding("max_prefix_tokens", "fail", f"the prefix has {prefix}, over {cap:,g}")
    for bar in bars:
        problem = _judge_growth(prefix, bar, own_bar.baseline)
        if problem:
            yield problem
            return


def excess_growth(rules: GateManifest, before: Prefix, after: Prefix) -> str | None:
    """Return a message if the prefix has grown by more than `max_prefix_growth`."""
    most = rules.max_prefix_growth
    if most is None or after.tokens <= before.tokens * (1 + most) + _ROUNDING_ERROR:
        return None
    return f"the prefix went from {before.tokens:,} to {after}, and may grow by at most {most:.1%}"


def _judge_growth(prefix: Prefix, bar: Bar, own_baseline: Baseline | None) -> Finding | None:
    if bar.rules.max_prefix_growth is None:
        return None
    for baseline in (bar.baseline, own_baseline):
        before = baseline.held_prefix if baseline else None
        if before and before.method == prefix.method:
            excess = excess_growth(bar.rules, before, prefix)
            return finding("max_prefix_growth", "fail", excess) if excess else None
    if own_baseline is None:
        # A missing baseline has a finding of its own.
        return None
    remedy = f"refresh it with `gatewright baseline update {bar.rules.id}`"
    message = f"the baseline has no prefix counted by `{prefix.method}`: {remedy}"
    return finding("max_prefix_growth", "unknown", message)


def _text_of(part: str | Path) -> str:
    return part if isinstance(part, str) else part.read_text("utf-8-sig", "replace")
