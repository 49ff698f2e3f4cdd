"""The severities and the order of the findings of `gatewright check`."""

import pytest

from gatewright.features.health.findings import (
    CATEGORIES,
    CheckCode,
    reaches_threshold,
    report_order,
)
from gatewright.spec.diagnostics import Diagnostic


def test_every_code_has_a_category():
    assert set(CATEGORIES) == set(CheckCode)


@pytest.mark.parametrize(
    ("threshold", "failing"),
    [
        ("info", ["info", "warning", "error"]),
        ("warning", ["warning", "error"]),
        ("critical", ["error"]),
        ("none", []),
    ],
)
def test_a_threshold_is_reached_by_its_own_severity_and_by_worse_ones(threshold, failing):
    findings = [
        Diagnostic(CheckCode.DRAFT, "", severity=severity)
        for severity in ("info", "warning", "error")
    ]
    reached = [finding.severity for finding in findings if reaches_threshold(finding, threshold)]
    assert reached == failing


def test_findings_are_listed_by_severity_and_then_by_category():
    in_order = [
        Diagnostic(CheckCode.CASE_ID, ""),
        Diagnostic(CheckCode.DRAFT, ""),
        Diagnostic(CheckCode.CANNED_ANSWER, "", severity="warning"),
        Diagnostic(CheckCode.LONG_FILE, "", severity="info"),
    ]
    backwards = list(reversed(in_order))
    assert sorted(backwards, key=report_order) == in_order
