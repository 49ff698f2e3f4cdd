"""Defining an incremental gate, and looking at the recordings that its baseline keeps."""

from gatewright.compiler.resolving.resolve import load_plan
from gatewright.gates.incremental.recorded import open_recordings
from gatewright.gates.pull_requests.base_commit import BaseCommit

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
