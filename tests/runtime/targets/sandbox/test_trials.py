import json
import socket

from confining import needs_bubblewrap, probe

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


def test_checks_and_the_tear_down_are_as_confined_as_the_agent(project, tmp_path):
    project.write("fixture/calc.py", "def add(a, b): return a + b")
    project.write("hidden/test_calc.py", "from calc import add\ndef test(): assert add(1, 2) == 3")
    project.write("checks/helper.py", "import os, socket, sys")
    project.write(
        "checks/verify.py",
        """
        from helper import os, socket, sys
        assert not os.path.exists(sys.argv[1]) and "DEPLOY_TOKEN" not in os.environ
        assert socket.socket().connect_ex(("127.0.0.1", int(sys.argv[2])))
        """,
    )
    actions = {
        "workspace": ["write", "notes.txt"],
        "hidden tests": ["read", project.root / "hidden/test_calc.py"],
        "a check's script": ["read", project.root / "checks/verify.py"],
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = [str(project.root / "cases.jsonl"), str(listener.getsockname()[1])]
        checks = [
            {"command": {"run": ["python", "-m", "pytest", "-q"], "add": "hidden"}},
            {"command": {"run": ["python", "{project}/checks/verify.py", *arguments]}},
            {"file": {"path": "notes.txt", "contains": "written"}},
        ]
        teardown = ["sh", "-c", f"touch {tmp_path}/escaped; true"]
        case = {"workspace": {"from": "fixture", "teardown": [teardown]}, "checks": checks}
        agent = {"command": ["python", "{project}/probe.py"]}
        env = {"DEPLOY_TOKEN": "undeclared-s3cret"}
        results = probe(project, actions, case=case, agent=agent, env=env)
    assert list(results.values()) == ["written", "refused", "refused"]
    assert not (tmp_path / "escaped").exists()
