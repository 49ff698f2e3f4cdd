"""`gatewright codeowners`."""

from generated_files import define_with_ci


def test_the_codeowners_block_covers_what_sets_the_bar(project):
    define_with_ci(project)
    (project.root / "cases.jsonl").rename(project.root / "my cases.jsonl")
    project.edit("gatewright.yaml", "cases.jsonl", "my cases.jsonl")
    _, *lines = project("codeowners", "@org/evals").out.splitlines()
    paths = ".github/ baselines/ recordings/ approvals/ gatewright.yaml gatewright_nox.py"
    paths += " my?cases.jsonl"
    assert lines == [f"/{path} @org/evals" for path in paths.split()]
    project("codeowners", "evals\n* @x", code=1)
