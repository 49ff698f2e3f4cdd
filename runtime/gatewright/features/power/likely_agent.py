"""The agent that most likely lies behind a baseline, for simulating its checks."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.special import betaln, softmax

from gatewright.features.power.simulation import SimulatedAgent
from gatewright.gates.stats.samples import Floats, Moments, OrderedTrials, Sample
from gatewright.runtime.records.arithmetic import EPSILON
from gatewright.runtime.records.case_results import RESOURCES
from gatewright.spec.gate import GateManifest

# A case's true behaviour is a list of this many outcomes, from which its trials are drawn.
_OUTCOMES = 400
# The values that are tried for each parameter of the beta distribution of the cases' pass rates.
_BETA_PARAMETERS = np.geomspace(0.05, 50, 25)


@dataclass(frozen=True)
class LikelyAgent(SimulatedAgent):
    """A simulated agent that also spends, and scores each metric, as its baseline did."""

    @classmethod
    def behind(cls, baseline: Sample, rules: GateManifest) -> "LikelyAgent":
        """Return the agent behind a baseline, with only the figures that the rules limit."""
        outcomes = _likely_outcomes(baseline)
        usage = {
            resource: moments
            for resource, moments in baseline.usage.items()
            if any(getattr(rules, key) is not None for key in _limit_keys(resource))
        }
        names = {*rules.min_metrics, *rules.max_metric_drops}
        metrics = {name: baseline.metrics[name] for name in sorted(names & baseline.metrics.keys())}
        return cls(replace(outcomes, usage=usage, metrics=metrics))

    def trials(self, count: int, random: Generator) -> OrderedTrials:
        """Draw so many trials of every case."""
        observed = self.observed
        usage = {name: _amounts(each, count, random) for name, each in observed.usage.items()}
        metrics = {name: _shares(each, count, random) for name, each in observed.metrics.items()}
        return replace(super().trials(count, random), usage=usage, metrics=metrics)


def simulated_rules(rules: GateManifest, baseline: Sample) -> GateManifest:
    """Return the rules without the ceilings on figures that the baseline lacks, such as time."""
    lacking = [resource for resource in RESOURCES if resource not in baseline.usage]
    return rules.model_copy(update={key: None for each in lacking for key in _limit_keys(each)})


def likely_pass_rates(passing: Moments) -> Floats:
    """Return each case's expected true pass rate, by a beta-binomial model of the whole suite.

    Ten passes of ten do not show that a case never fails. How far its rate is drawn towards the
    suite's depends on how alike the cases are.
    """
    passes = np.rint(passing.mean * passing.size)
    counts = np.stack([passes, passing.size - passes])
    distinct, rows, cases = np.unique(counts, axis=1, return_inverse=True, return_counts=True)

    grid = np.meshgrid(_BETA_PARAMETERS, _BETA_PARAMETERS)
    prior_passes = grid[0].reshape(-1, 1)
    prior_failures = grid[1].reshape(-1, 1)
    all_passes = prior_passes + distinct[0]
    all_failures = prior_failures + distinct[1]
    fit = betaln(all_passes, all_failures) - betaln(prior_passes, prior_failures)
    rates: Floats = softmax(fit @ cases) @ (all_passes / (all_passes + all_failures))
    return rates[rows.ravel()]


def _likely_outcomes(baseline: Sample) -> Sample:
    """Return outcomes that pass at each case's likely rate, and score as its trials did."""
    random = np.random.default_rng(0)
    rates = likely_pass_rates(baseline.passing)
    # Rounding at random keeps failures that are rarer than one outcome of a case.
    passing_outcomes = np.floor(rates * _OUTCOMES + random.random(rates.size))
    passes = (np.arange(_OUTCOMES) < passing_outcomes[:, None]).astype(float)
    if not baseline.is_graded:
        return Sample(passes, passes)

    scores = passes.copy()
    for outcome in (0, 1):
        is_alike = baseline.passes == outcome
        in_suite = baseline.scores[is_alike]
        if not in_suite.size:
            continue
        for row, is_wanted in enumerate(passes == outcome):
            in_case = baseline.scores[row, is_alike[row]]
            seen = in_case if in_case.size else in_suite
            scores[row, is_wanted] = random.choice(seen, is_wanted.sum())
    return Sample(scores, passes)


def _limit_keys(resource: str) -> tuple[str, str]:
    return f"max_average_{resource}", f"max_{resource}_growth"


def _amounts(moments: Moments, count: int, random: Generator) -> Floats:
    """Draw lognormal amounts with each case's mean and variance."""
    mean = moments.mean[:, None]
    sigma = np.sqrt(np.log1p(moments.variance[:, None] / np.maximum(mean, EPSILON) ** 2))
    amounts: Floats = mean * random.lognormal(-(sigma**2) / 2, sigma, (len(mean), count))
    return amounts


def _shares(moments: Moments, count: int, random: Generator) -> Floats:
    """Draw a metric as 0 or 1, since a baseline keeps only its mean."""
    return (random.random((len(moments.mean), count)) < moments.mean[:, None]).astype(float)
