"""Bundles and reports that are written out of a stored run."""

import zipfile

import pytest

from support import Project

from ..samples import NOISY


@pytest.mark.parametrize(("chance", "code"), [("0.95", 0), ("0.05", 3)])
def test_a_bundle_is_judged_alike_where_there_is_no_project(project, tmp_path, chance, code):
    project.write("weak.txt", "c0")
    cases = [{"id": f"c{n}", "input": f"c{n}", "expected": "yes"} for n in range(20)]
    agent = {"prompts": {"skill": {"text": "0.95"}}}
    project.define(cases, NOISY, agent=agent, gate={"deterministic": False})
    project("baseline", "update")
    project.edit("gatewright.yaml", "0.95", chance)
    here = project("gate", "--seed", 5, "--json", code=code).gate
    project("artifacts", "export", "-o", bundle := tmp_path / "run.zip")
    elsewhere = Project(tmp_path / "elsewhere")
    there = elsewhere("artifacts", "judge", bundle, "--json", code=code).gate
    same = "verdict", "findings", "evidence", "summary", "trials"
    assert [there[key] for key in same] == [here[key] for key in same]
    assert elsewhere("artifacts", "show", bundle, "--case", "c0", "--json").json["trials"]
    elsewhere("report", bundle)

    # The verdict comes from the trials, and not from the one that is stored.
    zipfile.ZipFile(bundle).extractall(elsewhere.root / "run")
    elsewhere.write("run/trials.jsonl", b"")
    elsewhere("artifacts", "judge", "run", code=2)
    bundle.write_bytes(bundle.read_bytes()[:200])
    assert "cannot read the bundle" in elsewhere("artifacts", "judge", bundle, code=1).text


def test_no_output_replaces_a_file_of_the_user(doubler):
    doubler("gate")
    doubler.write("dist/SHA256SUMS", "mine")
    doubler("assurance", "report", "-o", "dist", code=1)
    for command in (["report"], ["artifacts", "export"]):
        assert "did not write it" in doubler(*command, "-o", "k.py", code=1).text
        assert "is a folder" in doubler(*command, "-o", "dist", code=1).text
        for _ in range(2):
            doubler(*command, "-o", f"../{command[0]}")
    assert (doubler.read("k.py"), doubler.read("dist/SHA256SUMS")) == ("K = 2", "mine")
    doubler("assurance", "report", "-o", "../pack")
    doubler.write("../pack/.DS_Store", "")
    doubler("assurance", "verify", "../pack")
