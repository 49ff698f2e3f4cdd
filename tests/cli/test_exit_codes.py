"""Exit codes that no one command decides."""

import pytest


def test_usage_errors_and_a_missing_project_exit_1(project):
    assert "gatewright init" in project("gate", code=1).err
    assert "No such option" in project("gate", "--nonsense", code=1).err
    assert project("run", "--json", code=1).json["diagnostics"][0]["code"] == "usage"


@pytest.mark.parametrize("env", [{}, {"FORCE_COLOR": "1"}], ids=["plain", "coloured"])
def test_a_reader_that_leaves_early_changes_no_file_and_no_exit_code(project, env):
    project("init")
    gate = project.start("gate", "--summary", "summary.md", env=env)
    gate.stdout.close()
    assert (gate.wait(), gate.stderr.read()) == (2, "")
    assert "refunds" in project.read("summary.md")
