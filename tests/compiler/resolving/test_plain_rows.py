"""A row of a few texts is resolved without its model, and must come out the same."""

import pytest

from gatewright.compiler.resolving.resolve import load_plan

ROWS = [
    {"id": " a ", "input": 'é "\\\n😀', "expected": "1.5"},
    {"id": 7, "input": "x", "expected": " 2 ", "tags": ["b ", "a", "b", ""]},
    {"input": "y", "expected": "3", "tags": "one"},
    {"input": "z", "expected": "4", "tags": []},
]


@pytest.mark.parametrize(
    "settings",
    [{}, {"literal": True}, {"scorer": "number"}, {"checks": {"forbidden_terms": ["sorry"]}}],
)
def test_a_plain_row_is_the_same_case(project, settings):
    def cases_of(rows):
        project.define(rows, "answer = str", eval=settings)
        cases = load_plan(project.root).eval("suite").cases
        return [
            case._replace(place=None, checks=[each._replace(place=None) for each in case.checks])
            for case in cases
        ]

    assert cases_of(ROWS) == cases_of([row | {"min_trials": 1} for row in ROWS])
