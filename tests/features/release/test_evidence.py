"""The files of an evidence pack."""

import pytest

from gatewright.features.release.evidence import verify_pack
from gatewright.features.release.pack_files import write_pack_files
from gatewright.spec.diagnostics import BadInput

CONTENTS = {"assurance.json": b"{}", "assurance.md": b"# Pack", "run.zip": b"run"}


def test_each_file_that_is_not_as_written_is_named(tmp_path):
    write_pack_files(tmp_path, CONTENTS)
    (tmp_path / "assurance.md").write_text("# Edited")
    (tmp_path / "notes.txt").write_text("Added")
    (tmp_path / "Thumbs.db").write_text("")
    (tmp_path / "run.zip").unlink()
    assert verify_pack(tmp_path).faults == [
        "assurance.md has changed",
        "notes.txt is not listed",
        "run.zip is missing",
    ]


def test_a_pack_keeps_no_red_team_run_of_an_earlier_one(tmp_path):
    write_pack_files(tmp_path, CONTENTS | {"redteam.zip": b"attacks"})
    write_pack_files(tmp_path, CONTENTS)
    assert {file.name for file in tmp_path.iterdir()} == {*CONTENTS, "SHA256SUMS"}


def test_a_pack_is_not_written_among_other_files(tmp_path):
    write_pack_files(tmp_path, CONTENTS)
    (tmp_path / "notes.txt").write_text("Mine")
    with pytest.raises(BadInput, match="something other than a pack"):
        write_pack_files(tmp_path, CONTENTS)


def test_the_report_shows_a_regression_and_quotes_the_names_of_cases(project):
    cases = [{"id": id, "input": id, "expected": "yes"} for id in ("a_1", "b_2")]
    project.define(cases, "def answer(text):\n    return 'yes'\n")
    project("baseline", "update")
    project.edit("agent.py", "'yes'", "'no'")
    project("gate", code=3)
    project("assurance", "report", "-o", "../pack")

    lines = project.read("../pack/assurance.md").splitlines()
    assert lines[0] == "# Assurance of `bot`: blocked"
    assert "Against `baseline check`: fail. Regressed: `a_1`, `b_2`." in lines
    assert "| red-team | needs_review | there is no red-team run |" in lines
    assert "- 2 cases did not always pass: `a_1`, `b_2`." in lines
