"""The most trials that one check of a statistical gate can take, by the caps of its tests."""

from collections.abc import Sequence
from math import ceil

from gatewright.compiler.plan import Case
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.rules.prohibitions import sequential as prohibitions
from gatewright.gates.rules.sequential import single_cases
from gatewright.gates.rules.sequential.looks import LookPlan
from gatewright.runtime.records.sightings import may_forbid
from gatewright.spec.gate import GateManifest


def most_trials(rules: GateManifest, cases: Sequence[Case], baseline: Baseline | None) -> int:
    """Return the trials of both agents if the suite and each single case stay in doubt."""
    held = baseline.mean_reference.results.cases.values() if baseline else []
    protected = baseline.case_reference.results.cases.values() if baseline else []
    # The rounds are planned for the cases that have scored, and the others may come to join them.
    scoring_cases = min(sum(case.score > 0 for case in held), len(cases))
    looks = LookPlan(rules.drop_to_catch, scoring_cases or len(cases))
    largest_case = max((case.trials for case in protected), default=0)
    runs_old_agent = baseline is not None and rules.mode == "live" and rules.confirms

    total = 0
    for case in cases:
        alone = max(looks.most_rounds_alone, single_cases.MOST_TRIALS_ALONE)
        own_pairs = single_cases.MOST_PAIRS
        if any(may_forbid(check.metric) for check in case.checks):
            alone = max(alone, prohibitions.TIMES_THE_BASELINE * largest_case)
            own_pairs = max(own_pairs, ceil(prohibitions.MOST_PAIRS / rules.drop_to_catch**2))
        trials = max(alone, case.min_trials, rules.first_trials)
        if runs_old_agent:
            trials += 2 * (looks.most_rounds_of_pairs + own_pairs)
        total += min(trials, rules.max_trials or trials)
    return total
