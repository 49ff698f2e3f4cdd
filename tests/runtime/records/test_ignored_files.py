"""Files that git ignores stay out of snapshots and bundles."""

import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest

CASES = [{"input": "tea", "expected": "tea"}]
ECHO = "answer = lambda text: text"


def snapshot_of(project):
    snapshot = Path(project.run().json["folder"]) / "snapshot"
    files = filter(Path.is_file, snapshot.rglob("*"))
    return {file.relative_to(snapshot).as_posix() for file in files}


@pytest.mark.parametrize("is_in_git", [True, False])
def test_a_snapshot_leaves_out_what_git_ignores(project, is_in_git):
    names = ["data/kept.md", "data/top.local", "data/nested.md", "private/notes.md"]
    for name in names:
        project.write(name, "text")
    (project.root / "data/link.md").symlink_to("../private/notes.md")
    project.write(".gitignore", "*.local\nprivate/\nhelper.py\n")
    project.write("data/.gitignore", "nested.md\n")
    project.write("helper.py", "")
    project.define(CASES, f"import helper\n{ECHO}", agent={"files": [*names, "data/link.md"]})
    if not is_in_git:
        shutil.rmtree(project.root / ".git")

    assert snapshot_of(project) == {"gatewright.yaml", "agent.py", "data/kept.md"}


def test_a_committed_file_is_kept_and_an_excluded_one_is_not(project):
    project.write("forced.md", "text")
    project.write("mine.md", "text")
    project.write(".git/info/exclude", "*.md\n")
    project.define(CASES, ECHO, agent={"files": ["forced.md", "mine.md"]})
    project.git("add", "-f", "forced.md")

    assert snapshot_of(project) == {"gatewright.yaml", "agent.py", "forced.md"}


def test_a_bundle_of_an_earlier_run_has_no_file_or_secret_that_is_private_now(project):
    project.write("notes.md", "private notes")
    project.define(CASES, "answer = lambda text: 'Tr0ub4dor'", agent={"files": ["notes.md"]})
    assert "notes.md" in snapshot_of(project)

    project.write(".gitignore", "notes.md\n")
    project("artifacts", "export", "-o", "run.zip", env={"DB": "mysql://app:Tr0ub4dor@db"})

    with ZipFile(project.root / "run.zip") as bundle:
        assert "snapshot/notes.md" not in bundle.namelist()
        assert bundle.read("snapshot/agent.py") == b"answer = lambda text: '[DB]'"
        assert b'"output":"[DB]"' in bundle.read("trials.jsonl")
