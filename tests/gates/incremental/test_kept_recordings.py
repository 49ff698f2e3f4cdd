"""The recordings that a refresh keeps with the baseline of an incremental gate."""

import pytest

from gatewright.compiler.resolving.resolve import load_plan
from gatewright.gates.incremental.recorded import open_recordings
from gatewright.gates.pull_requests.base_commit import BaseCommit
from support import completion

FOLDER = "recordings/bot/suite"
RULES = {"incremental": True, "deterministic": False, "baseline_trials": 2}


def cases(*words):
    return [{"id": word, "input": word, "expected": word} for word in words]


def define(project, server, *words, **rules):
    project.define(cases(*words), agent=server.agent(), gate=RULES | rules)


def files(project, folder="recordings"):
    root = project.root / folder
    return {f.relative_to(root).as_posix(): f.read_bytes() for f in root.rglob("*.*.json")}


def opened(project, gate="check", base=None):
    """Return the usable trials, the problems and the copied files, or None."""
    plan = load_plan(project.root)
    base_commit = BaseCommit(plan, base) if base else None
    with open_recordings(plan, plan.gates[gate], base_commit) as recorded:
        if recorded is None:
            return None
        copied = recorded.folder.rglob("*.*.json")
        names = sorted(file.relative_to(recorded.folder).as_posix() for file in copied)
    assert not recorded.folder.exists()
    return recorded.trials, recorded.problems, names


def usable(project, gate="check", base=None):
    return {id: len(trials) for id, trials in opened(project, gate, base)[0].items()}


@pytest.fixture
def recorded(project, server):
    define(project, server, "tea", "milk")
    project("baseline", "update")
    project.commit()
    return project


def test_a_refresh_keeps_what_each_trial_earned_and_repeats_itself(project, server):
    server.reply = lambda body: completion("tea")
    define(project, server, "tea", "milk")
    out = project("baseline", "update").out
    assert f"4 trials of 2 cases in {FOLDER}; commit that folder with the baseline" in out
    trials, problems, names = opened(project)
    assert [(each.number, each.score, each.passed) for each in trials["milk"]] == [
        (0, 0, False),
        (1, 0, False),
    ]
    assert [each.passed for each in trials["tea"]] == [True, True]
    assert problems == {}
    assert names == [f"bot/suite/{id}.{n}.json" for id in ("milk", "tea") for n in (0, 1)]

    project.commit()
    assert "Baseline check: unchanged" in project("baseline", "update").out
    assert project.git("status", "--porcelain") == ""
    assert usable(project, base="HEAD") == {"tea": 2, "milk": 2}
    project("gate", "--mode", "replay")
    assert len(server.requests) == 8
