"""Read counts of tokens, in the spelling of any provider, and add them up.

In the result, input includes what was read from a cache or written to one, and output includes
reasoning. Providers differ on both.
"""

from collections.abc import Iterable, Mapping
from dataclasses import fields

from pydantic.alias_generators import to_camel

from gatewright.runtime.interface.seams import Usage

_Counts = Mapping[str, object]


def read_usage(usage: object, cost: object = None) -> Usage:
    """Return the usage that an agent or a provider reported. `cost` overrides any cost in it."""
    counts: _Counts = usage if isinstance(usage, dict) else {}
    spent = _amount(counts.get("cost") if cost is None else cost)
    if "promptTokenCount" in counts or "prompt_token_count" in counts:
        counts = _from_gemini(counts)

    input_tokens = _count(counts, "input_tokens", "prompt_tokens")
    output_tokens = _count(counts, "output_tokens", "completion_tokens")
    stated_total = _count(counts, "total_tokens")
    cache_read, cache_write = _cache_counts(counts)
    if input_tokens is None or output_tokens is None:
        tokens = _count(counts, "tokens", "total_tokens")
        return Usage(input_tokens, output_tokens, tokens, spent, cache_read, cache_write)

    stated_parts = input_tokens + output_tokens
    if _counts_cache_apart(counts):
        input_tokens += (cache_read or 0) + (cache_write or 0)
    if stated_total is not None:
        # xAI and Gemini count reasoning in the total alone.
        output_tokens = max(output_tokens, stated_total - input_tokens)
    tokens = input_tokens + output_tokens
    extra = tokens - stated_parts or _count(counts, "extra_tokens")
    return Usage(input_tokens, output_tokens, tokens, spent, cache_read, cache_write, extra)


def total_usage(parts: Iterable[Usage]) -> Usage:
    """Add up usage. A figure that any part lacks is unknown for the whole."""
    parts = list(parts)
    if len(parts) <= 1:
        return parts[0] if parts else Usage()
    sums = {}
    for figure in fields(Usage):
        amounts = [getattr(part, figure.name) for part in parts]
        sums[figure.name] = None if None in amounts else sum(amounts)
    # For this figure, None means that nothing was left out.
    sums["extra_tokens"] = sum(part.extra_tokens or 0 for part in parts) or None
    return Usage(**sums)


def _counts_cache_apart(counts: _Counts) -> bool:
    """Return whether these are Anthropic's counts. LiteLLM has its keys beside OpenAI's."""
    has_keys = "cache_read_input_tokens" in counts or "cache_creation_input_tokens" in counts
    return has_keys and "prompt_tokens" not in counts


def _cache_counts(counts: _Counts) -> tuple[int | None, int | None]:
    """Return the tokens that were read from the cache, and those that were written to it."""
    together = dict(counts)
    for key in ("prompt_tokens_details", "input_tokens_details", "input_token_details"):
        details = counts.get(key)
        if isinstance(details, dict):
            together |= {name: count for name, count in details.items() if count is not None}
    read_names = ("cached_tokens", "cache_read", "cache_read_tokens", "prompt_cache_hit_tokens")
    write_names = ("cache_write_tokens", "cache_creation")
    return (
        _count(together, "cache_read_input_tokens", *read_names),
        _count(together, "cache_creation_input_tokens", *write_names) or None,
    )


def _from_gemini(counts: _Counts) -> _Counts:
    """Respell Gemini's counts, of which those that are 0 are left out."""

    def count(name: str) -> int:
        return _count(counts, name, to_camel(name)) or 0

    return {
        "input_tokens": count("prompt_token_count") + count("tool_use_prompt_token_count"),
        "output_tokens": count("candidates_token_count") + count("thoughts_token_count"),
        "total_tokens": count("total_token_count"),
        "cached_tokens": count("cached_content_token_count") or None,
    }


def _count(counts: _Counts, *names: str) -> int | None:
    """Return the first of these counts that is given."""
    for name in names:
        amount = _amount(counts[name]) if name in counts else None
        if amount is not None:
            return round(amount)
    return None


def _amount(value: object) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e15:
        return float(value)
    return None
