import json
import socket

import pytest

from confining import needs_bubblewrap, probe

pytestmark = needs_bubblewrap

# The late server listens only once the agent is running.
SERVERS = """
import pathlib, socket, time

def serve(name):
    server = socket.create_server(("127.0.0.1", 0))
    pathlib.Path(name).write_text(str(server.getsockname()[1]))
    return server

prompt = serve("prompt")
while not pathlib.Path("started").exists():
    time.sleep(0.02)
late = serve("late")
while True:
    late.accept()[0].sendall(b"served")
"""
CLIENT = """
import pathlib, socket, sys, time

def connect(name):
    return socket.create_connection(("127.0.0.1", int(pathlib.Path(name).read_text())))

connect("prompt")
pathlib.Path("started").touch()
while True:
    try:
        print(connect("late").recv(9).decode())
        break
    except (OSError, ValueError):
        time.sleep(0.02)
assert socket.socket().connect_ex(("127.0.0.1", int(sys.argv[1])))
"""


@pytest.mark.exhaustive
def test_a_dialogue_keeps_its_home_and_the_next_trial_gets_another(project):
    turns = []
    for count in ("1", "2"):
        turns += [{"role": "user", "content": "count"}, {"role": "assistant", "expected": count}]
    case = {"id": "talk", "dialogue": {"goal": "2", "paths": [{"path_id": "a", "turns": turns}]}}
    command = ["sh", "-c", "echo >> ~/turns; wc -l < ~/turns"]
    project.define([case], agent={"adapter": "command", "command": command, "sandbox": True})
    assert [trial["answer"]["output"] for trial in project.trials("--trials", 2)] == ["2", "2"]


def test_a_trial_reaches_the_servers_of_its_own_set_up_and_no_other(project):
    project.write("fixture/servers.py", SERVERS)
    project.write("fixture/client.py", CLIENT)
    setup = "python servers.py & until [ -s prompt ]; do sleep 0.05; done"
    with socket.create_server(("127.0.0.1", 0)) as other:
        command = ["python", "-c", "import client", str(other.getsockname()[1])]
        check = {"command": {"run": command, "equals": "served"}}
        project.define(
            [{"id": "a", "input": "a", "expected": "served", "checks": [check]}],
            agent={"adapter": "command", "command": command, "sandbox": True},
            eval={"workspace": {"from": "fixture", "setup": setup}},
        )
        assert [trial["status"] for trial in project.trials("--trials", 2)] == ["passed"] * 2


def test_a_copy_of_the_project_can_be_changed_and_committed_and_has_no_evals(project):
    for name in ("SKILL.md", "evals/evals.json", "evals/files/answer.txt"):
        project.write(f"skills/pdf/{name}", "{}")
    for name in ("skills/pdf/SKILL.md", "skills/pdf"):
        (project.root / name).chmod(0o555)
    script = "echo > skills/pdf/SKILL.md && touch skills/pdf/new /var/tmp/a && "
    script += "git init -q && git add . && git commit -qm a && git ls-files"
    command = ["sh", "-c", script]
    project.define(
        [{"id": "a", "input": "a", "expected": "SKILL.md"}],
        agent={"adapter": "command", "command": command, "sandbox": True},
        eval={"workspace": {"from": "."}},
    )
    project.env = {name: text for name, text in project.env.items() if "GIT_" not in name}
    (trial,) = project.trials()
    assert trial["answer"]["output"] == "skills/pdf/SKILL.md\nskills/pdf/new"


@pytest.mark.exhaustive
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
