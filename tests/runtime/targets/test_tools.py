"""A provider agent's loop over functions, canned replies and an MCP server; skills and files."""

import base64
import json
import os

import pytest

from support import completion, is_running, wait_until

from .mcp_versions import SERVER_PYTHON

TOOLS = '''
    import datetime, os, time
    def add(a: int, b: int = 1):
        """Add two numbers."""
        return a + b
    async def fail(): raise KeyError("nope")
    def hang(): time.sleep(600)
    def day(on: datetime.date, *, folder): return [on.day, *map(str, folder.iterdir())]
    def size(name: str, *, folder): return (folder / name).stat().st_size
'''
SERVER = '''
    import os, subprocess
    from mcp.server.mcpserver import MCPServer
    server = MCPServer("shop")
    open("server.pid", "w").write(str(os.getpid()))
    open("child.pid", "w").write(str(subprocess.Popen(["sleep", "600"]).pid))

    @server.tool()
    def stock(item: str) -> str:
        """Count an item."""
        return f"7 {item} in {os.environ['REGION']}"

    @server.tool()
    def wipe() -> str: return "wiped"

    @server.tool()
    def die() -> str: os._exit(1)
    server.run()
'''


def obedient(body):
    """Makes the calls that the input lists, one a step, and then tells their results."""
    content = next(m["content"] for m in body["messages"] if m["role"] == "user")
    calls = json.loads(content if isinstance(content, str) else content[0]["text"])
    results = [m["content"] for m in body["messages"] if m["role"] == "tool"]
    if len(results) == len(calls):
        return completion(" | ".join(results) or "nothing")
    name, arguments = calls[len(results)]
    function = {
        "name": name,
        "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
    }
    return completion(
        None, tool_calls=[{"id": f"c{len(results)}", "type": "function", "function": function}]
    )


def define(project, server, *scripts, case=None, **agent):
    server.reply = obedient
    project.write("tools.py", TOOLS)
    tools = [
        {"name": name, "entrypoint": f"tools:{name}"} for name in ("add", "fail", "hang", "size")
    ]
    cases = [
        {"id": str(n), "input": json.dumps(s), "checks": {"regex": "."}, **(case or {})}
        for n, s in enumerate(scripts)
    ]
    project.define(cases, agent=server.agent() | {"tools": [*tools, "weather"], **agent})


def test_the_loop(project, server):
    canned = [
        {"tool": "weather", "when": {"city": "Oslo"}, "reply": {"sky": "rain"}},
        {"tool": "weather", "error": "Where?"},
    ]
    script = [
        ["add", {"a": 2, "b": 3}],
        ["weather", {"city": "oslo"}],
        ["weather", {}],
        ["fail", {}],
        ["magic", {}],
        ["add", "{"],
    ]
    define(
        project,
        server,
        script,
        [["add", {"a": 1}]] * 9,
        [["hang", {}]],
        case={"tool_replies": canned},
        max_steps=7,
        timeout_seconds=4,
    )
    done, endless, hung = project.trials("--record")
    told = done["answer"]["output"].split(" | ")
    assert told[:4] == ["5", '{"sky": "rain"}', "Error: Where?", "Error: KeyError: 'nope'"]
    assert "no such tool" in told[4] and "not a JSON object" in told[5]
    assert [step["kind"] for step in done["trajectory"]] == ["model", "tool"] * 6 + ["model"]
    assert done["usage"]["tokens"] == 7 * 20
    assert (endless["fault"]["kind"], hung["fault"]["kind"]) == ("step-limit", "timeout")
    offered = server.requests[0]["tools"][0]["function"]
    assert (offered["description"], offered["parameters"]["required"]) == (
        "Add two numbers.",
        ["a"],
    )

    requests = len(server.requests)
    assert project.trials("--mode", "replay", "--case", "0")[0]["answer"] == done["answer"]
    assert len(server.requests) == requests


def test_a_call_that_nothing_can_carry_out_is_the_answer(project, server):
    define(project, server, [["add", {"a": 1}], ["weather", {}]])
    (trial,) = project.trials()
    assert [step["name"] for step in trial["trajectory"] if step["kind"] == "tool"] == [
        "add",
        "weather",
    ]


def test_a_real_mcp_server(project, server):
    project.write("shop.py", SERVER)
    agent = {
        "mcps": [{"name": "shop", "command": [SERVER_PYTHON, "shop.py"]}],
        "env": {"REGION": "Oslo"},
    }
    scripts = [["stock", {"item": "kettles"}]], [["stock", {}]], [["wipe", {}]]
    define(project, server, *scripts, tools=[{"name": "wipe", "enabled": False}], **agent)
    good, bad, off = project.trials()
    assert (good["answer"]["output"], good["answer"]["used"]["mcps"]) == (
        "7 kettles in Oslo",
        ["shop"],
    )
    assert bad["answer"]["output"].startswith("Error") and "no such tool" in off["answer"]["output"]
    assert [tool["function"]["name"] for tool in server.requests[0]["tools"]] == ["stock", "die"]
    wait_until(lambda: not is_running(project.read("server.pid")))

    project("baseline", "update")
    project.write("shop.py", "raise SystemExit('No licence')")
    report = project("gate", code=2).out
    assert "No licence" in report and "mcp:shop edited" in report


def test_skills_and_files_reach_the_model(project, server):
    project.write("skills/tone/SKILL.md", "---\nname: tone\n---\nBe warm.\n")
    project.write("skills/tone/notes.md", "Unread.")
    project.write("media/dot.png", png := b"\x89PNG\r\n\x1a\n\xff")
    project.write("media/more/note.txt", "A note.")
    skills = [
        {"name": "tone", "path": "skills/tone"},
        {"name": "off", "description": "No.", "enabled": False},
    ]
    define(project, server, [["size", {"name": "dot.png"}]], case={"files": "media"}, skills=skills)
    (trial,) = project.trials()
    assert (trial["answer"]["output"], trial["answer"]["used"]["skills"]) == ("9", ["tone"])
    system, user = server.requests[0]["messages"]
    assert system["content"] == "# Skill: tone\n\nBe warm."
    _, image, note = user["content"]
    assert image["image_url"]["url"] == f"data:image/png;base64,{base64.b64encode(png).decode()}"
    assert note["text"] == "File more/note.txt:\nA note."

    project("baseline", "update")
    project.write("media/dot.png", png + b"!")
    assert "case `0` edited" in project("gate", code=3).out


@pytest.mark.parametrize("adapter", ["python", "command"])
def test_each_trial_has_a_scratch_folder_of_its_own(project, adapter):
    code = """
        import json, os, pathlib
        def spoil(files):
            file = pathlib.Path(files[0])
            text = file.read_text()
            file.write_text("spoiled")
            return f"{text} {file.parent}"
        def answer(text, context): return spoil(context.files)
        if __name__ == "__main__":
            print(spoil(json.load(open(os.environ["GATEWRIGHT_REQUEST_PATH"]))["files"]))
    """
    project.write("data.txt", "fresh")
    agent = (
        {"adapter": "command", "command": ["python", "agent.py"]} if adapter == "command" else {}
    )
    project.define([{"input": "x", "expected": "fresh", "files": ["data.txt"]}], code, agent=agent)
    trials = project.trials("--trials", 3)
    folders = {
        trial["answer"]["output"].split()[1] for trial in trials if trial["status"] == "passed"
    }
    assert len(folders) == 3 and not any(map(os.path.exists, folders))
    assert project.read("data.txt") == "fresh"


def test_typed_arguments_and_paths_in_the_scratch_folder_replay(project, server):
    project.write("a.txt", "a")
    tools = [{"name": "day", "entrypoint": "tools:day"}]
    define(project, server, [["day", {"on": "2026-03-04"}]], case={"files": "a.txt"}, tools=tools)
    for flags in (["--record"], ["--mode", "replay"]):
        assert project.trials(*flags)[0]["answer"]["output"] == '[4, "a.txt"]'


@pytest.mark.parametrize("key", ["tool_replies", "tool_faults"])
def test_a_misspelt_fake_is_not_a_pass(project, server, key):
    define(project, server, [["weather", {}]], case={key: [{"tool": "waether", "error": "503"}]})
    assert "did you mean `weather`?" in project.trials(code=2)[0]["fault"]["message"]


def test_a_server_that_dies_is_an_error_and_leaves_no_child(project, server):
    project.write("shop.py", SERVER)
    define(
        project,
        server,
        [["die", {}]],
        mcps=[{"name": "shop", "command": [SERVER_PYTHON, "shop.py"]}],
    )
    assert project.trials(code=None)[0]["fault"]["kind"] == "crash"
    wait_until(lambda: not is_running(int(project.lines("child.pid")[0])))


def test_a_python_agent_that_names_its_scratch_folder_replays(project, server):
    code = """
        def answer(text, context):
            return open(context.model.complete(str(context.files[0])).content).read()
    """
    project.write("a.txt", "fresh")
    case = {"input": "x", "expected": "fresh", "files": "a.txt"}
    project.define([case], code, agent={"model": server.agent()["model"]})
    for flags in (["--record"], ["--mode", "replay"]):
        assert project.trials(*flags)[0]["status"] == "passed"
    assert len(server.requests) == 1


@pytest.mark.parametrize("annotation", ["Odd", "'Undefined'"])
def test_declared_parameters_need_no_readable_annotations(project, server, annotation):
    tool = {"name": "odd", "entrypoint": "odd:tool", "parameters": {"type": "object"}}
    project.write("odd.py", f"class Odd: pass\ndef tool(n: {annotation}): return n + 1\n")
    define(project, server, [["odd", {"n": 1}]], tools=[tool])
    assert project.trials()[0]["answer"]["output"] == "2"


def test_a_faked_tool_runs_for_real_only_if_it_is_read_only(project, server):
    case = {"tool_replies": [{"tool": "add", "when": {"a": 1}, "reply": "fake"}]}
    define(project, server, [["add", {"a": 1, "b": 3}], ["add", {"a": 2, "b": 3}]], case=case)
    (trial,) = project.trials()
    assert trial["answer"]["output"] == "fake | Error: nothing is known for these arguments"

    project.edit("gatewright.yaml", '"name": "add",', '"name": "add", "read_only": true,')
    (trial,) = project.trials("--record")
    assert trial["answer"]["output"] == "fake | 5"

    # Release 0.1.0 wrote no `variables`, and had no `read_only`.
    (file,) = project.root.glob("recordings/bot/suite/*.json")
    recording = json.loads(file.read_text())
    del recording["variables"]
    file.write_text(json.dumps(recording))
    project.edit("gatewright.yaml", ' "read_only": true,', "")
    (trial,) = project.trials("--mode", "replay")
    assert trial["answer"]["output"] == "fake | 5"
