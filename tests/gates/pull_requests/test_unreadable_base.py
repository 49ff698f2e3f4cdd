"""What the base commit holds is read as a checkout would, and is never replaced by the change's."""

import shlex

import pytest

from answering import CASES, answers, baselined, judged, redefine, rules

FILE = "baselines/check.json"
ROT13 = "tr a-zA-Z n-za-mN-ZA-M"


def make_worse(project):
    answers(project, a="no")
    project("baseline", "update")


def is_unknown_until_accepted(project):
    gate = judged(project, 2, "--base", "HEAD")
    assert gate["baseline"] is None
    command = gate["findings"][0]["message"].split("`gatewright ")[1].partition("`")[0]
    project(*shlex.split(command))
    judged(project, 0, "--base", "HEAD")


@pytest.mark.parametrize(
    "content",
    [
        pytest.param("<<<<<<< HEAD\n", id="conflict"),
        pytest.param(None, id="dangling link"),
        pytest.param("", id="empty", marks=pytest.mark.exhaustive),
        pytest.param('{"format": 99}', id="newer", marks=pytest.mark.exhaustive),
        pytest.param("version https://git-lfs", id="pointer", marks=pytest.mark.exhaustive),
    ],
)
def test_a_damaged_baseline_is_mended_only_by_an_acceptance(project, content):
    baselined(project)
    file = project.root / FILE
    file.unlink()
    if content is None:
        file.symlink_to("gone.json")
    else:
        project.write(FILE, content)
    project.commit()
    file.unlink()
    make_worse(project)
    is_unknown_until_accepted(project)


@pytest.mark.exhaustive
def test_a_folder_in_the_place_of_a_baseline_is_not_an_absent_one(project):
    baselined(project)
    (project.root / FILE).unlink()
    project.write(f"{FILE}/stray", "")
    project.commit()
    project.git("rm", "-r", FILE)
    make_worse(project)
    is_unknown_until_accepted(project)


def test_a_baseline_whose_object_is_missing_is_unknown(project):
    baselined(project)
    project.commit()
    blob = project.git("rev-parse", f"HEAD:{FILE}")
    (project.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    make_worse(project)
    is_unknown_until_accepted(project)


def filtered(project, command=ROT13, pattern="*.json*"):
    project.git("config", "filter.rot.clean", command)
    project.git("config", "filter.rot.smudge", command)
    project.write("rot.sh", ROT13)
    project.write(".gitattributes", f"{pattern} filter=rot\n")
    baselined(project)
    project.commit()


@pytest.mark.parametrize("command", [ROT13, "sh rot.sh"])
def test_a_filter_gives_the_true_verdict(project, command):
    filtered(project, command)
    judged(project, 0, "--base", "HEAD")
    # The base commit's attributes count, and not the change's.
    project.write(".gitattributes", "")
    make_worse(project)
    assert rules(judged(project, 3, "--base", "HEAD"))[-1] == "acceptance"


def test_a_filter_that_is_not_set_up_leaves_the_gate_unknown(project):
    filtered(project, pattern=FILE)
    project.git("config", "--remove-section", "filter.rot")
    make_worse(project)
    is_unknown_until_accepted(project)


@pytest.mark.parametrize("name", ["baselines", "gatewright.yaml"])
def test_links_of_the_base_commit_are_followed(project, name):
    baselined(project)
    (project.root / name).rename(project.root / "elsewhere")
    (project.root / name).symlink_to("elsewhere")
    project.commit()
    judged(project, 0, "--base", "HEAD")
    redefine(project, gate={"tolerance": 1})
    make_worse(project)
    assert len(judged(project, 3, "--base", "HEAD")["lowered"]) == 2


def test_damaged_cases_are_known_by_the_base_commits_baseline(project):
    baselined(project)
    project.write("cases.jsonl", "<<<<<<< HEAD\n")
    project.commit()
    redefine(project)
    judged(project, 0, "--base", "HEAD")
    project.define(CASES[:3], agent={"adapter": "command", "command": ["echo", "yes"]})
    project("baseline", "update")
    swap, loss = judged(project, 3, "--base", "HEAD")["lowered"]
    assert ("adapter" in swap, loss) == (True, "case `d` removed")


@pytest.mark.parametrize("content", ["", "<<<<<<< HEAD\n", "kind: [Gate"])
def test_a_damaged_manifest_lets_no_looser_rule_in(project, content):
    baselined(project)
    project.write("gatewright.yaml", content)
    project.commit()
    redefine(project, gate={"tolerance": 1})
    assert "cannot be read" in judged(project, 3, "--base", "HEAD")["lowered"][0]
