"""What the terminal, the summary, the annotations and JUnit all say of a verdict's parts."""

from gatewright.compiler.plan import Inspector
from gatewright.gates.verdict import CaseChange, GateResult, Inspection, Preflight, StoredDiagnostic
from gatewright.output.cases import describe_passes
from gatewright.output.earlier_answers import (
    answer_facts,
    describe_earlier_runs,
    pair_remarks,
    step_lines,
)
from gatewright.spec.diagnostics import counted, listed

_WHAT_IS_EXAMINED: dict[Inspector, str] = {"lint": "file", "contracts": "contract", "check": "gate"}


def is_broken(case: CaseChange, result: GateResult) -> bool:
    """Return whether a case is to be marked as a reason why its gate did not pass.

    A case that is only worse proves nothing alone, so it counts only if the mean score fell.
    """
    if case.change == "worse":
        return any(
            finding.rule == "drop_to_catch" and finding.verdict == "fail"
            for finding in result.findings
        )
    return case.change in ("regressed", "failing")


def describe_case(case: CaseChange) -> list[str]:
    """Return a line that says how a case changed, and one for each text that is kept of it."""
    lines = [f"{case.change}: {describe_passes(case)}"]
    lines += [f"{label}: {text}" if label else f"  {text}" for label, text in case.details or ()]
    texts = {
        "reason": None if case.details else case.reason,
        "input": case.input,
        **answer_facts(case),
    }
    for name, text in texts.items():
        if text is not None:
            lines.append(f"{name}: {text}")
    if case.earlier:
        lines += [f"step: {line}" for line in step_lines(case.earlier)]
        lines += [f"note: {each}" for each in (*pair_remarks(case), *describe_earlier_runs([case]))]
    return lines


def describe_owed_eval(preflight: Preflight) -> str:
    """Return why a gate is owed a live eval, and how to settle that."""
    remedy = f"run `gatewright baseline update {preflight.id}` and commit the baseline"
    return f"{listed(preflight.owed)} changed since its last live run; {remedy}"


def describe_ungated_prose(inspection: Inspection) -> str:
    """Return which skills and agents are owed a live eval that no gate can give."""
    return f"the prose of {listed(inspection.owed)} changed, and no live gate runs it"


def describe_counts(inspection: Inspection) -> str:
    """Return how much an inspection examined and found, such as `3 files, 1 error, 0 warnings`."""
    examined = counted(inspection.examined, _WHAT_IS_EXAMINED[inspection.id])
    errors = counted(inspection.errors, "error")
    warnings = counted(inspection.warnings, "warning")
    return f"{examined}, {errors}, {warnings}"


def describe_problem(problem: StoredDiagnostic) -> str:
    """Return a problem on one line: its place, its message, its code and its hint."""
    text = f"{problem.message} [{problem.code}]; {problem.hint}"
    if problem.position:
        return f"{problem.position.file}:{problem.position.line}: {text}"
    return text
