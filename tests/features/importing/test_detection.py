"""`gatewright import` recognises each tool's files, and refuses any other."""

import pytest

from support import public_data


@pytest.mark.parametrize(
    ("name", "cases", "lines"),
    [
        ("promptfoo/simple-csv.tests.csv", 4, []),
        ("promptfoo/simple-test.promptfooconfig.yaml", 5, [2, 3, 34, 38, 52]),
        ("pydantic-evals/time_range_v1.yaml", 10, [2, 12, 23, 36, 46, 54, 62, 73, 83, 92, 104]),
        ("adk/eval_data1.evalset.json", 6, [1, 25, 43, 108, 117]),
        ("adk/order_query.test.json", 4, [1]),
    ],
)
def test_public_files_import_with_what_is_left_at_its_line(project, name, cases, lines):
    document = project("import", public_data(f"datasets/{name}"), "--json").json
    assert document["cases"] == cases
    assert [warning["line"] for warning in document["diagnostics"]] == lines
    project("validate")


@pytest.mark.parametrize("content", ["", "a: 1", "cases: [", "cases: 3", "[[]]", "tests: [3]"])
def test_what_cannot_be_imported_is_refused_and_nothing_is_written(project, content):
    project.write("other.yaml", content)
    assert "other.yaml" in project("import", "other.yaml", code=1).text
    assert not (project.root / "gatewright.yaml").exists()
