"""Which commit the old agent comes from."""

import json
import shutil
import subprocess

import pytest

from gates.old_agent.shop import (
    AGENT,
    DRIFT,
    blamed_by,
    break_a_case,
    define,
    excused_by,
    record,
    refusal,
)
from support import Project

READS_A_FILE = AGENT.replace('BROKEN = ""', 'BROKEN = open("broken" + ".txt").read()')


def reword(project, number=1):
    """Change the agent's fingerprint, and not its answers."""
    project.write("agent.py", f"{project.read('agent.py')}\nREWORDED = {number}\n")


def test_it_is_not_the_parent_and_survives_a_squash_and_a_move(project):
    project.commit()
    project.git("checkout", "-qb", "feature")
    define(project)
    record(project)
    project.git("checkout", "-q", "main")
    project.git("merge", "-q", "--squash", "feature")
    squashed = project.commit()
    project.git("branch", "-qD", "feature")
    reword(project)
    project.commit()
    moved = Project(project.root / "apps" / "desk")
    project.git("mv", "agent.py", "baselines", "cases.jsonl", "gatewright.yaml", "apps/desk")
    project.commit()
    reword(moved, 2)
    assert excused_by(moved, "--base", "main") == squashed


@pytest.mark.exhaustive
def test_a_baseline_may_be_committed_before_its_agent(project):
    define(project)
    project.commit()
    reword(project)
    project("baseline", "update")
    project.git("add", "baselines")
    project.git("commit", "-qm", "The baseline alone")
    agent = project.commit()
    project.commit("Later")
    break_a_case(project)
    assert blamed_by(project) == agent


@pytest.mark.exhaustive
def test_a_refresh_that_is_merged_after_other_changes_leads_back_to_its_agent(project):
    define(project, READS_A_FILE)
    project.write("broken.txt", "")
    measured = project.commit()
    project("baseline", "update")
    # The surfaces are as they were, so only the file that was loaded tells these commits apart.
    project.write("broken.txt", "1")
    project.git("commit", "-qam", "Break a case")
    project.commit("The baseline")
    assert blamed_by(project) == measured


def test_an_eroded_refresh_with_the_same_fingerprints_does_not_stand_in(project):
    # No fingerprint covers what a native library opens.
    code = """
        import ctypes

        def answer(text, context):
            is_worse = ctypes.CDLL(None).access(b"wor" + b"se", 0) == 0
            is_wrong = text == "0" and context.trial == 1 and is_worse
            return "no" if is_wrong or text == BROKEN else "yes"

        BROKEN = ""
    """
    define(project, code)
    recorded = record(project)
    project.write("worse", "")
    record(project)
    assert "held" in json.loads(project.read("baselines/check.json"))
    break_a_case(project)
    assert blamed_by(project, "--base", "main") == recorded


def test_no_commit_matches_after_a_rebase_onto_another_agent(project):
    define(project)
    project("baseline", "update")
    break_a_case(project)
    commit = project.commit()
    message = refusal(project)
    assert f"in {commit[:12]}, which recorded it, `code:agent.py` differs" in message
    assert "refresh the baseline on the base branch" in message


@pytest.mark.exhaustive
def test_an_uncommitted_baseline_is_named(project):
    define(project)
    project.commit()
    project("baseline", "update")
    assert "the baseline is not committed; commit it" in refusal(project, env=DRIFT)


def test_a_shallow_clone_is_deepened_by_ci_fetch(project, tmp_path):
    define(project)
    recorded = record(project)
    reword(project)
    for _ in range(20):
        base = project.commit()
    clone = Project(tmp_path / "clone")
    clone.git("clone", "-q", "--depth=1", project.root.as_uri(), ".")
    assert "`gatewright ci fetch BASE`" in refusal(clone, "--base", base, env=DRIFT)
    assert clone("ci", "fetch", base).text == ""
    assert excused_by(clone, "--base", base) == recorded


@pytest.mark.exhaustive
def test_a_project_outside_git_is_told_to_commit(project):
    shutil.rmtree(project.root / ".git")
    define(project)
    project("baseline", "update")
    assert "git holds no commit of this project" in refusal(project, env=DRIFT)


@pytest.mark.exhaustive
def test_a_merged_branch_has_the_agent_that_the_merge_lacks(project):
    define(project)
    project.commit()
    project.git("checkout", "-qb", "feature")
    recorded = record(project)
    project.git("checkout", "-q", "main")
    reword(project)
    project.commit()
    project.git("merge", "-q", "--no-edit", "feature")
    assert excused_by(project, "--base", "main") == recorded


@pytest.mark.exhaustive
def test_a_renamed_gate_keeps_its_old_agent(project):
    define(project)
    recorded = record(project)
    project.git("mv", "baselines/check.json", "baselines/refunds.json")
    project.edit("baselines/refunds.json", '"check"', '"refunds"')
    project.edit("gatewright.yaml", '"check"', '"refunds"')
    reword(project)
    assert excused_by(project) == recorded
    project.commit()
    assert excused_by(project, "--base", "main") == recorded


@pytest.mark.exhaustive
def test_a_baseline_of_0_1_0_gets_the_commit_that_recorded_it(project):
    define(project, READS_A_FILE)
    project.write("broken.txt", "")
    project.write("requirements.txt", "")
    project("baseline", "update")
    baseline = json.loads(project.read("baselines/check.json"))
    for newer in ("metering", "loaded", "locks"):
        del baseline[newer]
    del baseline["surfaces"]["lock:requirements.txt"]
    project.write("baselines/check.json", json.dumps(baseline))
    recorded = project.commit()
    # Nothing that such a baseline holds shows that this commit is another agent.
    project.write("broken.txt", "1")
    project.commit()
    assert blamed_by(project) == recorded


@pytest.mark.exhaustive
def test_the_search_ends_in_a_long_history(project):
    define(project)
    recorded = record(project)
    commits = []
    for number in range(50_000):
        code = f"{project.read('agent.py')}\nREWORDED = {number}\n"
        start = f"from {recorded}\n" if number == 0 else ""
        commits.append(
            f"commit refs/heads/main\ncommitter T <t@example.invalid> {number} +0000\ndata 0\n"
            f"{start}M 644 inline agent.py\ndata {len(code)}\n{code}\n"
        )
    stream = "".join(commits).encode()
    subprocess.run(["git", "fast-import", "--quiet"], input=stream, cwd=project.root, check=True)
    project.git("reset", "-q", "--hard")
    assert excused_by(project, "--base", "main") == recorded
