"""The rule `must_pass_tags`: every trial of a case with one of the tags must pass."""

from collections.abc import Mapping

from gatewright.compiler.plan import Case
from gatewright.gates.rules.judgement import Judgement
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.results import Results
from gatewright.spec.diagnostics import listed
from gatewright.spec.gate import GateManifest


def must_pass_results(
    rules: GateManifest, cases: Mapping[str, Case], results: Results
) -> dict[str, CaseResult]:
    """Return the results of the cases that have one of the tags."""
    tags = set(rules.must_pass_tags)
    return {
        case_id: results.cases[case_id]
        for case_id, case in cases.items()
        if case_id in results.cases and not tags.isdisjoint(case.tags)
    }


def judge_must_pass(results: Mapping[str, CaseResult], judgement: Judgement) -> bool:
    """Add a finding unless every trial of these cases passed, and return whether all did."""
    failing = [case_id for case_id, case in results.items() if case.passes < case.measured]
    if failing:
        judgement.add("must_pass_tags", "fail", f"{listed(failing)} must always pass, and did not")
        for case_id in failing:
            if judgement.changes.get(case_id) != "regressed":
                judgement.changes[case_id] = "failing"
        return False

    unknown = [case_id for case_id, case in results.items() if case.unknown]
    if unknown:
        message = f"{listed(unknown)} must always pass, and was not measured"
        judgement.add("must_pass_tags", "unknown", message)
        return False
    return True
