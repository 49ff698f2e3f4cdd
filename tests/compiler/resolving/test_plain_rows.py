"""A row of a few texts is resolved without its model, and must come out the same."""

import random

import pytest

from gatewright.compiler.resolving.resolve import load_plan

ROWS = [
    {"id": " a ", "input": 'é "\\\n😀', "expected": "1.5"},
    {"id": 7, "input": "x", "expected": " 2 ", "tags": ["b ", "a", "b", ""]},
    {"input": "y", "expected": "3", "tags": "one"},
    {"input": "z", "expected": "4", "tags": []},
]
PIECES = ["a", "B", " ", "é", "😀", '"', "\\\\", "\n", "\x7f", "\u2028", "/", "7"]


def random_rows(count):
    chance = random.Random(23)

    def text():
        return "".join(chance.choices(PIECES, k=chance.randrange(4)))

    for number in range(count):
        row = {"input": f"{text()}{number}", "expected": f"{text()}x{text()}"}
        if chance.random() < 0.7:
            row["id"] = chance.choice([number, number + 0.5, f" c{number} "])
        if chance.random() < 0.5:
            row["tags"] = chance.choice([text(), [text(), text()]])
        yield row


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"literal": True},
        {"scorer": "number"},
        {"scorer": "regex"},
        {"checks": {"forbidden_terms": ["sorry"], "contains": "x", "regex": "a+"}},
    ],
)
def test_a_plain_row_is_the_same_case(project, settings):
    def cases_of(rows):
        project.define(rows, "answer = str", eval=settings)
        cases = load_plan(project.root).eval("suite").cases
        return [
            case._replace(place=None, checks=[each._replace(place=None) for each in case.checks])
            for case in cases
        ]

    rows = ROWS if settings.get("scorer") == "number" else [ROWS[0], *random_rows(100)]
    assert cases_of(rows) == cases_of([row | {"min_trials": 1} for row in rows])
