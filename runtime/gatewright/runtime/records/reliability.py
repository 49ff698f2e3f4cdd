"""pass@k and pass^k: how a case would do if it were tried k times.

Raising the observed pass rate to the power k would be biased. These estimators are not: they
count the ways to choose k of the trials that were run.
"""

from math import comb


def pass_hat_k(passes: int, trials: int, k: int) -> float:
    """Estimate the chance that all of k trials pass."""
    if not 1 <= k <= trials:
        raise ValueError(f"k is {k}, and must be from 1 to the number of trials, {trials}")
    return comb(passes, k) / comb(trials, k)


def pass_at_k(passes: int, trials: int, k: int) -> float:
    """Estimate the chance that at least one of k trials passes."""
    failures = trials - passes
    all_fail = pass_hat_k(failures, trials, k)
    return 1 - all_fail
