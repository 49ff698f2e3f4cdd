"""What the new default of `on_inconclusive` means for reports, acceptances and stored verdicts."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from scripted import baselined, define, judged, verdicts

# Release 0.1.0 exported each of these, after a check of a project of `scripted`.
BUNDLES = Path(__file__).parent / "bundles_of_0_1"
# Five trials of one flaky case can rule nothing out.
TOO_FEW = {"baseline_trials": 5, "max_trials": 5}


@pytest.mark.parametrize(
    ("keys", "code", "icon", "label", "level"),
    [
        ({}, 3, "❌", "inconclusive", "error"),
        ({"on_inconclusive": "warn"}, 0, "⚠️", "warning", "warning"),
    ],
)
def test_every_report_agrees_on_whether_inconclusive_blocks(
    project, keys, code, icon, label, level
):
    baselined(project, 1, TOO_FEW | keys, c0="YNYYN")
    files = ["--summary", "../summary.md", "--junit", "../junit.xml", "--results", "../all.json"]
    out = project("gate", "--format", "github", *files, code=code).out
    assert f"{label}: no regression was shown" in out
    assert f"::{level} " in out
    (gate,) = json.loads(project.read("../all.json"))["gates"]
    assert (gate["verdict"], gate["blocks"]) == ("inconclusive", bool(code))
    assert f"{icon} Eval gates: inconclusive" in project.read("../summary.md")
    assert ("<failure" in project.read("../junit.xml")) == bool(code)
    project("artifacts", "judge", code=code)


def accept(project, base):
    project("baseline", "update", "check", "--new-cases", "--accept", "Why", "--base", base)


def test_warn_needs_an_acceptance_of_its_own(project):
    baselined(project, 10)
    base = project.commit()
    define(project, 10, tolerance=0.04)
    accept(project, base)
    judged(project, "pass", "--base", base)

    define(project, 10, tolerance=0.04, on_inconclusive="warn")
    gate = judged(project, "fail", "--base", base)
    assert "it loosens `on_inconclusive` from `fail` to `warn`" in gate["lowered"]
    accept(project, base)
    assert judged(project, "pass", "--base", base)["accepted"] == "Why"


def test_taking_warn_out_counts_at_once(project):
    baselined(project, 1, TOO_FEW | {"on_inconclusive": "warn"}, c0="YNYYN")
    base = project.commit()
    define(project, 1, **TOO_FEW)
    assert judged(project, "inconclusive", "--base", base)["lowered"] == []


@pytest.mark.parametrize("is_accepted", [False, True])
def test_an_edit_of_control_counts_only_once_it_is_merged(project, is_accepted):
    baselined(project, 10, {"control": False, "max_tokens_growth": 0.2})
    base = project.commit()
    define(project, 10, max_tokens_growth=0.3 if is_accepted else 0.2)
    if is_accepted:
        accept(project, base)
    # The old agent spends as much, so pairs would excuse the growth.
    drift = {"TOKENS": "200"}
    assert (
        verdicts(judged(project, "fail", "--base", base, env=drift))["max_tokens_growth"] == "fail"
    )
    # That check would be continued.
    shutil.rmtree(project.root / ".gatewright")
    judged(project, "pass", "--base", base)
    judged(project, "pass", "--base", project.commit(), env=drift)


@pytest.mark.parametrize(
    ("name", "verdict", "code"),
    [
        ("pass", "pass", 0),
        ("passes-nothing", "pass", 0),
        ("warns", "inconclusive", 0),
        ("blocks", "inconclusive", 3),
        ("control", "fail", 3),
    ],
)
def test_a_bundle_of_0_1_keeps_its_verdict_and_exit_code(project, name, verdict, code):
    gate = project("artifacts", "judge", BUNDLES / f"{name}.zip", "--json", code=code).gate
    assert (gate["verdict"], gate["blocks"]) == (verdict, bool(code))
    assert "was not reached again" in gate["findings"][-1]["message"]


def forge_pass(file, **changes):
    judged = json.loads(file.read_bytes())
    judged.pop("method", None)
    judged["result"] |= {"verdict": "pass", "blocks": False, **changes}
    file.write_text(json.dumps(judged))


def test_a_forged_verdict_of_0_1_is_contradicted_by_its_findings_or_its_trials(project):
    zipfile.ZipFile(BUNDLES / "fail.zip").extractall(project.root / "run")
    forge_pass(project.root / "run/judged.json")
    project("artifacts", "judge", "run", code=3)
    forge_pass(project.root / "run/judged.json", findings=[])
    assert "the mean score fell by 0.500" in project("artifacts", "judge", "run", code=3).out


def test_a_verdict_of_0_1_does_not_hold_for_other_trials(project):
    zipfile.ZipFile(BUNDLES / "warns.zip").extractall(project.root / "run")
    project.write("run/trials.jsonl", "\n".join(project.lines("run/trials.jsonl")[1:]) + "\n")
    gate = project("artifacts", "judge", "run", "--json", code=2).gate
    assert verdicts(gate)["trials"] == "unknown"


def test_a_new_verdict_without_its_method_is_still_reached_again(project):
    baselined(project, 1, TOO_FEW, c0="YNYYN")
    file = Path(judged(project, "inconclusive")["run"], "judged.json")
    forge_pass(file, findings=[])
    assert project("artifacts", "judge", "--json", code=3).gate["verdict"] == "inconclusive"


def test_a_run_that_no_gate_made_names_the_gate_as_its_remedy(project):
    baselined(project, 4, {"baseline_trials": 10}, c0="YN", c1="YN")
    project.run()
    assert "run `gatewright gate check`" in project("artifacts", "judge", code=3).out


def test_a_run_that_passed_beside_the_old_agent_can_be_promoted(project):
    baselined(project, 10, {"max_tokens_growth": 0.2})
    project.commit()
    judged(project, "pass", env={"TOKENS": "200"})
    assert project("promote", "--json").json["promoted"]
