import json

from confining import needs_bubblewrap

pytestmark = needs_bubblewrap


def test_a_dialogue_keeps_its_home_and_the_next_trial_gets_another(project):
    turns = []
    for count in ("1", "2"):
        turns += [{"role": "user", "content": "count"}, {"role": "assistant", "expected": count}]
    case = {"id": "talk", "dialogue": {"goal": "2", "paths": [{"path_id": "a", "turns": turns}]}}
    command = ["sh", "-c", "echo >> ~/turns; wc -l < ~/turns"]
    project.define([case], agent={"adapter": "command", "command": command, "sandbox": True})
    assert [trial["answer"]["output"] for trial in project.trials("--trials", 2)] == ["2", "2"]


def test_a_member_of_a_workload_is_confined(project):
    command = ["sh", "-c", "cat cases.jsonl || echo hidden"]
    agent = {"adapter": "command", "command": command, "sandbox": True}
    project.define([{"id": "a", "input": "a", "expected": "hidden"}], agent=agent)
    team = json.dumps({"kind": "Workload", "id": "team", "chain": [{"id": "bot"}]})
    project.write("gatewright.yaml", f"{project.read('gatewright.yaml')}---\n{team}\n")
    assert project("run", "team", "suite", "--json").cases["a"]["output"] == "hidden"
