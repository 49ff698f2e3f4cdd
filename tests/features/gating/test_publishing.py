"""The summary, annotations and JUnit file that `gatewright gate` writes."""

import json
import shlex
from xml.etree import ElementTree

import pytest

from answering import answers, baselined
from support import Project


def test_every_form_of_report_leads_to_the_broken_case(project, tmp_path):
    app = Project(project.root / "my app")
    baselined(app, gate={"deterministic": False})
    app.commit()
    answers(app, c="Sorry, @all")
    files = "--summary", tmp_path / "summary.md", "--junit", tmp_path / "out/junit.xml"
    out = app("gate", "--base", "main", "--format", "github", *files, code=3).out

    assert "::error file=my app/cases.jsonl,line=3,title=Gate check%3A c regressed::" in out
    summary = (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert "| `check` | ❌ fail | 1.000 → 0.750 | -0.250 (-0." in summary
    assert "| `ask c` | `yes` | `Sorry, @all` |" in summary
    assert "`file:answers.json` edited" in summary
    (suite,) = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    failed = {test.get("name"): test.find("failure") is not None for test in suite}
    assert failed == {"(verdict)": True, "a": False, "b": False, "c": True, "d": False}

    _, folder, _, _, *arguments = shlex.split(summary.split("```sh\n")[1].splitlines()[0])
    assert "--seed" in arguments
    assert "regressed c" in Project(project.root / folder)(*arguments, code=3).out


@pytest.mark.parametrize("option", ["--summary", "--junit", "--results"])
def test_the_verdict_is_printed_though_a_file_cannot_be_written(project, option):
    baselined(project)
    answers(project, a="no")
    project.write("taken", "a file, where a folder is needed")
    arguments = "gate", option, "taken/report"

    printed = project(*arguments, "--format", "github", code=1)
    assert "Gate check: FAIL" in printed.out and "title=Gate check%3A fail::" in printed.out
    assert "taken" in printed.err
    # Standard output still holds exactly one document.
    assert json.loads(project(*arguments, "--json", code=1).out)["valid"] is False


def test_every_element_of_the_junit_file_has_a_time(project, tmp_path):
    cases = [{"id": "slow", "input": "0.2", "expected": "0.2"}, {"input": "0", "expected": "0"}]
    project.define(cases, "import time\nanswer = lambda text: time.sleep(float(text)) or text")
    project("baseline", "update")
    project("gate", "--junit", tmp_path / "junit.xml")
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    (suite,) = root
    seconds = {test.get("name"): float(test.get("time")) for test in suite}
    assert seconds["slow"] >= 0.2 and seconds["(verdict)"] == 0
    assert (
        float(root.get("time")) == float(suite.get("time")) == pytest.approx(sum(seconds.values()))
    )
