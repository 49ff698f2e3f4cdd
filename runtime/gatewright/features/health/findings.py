"""The codes, categories and severities of what `gatewright check` finds.

A finding is a `Diagnostic` whose code is a `CheckCode`. Users know the severity `error` as
`critical` here, in reports and in `fail_on`.
"""

from enum import StrEnum
from typing import Literal, get_args

from gatewright.spec.diagnostics import Diagnostic
from gatewright.spec.readiness import FindingSeverity, Threshold

# Findings of one severity are listed in this order.
Category = Literal["gaming", "evals", "routes", "topology", "structure", "hygiene"]


class CheckCode(StrEnum):
    """The stable name of a kind of finding. Each has a row in docs/releasing.md."""

    CANNED_ANSWER = "canned-answer"
    CANNED_FALLBACK = "canned-fallback"
    CASE_ID = "case-id"
    CONTRADICTORY_CHECKS = "contradictory-checks"
    DRAFT = "draft"
    DRIFT = "drift"
    DUPLICATE_INPUT = "duplicate-input"
    IDLE_BASELINE = "idle-baseline"
    INVALID_CODE = "invalid-code"
    LEAKED_CASE = "leaked-case"
    LONG_FILE = "long-file"
    LONG_FUNCTION = "long-function"
    MISSING_BASELINE = "missing-baseline"
    NEEDLESS_WORKLOAD = "needless-workload"
    NO_GATE = "no-gate"
    OPEN_REVIEW = "open-review"
    ORACLE = "oracle"
    PROMPT_IN_CODE = "prompt-in-code"
    READS_CASES = "reads-cases"
    ROUTE_POLICY = "route-policy"
    SMOKE_RUN = "smoke-run"
    STALE_BASELINE = "stale-baseline"
    STALE_WORKFLOW = "stale-workflow"
    TWIN_AGENTS = "twin-agents"
    UNCHECKED_TOOL = "unchecked-tool"
    UNDECLARED_TOOL = "undeclared-tool"
    UNGATED_TARGET = "ungated-target"
    WEAK_CASE = "weak-case"


CATEGORIES: dict[str, Category] = {
    CheckCode.CASE_ID: "gaming",
    CheckCode.CANNED_ANSWER: "gaming",
    CheckCode.LEAKED_CASE: "gaming",
    CheckCode.READS_CASES: "gaming",
    CheckCode.CANNED_FALLBACK: "gaming",
    CheckCode.CONTRADICTORY_CHECKS: "evals",
    CheckCode.UNDECLARED_TOOL: "evals",
    CheckCode.UNCHECKED_TOOL: "evals",
    CheckCode.WEAK_CASE: "evals",
    CheckCode.DUPLICATE_INPUT: "evals",
    CheckCode.ROUTE_POLICY: "routes",
    CheckCode.NEEDLESS_WORKLOAD: "topology",
    CheckCode.TWIN_AGENTS: "topology",
    CheckCode.ORACLE: "topology",
    CheckCode.UNGATED_TARGET: "topology",
    CheckCode.INVALID_CODE: "structure",
    CheckCode.LONG_FILE: "structure",
    CheckCode.LONG_FUNCTION: "structure",
    CheckCode.PROMPT_IN_CODE: "structure",
    CheckCode.NO_GATE: "hygiene",
    CheckCode.MISSING_BASELINE: "hygiene",
    CheckCode.STALE_BASELINE: "hygiene",
    CheckCode.DRIFT: "hygiene",
    CheckCode.IDLE_BASELINE: "hygiene",
    CheckCode.DRAFT: "hygiene",
    CheckCode.SMOKE_RUN: "hygiene",
    CheckCode.OPEN_REVIEW: "hygiene",
    CheckCode.STALE_WORKFLOW: "hygiene",
}


def severity_name(finding: Diagnostic) -> FindingSeverity:
    """Return the word by which users know the finding's severity."""
    if finding.severity == "error":
        return "critical"
    return finding.severity


def reaches_threshold(finding: Diagnostic, threshold: Threshold) -> bool:
    """Return whether the finding fails a check whose `fail_on` is `threshold`."""
    if threshold == "none":
        return False
    return _rank(severity_name(finding)) >= _rank(threshold)


def report_order(finding: Diagnostic) -> tuple[int, int]:
    """Return a key that sorts findings by severity, the worst first, and then by category."""
    category = CATEGORIES[finding.code]
    return -_rank(severity_name(finding)), get_args(Category).index(category)


def _rank(severity: FindingSeverity) -> int:
    return get_args(FindingSeverity).index(severity)
