"""How `learn` copes with whole repositories: their folders, sizes and odd files."""

import os
import shutil

import pytest

from support import public_data

from .agent_snippets import GRAPH, NODE_CLI, OPENAI, SDK, TSX

BACKEND = {
    "core/desk.py": SDK + "from core.rules import RULES\ndesk = Agent(instructions=RULES)",
    "core/rules.py": "RULES = 'Be kind.'",
}


@pytest.mark.parametrize("folder", ["backend", "python-backend", "services/desk/src"])
def test_the_project_goes_where_the_agent_is_imported_from(learn, project, folder):
    learnt = learn({f"{folder}/{name}": code for name, code in BACKEND.items()})
    assert learnt.entrypoints == ["core.desk:desk"]
    assert learnt.plan.root == project.root / folder.removesuffix("/src")
    assert learn({}).entrypoints == []


def test_agents_of_several_folders_are_each_sent_to_their_own(learn):
    learnt = learn({f"{f}/{name}": code for f in "ab" for name, code in BACKEND.items()})
    assert learnt.entrypoints == []
    assert [each.project_folder.name for each in learnt.choice.left_out] == ["a", "b"]


def test_src_stays_in_the_name_where_it_is_a_package(learn):
    files = {"src/bot.py": SDK + "from .rules import R\nagent = Agent()", "src/rules.py": "R = 1"}
    assert learn(files).entrypoints == ["src.bot:agent"]


def test_odd_files_are_survived_and_no_code_is_run(project):
    agent = "# coding: latin-1\nopen('ran', 'w')\n" + SDK + "agent = Agent(name='café')\n"
    project.write("bot.py", agent.encode("latin-1"))
    unreadable = {
        "broken.py": b"def (",
        "wide.py": "x = 1".encode("utf-16"),
        "deep.py": b"x = " + b"-" * 100_000 + b"1",
        "huge.py": b"x = 1\n" * 200_000,
        "prompts/old.txt": b"caf\xe9",
    }
    for name, content in unreadable.items():
        project.write(name, content)
    project.write("long.py", GRAPH + "g = StateGraph(S)" + ".add_edge(1, 2)" * 400 + "\n")
    project.write("circle.py", "from circle import a\nfrom .... import b\nc = a(b)\nimport agents")
    project.write("package.json", "[" * 100_000)
    project.write("langgraph.json", '{"graphs": {"a": 1, "b": "\\u0000:x", "c": ":"}, "env": 2}')
    project.write(os.fsdecode(b"caf\xe9.py"), "def answer(question): return 1")
    project.write("node_modules/bot/bot.js", NODE_CLI)
    (project.root / "loop.py").symlink_to("loop.py")
    (project.root / "again").symlink_to(".")
    found = project("learn", "--json").json
    assert found["agents"] == ["bot"]
    assert {each["file"] for each in found["found"]["unreadables"]} == {*unreadable}
    assert not (project.root / "ran").exists()
    project("validate")


def test_a_web_service_gets_a_reason_and_no_files(project):
    project.write("app.py", OPENAI + "@app.post('/chat')\ndef chat(body):\n    return client(body)")
    told = " ".join(project("learn", code=1).text.split())
    assert "`chat` (app.py:4), it is a web route" in told and "def answer(question)" in told
    assert not (project.root / "gatewright.yaml").exists()


def test_further_agents_are_drafted_by_the_next_run(learn):
    first = learn({"bot.py": SDK + "".join(f"a{n} = Agent()\n" for n in range(7))})
    assert (len(first.entrypoints), first.choice.remaining) == (5, 2)
    assert {*first.entrypoints, *learn({}).entrypoints} == {f"bot:a{n}" for n in range(7)}


@pytest.mark.parametrize(
    ("sample", "entrypoints"),
    [
        ("openai-agents", ["main:triage_agent"]),
        ("pydantic-ai", ["support:agent"]),
        ("langchain", ["graph:agent"]),
        ("database", ["bot:answer"]),
        ("coding", ["coder:agent"]),
        ("node", [TSX]),
        ("http", ["http://127.0.0.1:{port}/chat"]),
    ],
)
def test_ordinary_agents(learn, project, sample, entrypoints):
    shutil.copytree(public_data(f"agents/{sample}", "samples"), project.root, dirs_exist_ok=True)
    assert learn({}).entrypoints == entrypoints
