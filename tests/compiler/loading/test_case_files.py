"""Files of cases in every format, and the problems that are reported in them."""

import csv
import io
import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gatewright.compiler.problems import Problems
from gatewright.compiler.readers.source import SourceFile
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.compiler.resolving.resolve import load_plan
from gatewright.spec.diagnostics import BadInput
from support import public_data

quick = settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def load(project, name, content, **eval):
    project.write(name, content if isinstance(content, bytes) else content.encode())
    manifest = {"kind": "Eval", "id": "suite", "cases": name, **eval}
    project.write("gatewright.yaml", json.dumps(manifest))
    return load_plan(project.root).evals["suite"].cases


def refusal(project, name, content, **eval):
    with pytest.raises(BadInput) as caught:
        load(project, name, content, **eval)
    (diagnostic,) = caught.value.diagnostics
    return diagnostic


CLEAN = (
    '{"id": "007", "input": "a, b", "expected": "1.50", "tags": ["x", "y"]}\n'
    '{"id": "b", "input": "日本", "expected": ["NO", "2026-01-02"]}\n'
)
ROWS = '007,"a, b",1.50,"x, y"\nb,日本,"[""NO"", ""2026-01-02""]",\n'
SAME = {
    "bom.jsonl": "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
    "numbers.jsonl": CLEAN.replace('"1.50"', '1.50, "rubric": null'),
    "list.json": "[\n\t" + CLEAN.strip().replace("\n", ",\n\t") + "\n]",
    "wrapped.json": '{"cases": [' + CLEAN.strip().replace("\n", ",") + "]}",
    "plain.yaml": (
        "- {id: 007, input: 'a, b', expected: 1.50, tags: [y, x]}\n"
        "- id: b\n  input: 日本\n  expected: [NO, 2026-01-02]\n"
    ),
    "plain.csv": "id,input,expected,tags\n" + ROWS,
    "EXCEL.CSV": ("\ufeffid,input,expected,tags\n" + ROWS).replace("\n", "\r\n"),
    "padded.csv": " ID , Input,EXPECTED ,Tags,,\n,,,\n" + ROWS + "\n,,,,,\n",
    "title.csv": "Input for the refund tests,,\nexported today\n\nid,input,expected,tags\n" + ROWS,
    "semicolons.csv": (
        'sep=;\nid;input;expected;tags\n007;a, b;1.50;x,y\nb;日本;"[""NO"",""2026-01-02""]"\n'
    ),
    "tabs.tsv": 'id\tinput\texpected\ttags\n007\ta, b\t1.50\tx;y\nb\t日本\t["NO", "2026-01-02"]\n',
}


@pytest.mark.parametrize("name", SAME)
def test_every_way_of_saving_gives_the_same_cases(project, name):
    def essence(cases):
        return [(case.id, case.input, case.checks, case.tags, case.fingerprint) for case in cases]

    assert essence(load(project, name, SAME[name])) == essence(load(project, "c.jsonl", CLEAN))


@pytest.mark.parametrize(
    ("name", "content", "code", "line", "words"),
    [
        ("c.csv", 'input,expected\nhi,{"a":1,"b":2}\n', "bad-row", 2, "double quotes"),
        ("c.csv", 'input,expected\na,b\n"open,b\nc,d\n', "bad-row", 3, "not closed"),
        ("c.csv", 'input,expected\n"a\nb",c\nd,\n', "no-check", 4, "no check"),
        ("c.csv", "input,expcted\na,b\nc,d\n", "unknown-key", 1, "`expected`?"),
        ("c.csv", "question,answer\na,b\n", "bad-header", 1, "fields"),
        ("c.csv", "input,expected,Expected\na,b,c\n", "duplicate-key", 1, "rename"),
        ("c.csv", "input,checks\na,contains b\n", "bad-row", 2, "JSON"),
        ("c.csv", "input,expected\n\ncafé,b\n".encode("cp1252"), "unreadable-file", 3, "UTF-8"),
        ("c.csv", "input,expected\na,b\n".encode("utf-16"), "unreadable-file", 1, "UTF-8"),
        ("c.jsonl", CLEAN + "{'input': 1}\n", "syntax", 3, "double quotes"),
        ("c.jsonl", CLEAN + '{"input": NaN, "expected": "a"}\n', "syntax", 3, "null"),
        ("c.jsonl", CLEAN + '{"input": "\\ud83d", "expected": "a"}\n', "syntax", 3, "surrogate"),
        ("c.jsonl", CLEAN + '{"input": 1, "input": 2}\n', "duplicate-key", 3, "twice"),
        ("c.jsonl", CLEAN + '{"input": "a", "input": "b"}\n', "duplicate-key", 3, "twice"),
        ("c.jsonl", CLEAN + '{"input": ' + "[" * 70 + "]" * 70 + "}", "over-limit", 3, "nested"),
        ("c.jsonl", CLEAN + "[" * 100_000, "over-limit", 3, "nested"),
        ("c.json", CLEAN, "syntax", 2, ".jsonl"),
        ("c.json", '[\n{"input": "a",\n "expected": {}}]', "wrong-type", 3, "`expected`"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_file_that_cannot_be_read_as_meant_names_the_cause(
    project, name, content, code, line, words
):
    diagnostic = refusal(project, name, content)
    assert (diagnostic.code, diagnostic.location.file.name, diagnostic.location.line) == (
        code,
        name,
        line,
    )
    assert words in diagnostic.message + diagnostic.hint


@pytest.mark.parametrize(
    ("name", "content"),
    [("c.jsonl", "\n"), ("c.json", "[]"), ("c.yaml", "# none\n"), ("c.csv", "input,expected\n")],
)
def test_a_file_without_cases_is_an_error(project, name, content):
    assert refusal(project, name, content).code == "empty-eval"


def test_fields_rename_and_the_rest_becomes_metadata(project):
    row = {"id": 1, "Q": {"text": "hi"}, "Gold Answer": ["a", "b"], "forbidden_terms": ["z"]}
    fields = {"input": "Q.text", "expected": "gold answer"}
    (case,) = load(project, "c.jsonl", json.dumps(row), fields=fields)
    assert (case.id, case.input) == ("1", "hi")
    assert [check.config for check in case.checks] == [["a", "b"], ["z"]]


@pytest.mark.parametrize("cell", ['"a, b"', '"[ ""a"", ""b"" ]"', "\"['a', 'b']\""])
def test_a_column_of_terms_holds_a_list(project, cell):
    (case,) = load(project, "c.csv", f"q,forbidden_terms\nhi,{cell}\n", fields={"input": "q"})
    assert case.checks[0].config == ["a", "b"]


def test_a_problem_in_a_renamed_field_points_at_the_field(project):
    row = '{"q": "hi", "gold": {"a": 1}}'
    diagnostic = refusal(project, "c.jsonl", row, fields={"input": "q", "expected": "gold"})
    assert diagnostic.location.column == row.index('{"a"') + 1


def test_ids_survive_reordering(project):
    rows = [f"{question},{answer}\n" for question, answer in ("a1", "b2", "b3", "c4", "c4")]

    def ids(rows):
        cases = load(project, "c.csv", "input,expected\n" + "".join(rows))
        return {case.id: case.fingerprint for case in cases}

    assert ids(rows) == ids(rows[::-1])
    assert len(ids(rows)) == 5


def test_public_data_sets_need_only_fields(project):
    for name, fields, count in [
        ("inspect/biology_qa.jsonl", {"input": "question", "expected": "answer"}, 20),
        ("inspect/dataset.json", {"expected": "target"}, 3),
        ("inspect/samples.csv", {"expected": "target"}, 1),
        ("openai-evals/reverse_string.jsonl", {"expected": "ideal"}, 10),
        ("openai-evals/test_fuzzy_match.jsonl", {"expected": "ideal"}, 3),
    ]:
        file = public_data(f"datasets/{name}")
        assert len(load(project, file.name, file.read_bytes(), fields=fields)) == count


characters = st.characters(codec="utf-8")
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(characters),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(characters), inner),
    max_leaves=8,
)


@quick
@given(value=values.filter(lambda value: value is not None))
def test_any_json_input_arrives_unchanged_from_jsonl_and_yaml(project, value):
    row = {"input": value, "expected": "x"}
    (from_json,) = load(project, "c.jsonl", json.dumps(row, ensure_ascii=False))
    (from_yaml,) = load(project, "c.yaml", json.dumps([row]))
    assert from_json.input == from_yaml.input == value
    assert from_json.fingerprint == from_yaml.fingerprint


@quick
@given(
    text=st.text(st.characters(codec="utf-8", exclude_characters="\r\0")).filter(str.strip),
    separator=st.sampled_from(",;\t"),
)
def test_any_cell_that_a_spreadsheet_writes_is_read_back(project, text, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([["input", "expected"], [text, "x"]])
    (case,) = load(project, "c.csv", file.getvalue())
    assert case.input == text.strip()


@settings(quick, max_examples=400)
@given(st.text("ab:-[]{},&*!|>'\"#%? \n\t\\<0.", max_size=30))
def test_any_text_is_yaml_or_a_diagnostic(text):
    problems = Problems()
    parsed = read_yaml(SourceFile(Path("x.yaml"), text), problems)
    if parsed.broken:
        with pytest.raises(BadInput):
            problems.finish()
    for document in parsed.documents:
        assert document.place.location.line <= text.count("\n") + 1


@pytest.mark.parametrize("scorer", ["contains", "regex", "number"])
def test_a_plain_row_is_the_case_that_a_fuller_row_makes(project, scorer):
    def case_of(**more):
        row = {"id": " a ", "input": "é\n", "expected": "4", **more}
        project.define([row], "answer = str", eval={"scorer": scorer})
        (case,) = load_plan(project.root).evals["suite"].cases
        return case._replace(place=None)

    assert case_of() == case_of(min_trials=1)
