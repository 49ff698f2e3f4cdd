"""The rules on a target's prefix, judged from the files alone."""

from collections.abc import Iterator, Sequence

from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.tokens import token_counter
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import Prefix
from gatewright.gates.verdict import Finding, finding
from gatewright.spec.gate import GateManifest


def count_prefix(plan: Plan, target: Target) -> Prefix:
    counter = token_counter(plan.tokenizer)
    texts = (
        each if isinstance(each, str) else each.read_text("utf-8-sig", "replace")
        for each in target.prefix
    )
    return Prefix(tokens=sum(map(counter.count, texts)), method=counter.method)


def judge_prefix(
    plan: Plan, target: Target, bars: Sequence[Bar]
) -> tuple[Prefix | None, list[Finding]]:
    """The last bar is the change's own. Where no rule needs it, nothing is counted."""
    if all(b.rules.max_prefix_tokens is None and b.rules.max_prefix_growth is None for b in bars):
        return None, []
    now = count_prefix(plan, target)
    return now, [*_findings(now, bars)]


def _findings(now: Prefix, bars: Sequence[Bar]) -> Iterator[Finding]:
    caps = [cap for bar in bars if (cap := bar.rules.max_prefix_tokens) is not None]
    growing = [bar for bar in bars if bar.rules.max_prefix_growth is not None]
    if caps and now.tokens > min(caps):
        yield finding("max_prefix_tokens", "fail", f"the prefix has {now}, over {min(caps):,g}")
    for bar in growing:
        recorded = (each.baseline.prefix for each in (bar, bars[-1]) if each.baseline)
        if was := next((p for p in recorded if p and p.method == now.method), None):
            if excess := overgrowth(bar.rules, was, now):
                yield finding("max_prefix_growth", "fail", excess)
                return
        elif bars[-1].baseline:
            refresh = f"refresh it with `gatewright baseline update {bar.rules.id}`"
            message = f"the baseline has no prefix counted by `{now.method}`: {refresh}"
            yield finding("max_prefix_growth", "unknown", message)
            return


def overgrowth(rules: GateManifest, was: Prefix, now: Prefix) -> str | None:
    most = rules.max_prefix_growth
    if most is None or now.tokens <= was.tokens * (1 + most) + 1e-9:
        return None
    return f"the prefix went from {was.tokens:,} to {now}, and may grow by at most {most:.1%}"
