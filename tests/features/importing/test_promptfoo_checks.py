"""What promptfoo's assertions mean once they are checks."""

import re

import pytest

from gatewright.features.importing.promptfoo.checks import checks_for
from gatewright.features.importing.promptfoo.tables import parse_assertion_cell


def passes(checks, output):
    """Return whether the output matches the pattern of every check."""
    return all(re.search(check["regex"], output) for check in checks)


@pytest.mark.parametrize(
    ("assertion_type", "value", "accepted", "rejected"),
    [
        ("contains", 4, "42", "5"),
        ("contains", "a.b", "a.b", "axb"),
        ("icontains", "Paris", "in PARIS", "Rome"),
        ("contains-any", "a, b", "b", "c"),
        ("contains-all", ["a", "b"], "b\na", "a"),
        ("starts-with", "Dear", "Dear Ann", "Oh\nDear"),
        ("regex", r"\d+", "7", "seven"),
    ],
)
def test_a_text_assertion_and_its_negation_decide_oppositely(
    assertion_type, value, accepted, rejected
):
    checks = checks_for(assertion_type, value)
    assert passes(checks, accepted)
    assert not passes(checks, rejected)

    negated_checks = checks_for(f"not-{assertion_type}", value)
    assert passes(negated_checks, rejected)
    assert not passes(negated_checks, accepted)


@pytest.mark.parametrize(
    ("cell", "assertion_type", "value"),
    [
        ("Paris", "equals", "Paris"),
        ("python", "equals", "python"),
        ("note: Paris", "equals", "note: Paris"),
        ("not-icontains: Paris", "not-icontains", "Paris"),
        ("similar(0.8): Paris", "similar", "Paris"),
        ("is-json", "is-json", None),
        ("moderation", "moderation", None),
    ],
)
def test_a_cell_is_an_expected_answer_unless_it_names_a_type(cell, assertion_type, value):
    assert parse_assertion_cell(cell) == {"type": assertion_type, "value": value}
