"""Which changes make a check start anew, and which let it continue."""

import json
from pathlib import Path

import pytest

from gates.reruns.attempts import CASES, RULES, carried, check, evidence, slow, start
from support import Project

OTHER_AGENT = {"kind": "Agent", "id": "other", "adapter": "python", "entrypoint": "other:answer"}
OTHER_GATE = {"kind": "Gate", "id": "second", "target": "other", "eval": "suite"}


def add_manifests(project, *manifests):
    documents = [project.read("gatewright.yaml"), *map(json.dumps, manifests)]
    project.write("gatewright.yaml", "\n---\n".join(documents))


def test_edits_elsewhere_a_rebase_and_another_machine_keep_the_evidence(project, tmp_path):
    start(project)
    first = check(project, 3, "--base", "main")
    project.write("README.md", "A shop")
    project.write("other.py", "answer = str")
    add_manifests(project, OTHER_AGENT, OTHER_GATE)
    project.edit("agent.py", "DROP = 0.8", "DROP = 0.8  # A comment")
    project.git("add", "-A")
    project.git("commit", "-q", "--amend", "-m", "Amended")
    project.git("checkout", "-q", "main")
    project.write("notes.json", "{}")
    project.commit()
    project.git("checkout", "-q", "change")
    project.git("rebase", "-q", "main")
    # A refresh that is not accepted leaves the base commit's bar in force.
    project("baseline", "update", "check")
    project.commit()

    clone = Project(tmp_path / "clone")
    clone.git("clone", "-q", project.root, ".")
    earlier = project.root / ".gatewright/runs"
    second = check(clone, 3, "--base", "origin/main", "--earlier-runs", earlier)
    assert carried(second) == first["trials"]


def test_a_fix_starts_anew_and_going_back_continues(project):
    start(project)
    red = check(project)
    project.edit("agent.py", "DROP = 0.8", "DROP = 0.0")
    assert carried(check(project, 0)) == 0
    project.edit("agent.py", "DROP = 0.0", "DROP = 0.8")
    project("artifacts", "prune", "--keep", 2, "--days", 0)
    back = check(project)
    assert carried(back) == red["trials"]

    project("artifacts", "prune", "--keep", 0, "--days", 0)
    assert not Path(red["run"]).exists()
    assert carried(check(project)) == evidence(back)


def change(name, old, new):
    return lambda project: project.edit(name, old, new)


@pytest.mark.parametrize(
    ("edit", "env"),
    [
        (change("policy.txt", "30", "14"), {}),
        (None, {"SUPPORT_MODEL": "large"}),
        slow(None, {"REGION": "us"}),
        slow(change("gatewright.yaml", '"required_env"', '"env": {"A": "b"}, "required_env"'), {}),
        slow(None, {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1"}),
        slow(lambda project: project.write(".env", "TONE=curt"), {}),
        slow(lambda project: project.write("requirements.txt", "pytest"), {}),
        slow(change("cases.jsonl", '"input": "3"', '"input": "three"'), {}),
        slow(change("gatewright.yaml", '"drop_to_catch": 0.3', '"drop_to_catch": 0.25'), {}),
        slow(lambda project: project("baseline", "update", env={"REGION": "eu"}), {}),
    ],
)
def test_what_the_gate_depends_on_resets_the_evidence(project, edit, env):
    start(project, agent={"required_env": ["REGION"]}, control=False)
    check(project, REGION="eu")
    if edit:
        edit(project)
    gate = check(project, None, **{"REGION": "eu"} | env)
    assert carried(gate) == 0 and gate["trials"] > 0


@pytest.mark.exhaustive
def test_a_command_depends_on_its_own_files_and_not_on_another_agents(project):
    project.write("run.sh", '. ./lib/words.sh\necho "$WORD"\n')
    project.write("lib/words.sh", "WORD=yes\n")
    project.write("other.py", "answer = str")
    agent = {"adapter": "command", "command": ["sh", "run.sh"]}
    project.define(CASES[1:], agent=agent, gate=RULES | {"baseline_trials": 8, "control": False})
    add_manifests(project, OTHER_AGENT)
    project("baseline", "update")
    project.commit()
    project.write("lib/words.sh", "WORD=no\n")
    first = check(project)

    project.write("other.py", "answer = repr")
    project.write("README.md", "A shop")
    project.write("tests/test_other.py", "import other")
    project.write("scripts/deploy.sh", "echo deployed")
    project.write("web/settings.json", "{}")
    add_manifests(project, OTHER_GATE)
    assert carried(check(project)) == first["trials"]

    project.write("lib/words.sh", "WORD='yes, gladly'\n")
    assert carried(check(project, 0)) == 0


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("command", "script", "continues"),
    [
        (["node", "run.js"], "console.log(require('./word'))", True),
        (["sh", "run.sh"], "node -p \"require('./word')\"", True),
        (["sh", "run.sh"], "node -p \"require('./word')\" || docker run shop", False),
    ],
)
def test_an_unnamed_file_counts_only_for_a_build(project, command, script, continues):
    project.write(command[1], script)
    project.write("word.js", "module.exports = 'yes'")
    project.write("web/page.js", "let title = 'Shop'")
    agent = {"adapter": "command", "command": command}
    project.define(CASES[1:], agent=agent, gate=RULES | {"baseline_trials": 8, "control": False})
    project("baseline", "update")
    project.commit()
    project.edit("word.js", "yes", "no")
    first = check(project)
    project.edit("web/page.js", "Shop", "Store")
    assert carried(check(project)) == (first["trials"] if continues else 0)
    project.edit("word.js", "no", "yes, gladly")
    assert carried(check(project, 0)) == 0
