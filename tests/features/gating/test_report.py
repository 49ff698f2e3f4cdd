"""What `gatewright gate` prints, and its exit code."""

from answering import (
    answers,
    baselined,
    judged,
)


def test_a_regression_fails_and_the_report_leads_with_it(project, tmp_path):
    baselined(project, [{"id": "sum", "input": "ask sum", "expected": "4"}], sum="4")
    assert judged(project, 0)["trials"] == 1
    answers(project, sum="5")
    report = project("gate", "--summary", tmp_path / "summary.md", code=3).out
    _, leading, *_ = report.split("\n  regressed ")
    assert leading.splitlines()[:5] == [
        "sum  pass → fail",
        "    input     ask sum",
        "    before    4",
        "    after     5",
        '    reason    expected "4" in the output',
    ]
    assert report.index("regressed") < report.index("  surfaces  file:answers.json edited")
    summary = (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert "Eval gates: fail" in summary and 'expected "4" in the output' in summary


def test_of_several_gates_the_gravest_sets_the_exit_code(project):
    baselined(project)
    second = "---\nkind: Gate\nid: new\ntarget: bot\neval: suite\n"
    project.write("gatewright.yaml", project.read("gatewright.yaml") + second)
    project("gate", code=2)
    answers(project, a="no")
    verdicts = [gate["verdict"] for gate in project("gate", "--json", code=3).json["gates"]]
    assert verdicts == ["fail", "unknown"]
    assert "did you mean `check`?" in project("gate", "check", "chek", code=1).err
    project.write("gatewright.yaml", "kind: Project\n")
    project("gate", code=1)


def test_output_stays_text(project, tmp_path):
    baselined(project)
    answers(project, a="[red]x\n::error::y ##[error]z \x1b[2J \u202e\n```\n# @all")
    report = project("gate", "--summary", tmp_path / "summary.md", code=3).out
    assert r"[red]x\n::error::y ## [error]z \x1b[2J \u202e\n```\n# @all" in report
    assert r"\n```\n# @all ```` |" in (tmp_path / "summary.md").read_text(encoding="utf-8")
