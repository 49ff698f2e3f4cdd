"""The recordings that a check takes from its base commit."""

import json

import pytest

from support import Project

from .kept import define, opened, usable


def test_the_base_commit_gives_the_recordings_whatever_the_change_does(recorded, server):
    recorded.write(".gitattributes", "recordings/** export-ignore export-subst text eol=crlf\n")
    base = recorded.commit()
    expected = opened(recorded)
    recorded.git("rm", "-rq", "recordings")
    assert usable(recorded) == {}
    assert opened(recorded, base=base) == expected

    for old, new in (("bot", "robot"), ("suite", "exam"), ("check", "test")):
        recorded.edit("gatewright.yaml", f'"{old}"', f'"{new}"')
    recorded.git("mv", "baselines/check.json", "baselines/test.json")
    trials, _, names = opened(recorded, "test", base)
    assert trials == expected[0]
    assert names[0] == "robot/exam/milk.0.json"


def test_recordings_that_only_the_change_has_are_not_used(project, server):
    define(project, server, "tea", incremental=False)
    project("baseline", "update")
    base = project.commit()
    define(project, server, "tea")
    out = project("baseline", "update", "--new-cases", "--accept", "Cheaper", "--base", base).out
    assert "`gatewright baseline update check` records every case" in " ".join(out.split())
    accepted = json.loads(project.read("baselines/check.json"))["acceptance"]

    project("baseline", "update")
    assert json.loads(project.read("baselines/check.json"))["acceptance"] == accepted
    assert usable(project) == {"tea": 2}
    assert opened(project, base=base) is None
    assert project("gate", "--base", base, "--json").gate["accepted"] == "Cheaper"


@pytest.mark.exhaustive
@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none"])
def test_a_shallow_or_partial_clone_has_the_base_recordings(recorded, tmp_path, option):
    recorded.git("config", "uploadpack.allowFilter", "true")
    recorded.git("branch", "base")
    recorded.git("rm", "-rq", "recordings")
    recorded.commit()
    clone = Project(tmp_path / "clone")
    clone.git("clone", "-q", "--no-single-branch", option, recorded.root.as_uri(), ".")
    packs = len(list(clone.root.glob(".git/objects/pack/*.pack")))
    assert usable(clone, base="origin/base") == {"tea": 2, "milk": 2}
    assert len(list(clone.root.glob(".git/objects/pack/*.pack"))) <= packs + 1


@pytest.mark.exhaustive
def test_recordings_may_be_in_lfs_behind_a_link_in_a_subfolder(project, server):
    project.git("lfs", "install", "--local")
    project.write(".gitattributes", "store/** filter=lfs -text\n")
    inner = Project(project.root / "evals")
    (project.root / "store").mkdir()
    (inner.root / "recordings").symlink_to("../store")
    define(inner, server, "milk", "tea")
    inner("baseline", "update")
    base = project.commit()
    project.git("rm", "-rq", "store")
    assert usable(inner, base=base) == {"tea": 2, "milk": 2}

    pointer = project.git("show", f"{base}:store/bot/suite/milk.0.json")
    next(project.root.glob(f".git/lfs/objects/*/*/{pointer.split()[3].partition(':')[2]}")).unlink()
    assert usable(inner, base=base) == {"tea": 2}
