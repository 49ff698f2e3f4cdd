"""With `ci.github: false`, no command writes or asks for GitHub's files."""

from generated_files import WORKFLOW

COMMANDS = [("doctor",), ("status",), ("check",), ("validate",), ("codeowners", "@org/evals")]


def test_a_project_that_starts_without_github_is_never_asked_to_compile(project):
    said = project("init", "--no-github").text
    project.write(".gitlab-ci.yml", "")
    project("baseline", "update")
    project.commit()
    said += "".join(project(*command).text for command in COMMANDS)
    assert not [
        word for word in ("compile", "workflow", ".github", "ci.gatewright") if word in said
    ]
    assert "/.gitlab-ci.yml @org/evals" in said

    assert "warning" not in project("compile").text
    project("compile", "--check")
    assert not (project.root / ".github").exists()
    assert "PASS" in project.nox("-s", "gate(refunds)").out

    project.edit("gatewright.yaml", "kind: Gate\nid: refunds", "kind: Gate\nid: returns")
    assert "gatewright compile" in project("status").out


def test_switching_off_is_stale_until_compile_removes_only_its_own_files(project):
    project("init")
    project("compile")
    project.write(".github/workflows/mine.yml", "name: Mine\n")
    project.edit("gatewright.yaml", "ci:\n", "ci:\n  github: false\n")
    # The workflow runs this first, so a pull request cannot pass its check by the switch.
    assert WORKFLOW in project("compile", "--check", code=3).out

    assert "would now stay pending" in project("compile").out
    assert [file.name for file in project.root.glob(".github/workflows/*")] == ["mine.yml"]
    project("compile", "--check")
