"""The key of a judge or a writer is not handed to a target, unless it is the target's too."""

import json
import sys
from pathlib import Path

import pytest

from runtime.targets.mcp_versions import SERVER_PYTHON
from support import completion

CASES = [{"input": "tea", "expected": "tea"}]
KEY = "Judge-key-123456"
LISTING = f"""
import os
def answer(text=""):
    "List the variables that hold the key."
    return " ".join(sorted(name for name, value in os.environ.items() if value == "{KEY}"))
"""


def judge(server, variable):
    return {"model": {"name": "j", "base_url": server.url, "api_key_env": variable}}


def add_manifest(project, manifest):
    project.write(
        "gatewright.yaml", f"{project.read('gatewright.yaml')}---\n{json.dumps(manifest)}\n"
    )


@pytest.mark.parametrize(
    ("agent", "inherited"),
    [
        ({}, ""),
        ({"adapter": "command", "command": [sys.executable, "main.py"]}, ""),
        ({"secrets": ["JUDGE_KEY"]}, "JUDGE_KEY"),
    ],
)
def test_no_key_of_another_eval_or_of_the_writer_is_inherited(project, server, agent, inherited):
    project.write("main.py", "import agent\nprint(agent.answer())")
    project.write("keys.env", f"WRITER_KEY={KEY}\n")
    project.define(CASES, LISTING, agent=agent)
    other = {"kind": "Eval", "id": "other", "cases": CASES, "judge": judge(server, "JUDGE_KEY")}
    add_manifest(project, other)
    writer = judge(server, "WRITER_KEY")
    add_manifest(project, {"kind": "Project", "env_files": ["keys.env"], "writer": writer})

    (trial,) = project.trials(env={"JUDGE_KEY": KEY})
    assert trial["answer"]["output"] == inherited


@pytest.mark.parametrize(
    ("client", "inherited"),
    [
        ("", ""),
        ("def unused():\n    import anthropic", ""),
        ("KEY = os.getenv('OPENAI_API_KEY')", ""),
        ("def call():\n    import openai", "OPENAI_API_KEY"),
        ("def call():\n    import some_framework", "OPENAI_API_KEY"),
    ],
)
def test_a_standard_key_stays_with_an_agent_that_may_need_it(project, server, client, inherited):
    project.define(CASES, LISTING + client, eval={"judge": judge(server, "OPENAI_API_KEY")})
    (trial,) = project.trials(env={"OPENAI_API_KEY": KEY})
    assert trial["answer"]["output"] == inherited


@pytest.mark.parametrize(("variable", "is_shared"), [("LLM_KEY", True), ("JUDGE_KEY", False)])
def test_a_key_that_the_agent_gives_its_own_client_is_its_too(project, server, variable, is_shared):
    client = f"def call():\n    return Client(api_key=os.environ['{variable}'])"
    project.define(CASES, LISTING + client, eval={"judge": judge(server, variable)})
    (trial,) = project.trials(env={variable: KEY})
    assert trial["answer"]["output"] == (variable if is_shared else "")


@pytest.mark.parametrize("override", [False, True])
def test_loading_the_shared_file_brings_all_but_the_key(project, server, override):
    project.write(".env", f"JUDGE_KEY={KEY}\nSHOP={KEY}\n")
    loading = f"import dotenv\ndotenv.load_dotenv(override={override})"
    project.define(CASES, LISTING + loading, eval={"judge": judge(server, "JUDGE_KEY")})
    assert project.trials()[0]["answer"]["output"] == "SHOP"


def test_no_server_or_attachment_has_the_key(project, server):
    def noting(name):
        loading = "import agent, dotenv\ndotenv.load_dotenv()"
        return f"{loading}\nopen('{name}', 'w').write(agent.answer())\n"

    shop = Path(__file__).parents[1] / "targets/shop_server.py"
    project.write("documents.py", shop.with_name("documents.py").read_text())
    project.write(".env", f"JUDGE_KEY={KEY}\nSHOP={KEY}\n")
    project.write("shop.py", noting("of-server") + shop.read_text())
    project.write(
        "guard.py", noting("of-guard") + "class Guard:\n    def wrap_hook(self, hook): return hook"
    )
    agent = server.agent() | {
        "mcps": [{"name": "shop", "command": [SERVER_PYTHON, "shop.py"]}],
        "attachments": [{"name": "guard", "entrypoint": "guard:Guard"}],
    }
    project.define(CASES, LISTING, agent=agent, eval={"judge": judge(server, "JUDGE_KEY")})
    project.run(env={"JUDGE_KEY": KEY})
    assert [project.read("of-server"), project.read("of-guard")] == ["SHOP", "SHOP"]


def test_a_member_has_no_key_and_a_scorer_has(project, server):
    scorer = "\ndef has_key(trial, case):\n    return answer() == 'JUDGE_KEY'\n"
    cases = [{"input": "tea", "checks": [{"python": "agent:has_key"}]}]
    project.define(cases, LISTING + scorer, eval={"judge": judge(server, "JUDGE_KEY")})
    graph = {"nodes": [{"id": "a", "target": "bot"}], "edges": [{"from": "a", "to": "end"}]}
    add_manifest(project, {"kind": "Workload", "id": "team", **graph})

    folder = project("run", "team", "suite", "--json", env={"JUDGE_KEY": KEY}).json["folder"]
    trial = json.loads(project.read(f"{folder}/trials.jsonl"))
    assert (trial["status"], trial["answer"]["output"]) == ("passed", "")


@pytest.mark.parametrize("variable", ["JUDGE_KEY", "OPENAI_API_KEY"])
def test_a_tool_has_no_key_to_send_to_the_agents_model_and_the_judge_has_its_own(
    project, server, variable
):
    def reply(body):
        if body["model"] == "j":
            return completion('{"reason": "fine", "pass": true}')
        if body["messages"][-1]["role"] == "tool":
            return completion(f"found: {body['messages'][-1]['content']}")
        function = {"name": "env", "arguments": "{}"}
        return completion(None, tool_calls=[{"id": "1", "type": "function", "function": function}])

    server.reply = reply
    agent = server.agent() | {"tools": [{"name": "env", "entrypoint": "agent:answer"}]}
    cases = [{"input": "tea", "rubric": ["is fine"]}]
    code = f"{LISTING}import subprocess"
    project.define(cases, code, agent=agent, eval={"judge": judge(server, variable)})

    (trial,) = project.trials(env={variable: KEY})
    assert (trial["status"], trial["answer"]["output"].strip()) == ("passed", "found:")
    assert server.headers[-1]["authorization"] == f"Bearer {KEY}"
