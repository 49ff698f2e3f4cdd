"""The chances of error that the parts of a statistical gate's test may take."""

from dataclasses import dataclass, replace

# The chances that a real drop to catch is passed, against the stored baseline and in pairs. Each
# holds over all looks and re-runs. Tests overshoot their thresholds, so the real rates are lower.
MISS_AGAINST_BASELINE = 0.08
MISS_IN_PAIRS = 0.01

# Shares of the false-alarm rate. The mean in pairs gets what is left.
_SHARE_FOR_BASELINE = 0.2
_SHARE_FOR_CASES = 0.15
_SHARE_FOR_LIMITS = 0.2
# Every gate sets this aside, since only its trials tell whether a scorer forbids anything.
SHARE_FOR_PROHIBITIONS = 0.1
# However few cases a change touches, the mean in pairs keeps this part of its share.
_PART_KEPT_FOR_PAIRS = 0.25


@dataclass(frozen=True)
class FalseAlarmLevels:
    """A gate's `false_alarm_rate`, shared out. The shares add up, so the bound always holds."""

    mean_in_pairs: float
    mean_against_baseline: float
    single_cases: float
    each_limit: float

    @classmethod
    def of(cls, false_alarm_rate: float, limit_count: int) -> "FalseAlarmLevels":
        """Return the levels of a gate that has so many floors and ceilings."""
        for_limits = _SHARE_FOR_LIMITS if limit_count else 0
        for_others = _SHARE_FOR_BASELINE + _SHARE_FOR_CASES + SHARE_FOR_PROHIBITIONS + for_limits
        return cls(
            mean_in_pairs=false_alarm_rate * (1 - for_others),
            mean_against_baseline=false_alarm_rate * _SHARE_FOR_BASELINE,
            single_cases=false_alarm_rate * _SHARE_FOR_CASES,
            each_limit=false_alarm_rate * for_limits / max(limit_count, 1),
        )

    def for_touched(self, share_of_cases: float) -> "FalseAlarmLevels":
        """Return the levels if this share of the cases is run. A few can hardly move the mean."""
        for_pairs = self.mean_in_pairs * max(share_of_cases, _PART_KEPT_FOR_PAIRS)
        for_cases = self.single_cases + self.mean_in_pairs - for_pairs
        return replace(self, mean_in_pairs=for_pairs, single_cases=for_cases)

    @property
    def mean_at_one_look(self) -> float:
        """Return the level for results that are judged once, with no pairs to follow."""
        return self.mean_in_pairs + self.mean_against_baseline
