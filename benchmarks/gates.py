"""How the default gate judges simulated pull requests. Exits 1 if it misses a target.

Every figure for Gatewright comes from the `SequentialRule` that real gates use.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from incremental import ALL_CASES, SOME_CASES, report_incremental
from limits import report_limits
from means import EXTREME_MEASURES, MAIN_MEASURES
from measures import Bench
from naive_rules import plot_power_curves, report_naive_rules
from prohibitions import report_prohibitions
from small_changes import report_small_changes
from suites import EXTREME_SUITES, MAIN_SUITES, suites_in

_REQUESTS = 2000
_QUICK_REQUESTS = 100
_TABLES = (
    "means",
    "limits",
    "prohibitions",
    "small-changes",
    "incremental",
    "all-touched",
    "extremes",
    "naive",
)


def main() -> int:
    """Print the tables, and return the exit code."""
    arguments = _parse_arguments()
    requests = arguments.requests or (_QUICK_REQUESTS if arguments.quick else _REQUESTS)
    suites = suites_in(arguments.rates) if arguments.rates else MAIN_SUITES
    first_name, first_suite = next(iter(suites.items()))

    print(f"{requests:,} simulated pull requests a cell, at default settings.")
    are_met = []
    with ProcessPoolExecutor() as pool:
        bench = Bench(pool, requests, arguments.quick)
        if "means" in arguments.tables:
            are_met.append(bench.report("The mean and single cases", MAIN_MEASURES, suites))
        if "limits" in arguments.tables:
            are_met.append(report_limits(bench, suites))
        if "prohibitions" in arguments.tables:
            are_met.append(report_prohibitions(bench))
        if "small-changes" in arguments.tables:
            are_met.append(report_small_changes(bench, suites))
        if "incremental" in arguments.tables:
            are_met.append(report_incremental(bench, suites, SOME_CASES))
        if "all-touched" in arguments.tables:
            are_met.append(report_incremental(bench, suites, ALL_CASES))
        if "extremes" in arguments.tables:
            are_met.append(bench.report("Extreme suites", EXTREME_MEASURES, EXTREME_SUITES))
        if "naive" in arguments.tables:
            report_naive_rules(first_name, first_suite, requests)
        if arguments.plot:
            plot_power_curves(pool, first_name, first_suite, requests, arguments.plot)
    if all(are_met):
        print("\nThe targets are met.")
        return 0
    print("\nA target is MISSED: see the figures marked with !")
    return 1


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, help=f"pull requests a cell ({_REQUESTS:,})")
    parser.add_argument(
        "--quick", action="store_true", help="few pull requests, and targets that allow for that"
    )
    parser.add_argument("--tables", nargs="*", choices=_TABLES, default=_TABLES)
    parser.add_argument(
        "--rates", type=Path, help="other suites: a JSON object with a list of pass rates for each"
    )
    parser.add_argument("--plot", type=Path, help="also draw the power curves into this file")
    return parser.parse_args()


if __name__ == "__main__":
    sys.exit(main())
