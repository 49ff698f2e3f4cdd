"""pass@k and pass^k, by their unbiased estimators."""

from math import comb


def pass_hat_k(passes: int, trials: int, k: int) -> float:
    """The chance that all of k trials pass."""
    if not 1 <= k <= trials:
        raise ValueError(f"k is {k}, and must be from 1 to the number of trials, {trials}")
    return comb(passes, k) / comb(trials, k)


def pass_at_k(passes: int, trials: int, k: int) -> float:
    """The chance that at least one of k trials passes."""
    return 1 - pass_hat_k(trials - passes, trials, k)
