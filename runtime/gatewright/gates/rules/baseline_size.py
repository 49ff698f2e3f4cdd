"""How many trials a statistical gate's baseline needs.

That depends on the suite's noise and on the drop to catch, and hardly on the number of cases.
"""

from collections.abc import Collection
from math import ceil, sqrt
from typing import TYPE_CHECKING

from gatewright.runtime.records.arithmetic import EPSILON
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.results import Results
from gatewright.spec.gate import MOST_TRIALS, GateManifest

if TYPE_CHECKING:
    # A deterministic gate's work is planned without numpy, which is slow to import.
    from gatewright.gates.stats.samples import Moments, Sample

# However many cases there are, fewer trials of each would not show that one has partly broken.
_FIRST_TRIALS = 10
# The standard errors that a baseline may have, as shares of `drop_to_catch`.
_ERROR_OF_THE_MEAN = 1 / 6
_ERROR_OF_THE_PASS_RATE = 1 / 3
# Limits ask for no more trials in all than this, over the square of `drop_to_catch`. A check's own
# noise is then the larger.
_MOST_TRIALS_FOR_LIMITS = 30
# A baseline is too small if it has less than this share of the trials that its noise calls for.
_THIN_SHARE = 0.6


def first_baseline_trials(rules: GateManifest) -> int:
    """Return the trials of each case in a baseline's first round, before its noise is known."""
    return rules.baseline_trials or _FIRST_TRIALS


def wanted_baseline_trials(rules: GateManifest, sample: "Sample") -> int:
    """Return the trials of each case that a baseline needs, by the noise of those that it has.

    Measuring goes on until the sample has as many as it asks for.
    """
    if rules.baseline_trials is not None:
        return rules.baseline_trials
    return trials_for_noise(rules, sample)


def trials_for_noise(rules: GateManifest, sample: "Sample") -> int:
    """Return the trials of each case that a sample's noise asks for, despite `baseline_trials`."""
    wanted = [
        _FIRST_TRIALS,
        _trials_for_error(sample.score, rules.drop_to_catch * _ERROR_OF_THE_MEAN),
    ]
    if sample.is_graded:
        error = rules.drop_to_catch * _ERROR_OF_THE_PASS_RATE
        wanted.append(_trials_for_error(sample.passing, error))
    if rules.has_limits:
        wanted.append(_trials_for_limits(rules, sample))
    return min(max(wanted), MOST_TRIALS)


def is_too_small(rules: GateManifest, sample: "Sample") -> bool:
    """Return whether a baseline has far fewer trials than it would have sized itself to."""
    sizes = sample.score.size[sample.score.size > 0]
    return bool(sizes.size and sizes.min() < trials_for_noise(rules, sample) * _THIN_SHARE)


def trials_for_variance(rules: GateManifest, case_count: int, variance: float) -> int:
    """Return the trials of each case in the baseline of a suite whose scores vary so much."""
    total = _total_trials(variance, rules.drop_to_catch * _ERROR_OF_THE_MEAN)
    wanted = max(first_baseline_trials(rules), ceil(total / case_count - EPSILON))
    return min(wanted, MOST_TRIALS)


def most_baseline_trials(rules: GateManifest, case_count: int) -> int:
    """Return the most trials of each case that a baseline can ask for, if it sizes itself."""
    first = first_baseline_trials(rules)
    # Scores vary most when half are 0 and half are 1.
    most = trials_for_variance(rules, case_count, first / (first - 1) / 4)
    if rules.has_limits:
        for_limits = _MOST_TRIALS_FOR_LIMITS / rules.drop_to_catch**2 / case_count
        most = max(most, ceil(for_limits - EPSILON))
    return min(most, MOST_TRIALS)


def wanted_trials_of(rules: GateManifest, cases: Collection[CaseResult]) -> int:
    """Return what `wanted_baseline_trials` does, for stored results."""
    from gatewright.gates.stats.samples import Sample

    return wanted_baseline_trials(rules, Sample.of(list(cases)))


def too_few_trials_warning(rules: GateManifest, baseline: Results) -> str | None:
    """Return the advice to add trials to a statistical gate's baseline, if it has too few."""
    cases = baseline.cases.values()
    fewest = min(case.trials for case in cases)
    wanted = wanted_trials_of(rules, cases)
    if fewest >= wanted:
        return None
    command = f"gatewright baseline update {rules.id} --add-trials {wanted - fewest}"
    return (
        f"the baseline has too few trials, {fewest} a case where it needs {wanted}, so checks "
        f"will take more; add the rest with `{command}`"
    )


def _trials_for_limits(rules: GateManifest, sample: "Sample") -> int:
    """Return the trials of each case that the limits which compare with a baseline need of it."""
    from gatewright.gates.rules.limits.gate_limits import limits_of

    sizes = sample.score.size
    limits = [limit for limit in limits_of(rules, sizes.size) if limit.is_relative]
    shortfall = max((limit.shortfall_of(sample, _ERROR_OF_THE_MEAN) for limit in limits), default=0)
    most = _MOST_TRIALS_FOR_LIMITS / rules.drop_to_catch**2 / sizes.size
    return ceil(min(shortfall * float(sizes.min()), most) - EPSILON)


def _trials_for_error(shares: "Moments", error: float) -> int:
    """Return the trials of each case that give the suite's mean this standard error."""
    variances = shares.variance[shares.size > 0]
    if not variances.size:
        return 0
    return ceil(_total_trials(float(variances.mean()), error) / variances.size - EPSILON)


def _total_trials(variance: float, error: float) -> float:
    """Return the trials in all, N, for which (variance + 1/N) / N is the square of `error`.

    `variance` is the mean within the cases. 1/N is added, since a few trials that agree do not
    show that none ever differs.
    """
    return (variance + sqrt(variance**2 + 4 * error**2)) / (2 * error**2)
