"""Files of many cases are written and read in pieces, and come out as if that were done at once."""

import io
import json
import re
import shutil

import pytest

from gatewright.compiler.resolving.resolve import load_plan
from gatewright.gates.baselines.baseline import Baseline, baseline_text, parse_baseline
from gatewright.gates.stored.judged import Judged
from gatewright.runtime.records.examples import MOST_IN_MEMORY, Examples, ExampleTrial
from gatewright.runtime.records.long_json import (
    BATCH,
    COMPACT,
    INDENTED,
    ONE_LINE,
    Batched,
    lazy_dump,
    long_fingerprint,
)
from gatewright.runtime.records.long_json_reader import WINDOW, read_long
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.stored_cases import Cases
from gatewright.spec.fingerprint import fingerprint

COUNT = BATCH + 200
SECRET = "k9Xq27vLm4Tz81Pw"


def test_pieces_make_the_text_that_json_would():
    numbers = {f"n{number}": [number, {"é": "a\nb"}] for number in range(2 * BATCH + 1)}
    whole = {"z": 1, "deep": [{"b": numbers, "a": []}, None], "list": list(numbers), "none": []}
    lazy = whole | {"list": Batched(list(numbers)), "none": Batched([])}
    assert "".join(ONE_LINE.pieces(lazy)) == json.dumps(whole)
    assert "".join(INDENTED.pieces(lazy)) == json.dumps(whole, indent=2)
    assert "".join(COMPACT.pieces(lazy)) == json.dumps(whole, separators=(",", ":"))
    assert long_fingerprint(lazy) == fingerprint(whole)


def stored_cases():
    case = {"input": 'é "}, {', "metrics": ["expected"]}
    cases = {f"c{number}": case for number in range(5000)}
    return {"cases": cases | {"long": case | {"input": "é" * 3 * WINDOW}}, "format": 1}


@pytest.mark.parametrize("indent", [None, 1])
def test_a_long_file_is_read_whatever_its_layout(indent):
    content = json.dumps(stored_cases(), indent=indent, ensure_ascii=False).encode()
    assert read_long(io.BytesIO(content), Cases) == Cases.model_validate_json(content)
    assert read_long(io.BytesIO(content), Cases, without=["cases"]) == Cases(format=1, cases={})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (', "c2500"', ' "c2500"'),
        ('"c2500":', '"c2500"'),
        ('"c2500"', "2500"),
        ('"c2500": {"input"', '"c2500": {"output"'),
        ('"format": 1}', '"format": 1'),
        ('"format": 1}', '"format": 1,}'),
        ('"format": 1}', '"format": 1} 2'),
        ('"format": 1}', '"format": 2}'),
    ],
)
def test_a_long_file_with_a_fault_is_left_to_be_read_whole(old, new):
    stream = io.BytesIO(json.dumps(stored_cases()).replace(old, new).encode())
    assert read_long(stream, Cases) is None
    assert stream.read(2) == b'{"'


def test_a_byte_order_mark_is_judged_as_in_a_short_file():
    assert read_long(io.BytesIO(json.dumps(stored_cases()).encode("utf-8-sig")), Cases) is None


def test_a_gate_of_many_cases_stores_and_reports_them_all(project):
    cases = [{"id": f"c{n}", "input": f"<{n}>", "expected": str(n)} for n in range(COUNT)]
    project.define(cases, "answer = lambda text: text")
    project("baseline", "update")
    text = project.read("baselines/check.json")
    baseline = Baseline.model_validate_json(text)
    assert re.findall(r'^    "(c\d+)": {.*},?$', text, re.M) == sorted(baseline.cases)
    assert baseline_text(baseline) == text
    from_windows = text.replace("\n", "\r\n").encode("utf-8-sig")
    assert parse_baseline(from_windows, project.root) == baseline
    whole = baseline.model_dump(mode="json", exclude_defaults=True)
    assert long_fingerprint(lazy_dump(baseline, exclude_defaults=True)) == fingerprint(whole)

    project.write("agent.py", f"answer = lambda text: text if text == '<0>' else '{SECRET}'")
    printed = project("gate", "--json", "--results", "results.json", code=3)
    assert printed.out == json.dumps(printed.json, indent=2) + "\n"
    assert project.read("results.json") == json.dumps(printed.json) + "\n"
    (result,) = printed.json["gates"]
    assert [case["id"] for case in result["cases"]] == [case["id"] for case in cases[1:]]
    assert [case["input"] for case in result["cases"]] == [case["input"] for case in cases[1:]]
    assert {case["output"] for case in result["cases"]} == {SECRET}
    for name, model in {"run.json": Run, "judged.json": Judged, "cases.json": Cases}.items():
        stored = project.read(f"{result['run']}/{name}")
        at_once = model.model_validate_json(stored).model_dump_json()
        assert stored == at_once.replace('"turns":[],', "") + "\n"

    project("report", "-o", "page.html", env={"LATER_API_KEY": SECRET})
    data = json.loads(re.search(r'id="data">(.*?)</script>', project.read("page.html"))[1])
    [page] = data["gates"]
    assert [case["id"] for case in page["cases"]] == [case["id"] for case in cases[1:] + cases[:1]]
    last_broken = page["cases"][-2]
    assert last_broken["trials"][0]["output"] == "[LATER_API_KEY]"
    assert last_broken["earlier"]["output"] == f"<{COUNT - 1}>"

    project.write("baselines/check.json", text.replace('    "c600"', '<<<<<<< HEAD\n    "c600"'))
    assert "it has a merge conflict" in project("gate", code=1).err


def test_examples_beyond_those_in_memory_come_back_whole():
    def example(number):
        return ExampleTrial("failed", f"é\n{number}", "why", False, details=[("got", "it")])

    examples = Examples()
    last = MOST_IN_MEMORY + 9
    for number in range(last + 1):
        examples[str(number)] = example(number)
    assert examples[str(last - 3)] == example(last - 3)
    examples["0"] = example("worse")
    assert list(examples.values()) == [example("worse"), *map(example, range(1, last + 1))]


@pytest.mark.parametrize(
    ("file", "old", "new", "is_shared"),
    [
        ("gatewright.yaml", '"concurrency": 2', '"concurrency": 3', True),
        ("gatewright.yaml", '"scorer": "contains"', '"scorer": "number"', False),
        ("cases.jsonl", '"expected": "7"', '"expected": "8"', False),
    ],
)
def test_a_copy_shares_a_large_eval_only_if_it_is_the_same(
    project, tmp_path_factory, file, old, new, is_shared
):
    cases = [{"input": f"say {number}", "expected": str(number)} for number in range(COUNT)]
    project.define(cases, "answer = lambda text: text", eval={"scorer": "contains"})
    copy = shutil.copytree(project.root, tmp_path_factory.mktemp("copy") / "tree")
    project.write(file, project.read(file).replace(old, new))
    checkout = load_plan(project.root, project.root)
    copied = load_plan(copy, copy, checkout)
    assert (copied.evals["suite"] is checkout.evals["suite"]) == is_shared


def test_a_copy_shares_the_equal_cases_of_a_large_eval(project, tmp_path_factory):
    cases = [{"id": f"c{n}", "input": f"say {n}", "expected": str(n)} for n in range(COUNT)]
    project.define(cases, "answer = lambda text: text")
    copy = shutil.copytree(project.root, tmp_path_factory.mktemp("copy") / "tree")
    edits = {7: {"expected": "8"}, 8: {"tags": ["new"]}, 9: {"min_trials": 3}}
    project.define([case | edits.get(n, {}) for n, case in enumerate(cases)][:-1])
    checkout = load_plan(project.root, project.root)
    own = checkout.evals["suite"]

    copied = load_plan(copy, copy, checkout).evals["suite"]
    apart = [case for case in copied.cases if case is not own.by_id.get(case.id)]
    assert [case.id for case in apart] == ["c7", "c8", "c9", f"c{COUNT - 1}"]
    assert (apart[0].expected, apart[1].tags, apart[2].min_trials) == ("7", (), 1)
    assert load_plan(copy, copy, checkout, needs_own_cases=False).evals["suite"] is own


def test_a_very_long_file_is_quoted_as_it_was_read(project):
    cases = [{"id": f"c{n}", "input": "é" * 2**19, "expected": str(n)} for n in range(9)]
    lines = [json.dumps(case, ensure_ascii=False) for case in cases]
    project.define(cases, "answer = lambda text: text")
    project.write("cases.jsonl", "\r\n".join(lines).encode())
    suite = load_plan(project.root).evals["suite"]
    project.write("cases.jsonl", "")

    for index in (8, 0, 4):
        location = (suite.cases[index].place / "id").location
        assert (location.line, location.column) == (index + 1, 8)
        assert location.source_line == lines[index]
