"""Python agents, tools and MCP servers work in the trial's workspace, and keep their own files."""

import json
import time

import pytest

from support import completion, is_running

SEED = "import sqlite3; sqlite3.connect('shop.db').execute('create table refunds (id text)')"
SHOP = {"from": "fixture", "setup": [["python", "-c", SEED]]}
ORDINARY_AGENT = """
import json, os, sqlite3, subprocess, sys, threading, time
from pathlib import Path
from dotenv import load_dotenv

load_dotenv(".env")
sys.path.append("lib")
HERE = Path.cwd()
CONNECTION = sqlite3.connect("shop.db")
SAME = os.environ["SHOP_DB"] == str(HERE / "shop.db")
SYSTEM = (HERE / "prompts" / "system.md").read_text()
CONFIG = json.load(open("config.json"))
LOG = open("logs/agent.log", "a")
threading.Thread(target=time.sleep, args=[60], daemon=True).start()

def answer(text):
    import helper, vendored
    CONNECTION.execute("insert into refunds values (?)", [text])
    CONNECTION.commit()
    (count,) = CONNECTION.execute("select count(*) from refunds").fetchone()
    sleeper = subprocess.Popen(["sleep", "60"])
    Path(os.environ["PIDS"], str(sleeper.pid)).touch()
    script = subprocess.check_output([sys.executable, "scripts/stamp.py"], text=True).strip()
    styles = [file.read_text() for file in sorted(Path("styles").glob("*.md"))]
    assert sorted(entry.path for entry in os.scandir("styles")) == ["styles/a.md", "styles/b.md"]
    said = [count, SAME, SYSTEM, open(CONFIG["closing"]).read(), *styles, os.environ["GREETING"]]
    said += [helper.NAME, vendored.NAME, script]
    said.append(Path(os.environ["HOME_OF_AGENT"], "agent.py").exists())
    return " ".join(map(str, said)) + " | " + " ".join(sorted(os.listdir()))
"""
OWN_FILES = {
    ".env": "GREETING=hello",
    "prompts/system.md": "system",
    "config.json": '{"closing": "texts/closing.md"}',
    "texts/closing.md": "closing",
    "styles/a.md": "short",
    "styles/b.md": "kind",
    "logs/.gitkeep": "",
    "helper.py": "NAME = 'own'",
    "lib/vendored.py": "NAME = 'vendored'",
    "scripts/stamp.py": "print(open('prompts/system.md').read().upper())",
    "fixture/helper.py": "NAME = 'shadow'",
}


def write_all(project, files):
    for name, content in files.items():
        project.write(name, content)


def outputs(trials):
    return [trial["answer"]["output"] if "answer" in trial else trial for trial in trials]


def files_of(project):
    files = (file for file in project.root.rglob("*") if file.is_file())
    outside = {".git", ".gatewright"}
    return {file: file.read_bytes() for file in files if outside.isdisjoint(file.parts)}


def define(project, code, inputs=("go",), workspace=True, **agent):
    cases = [{"id": f"c{n}", "input": text, "expected": "x"} for n, text in enumerate(inputs)]
    project.define(cases, code, agent=agent, eval={"workspace": workspace})


def test_an_ordinary_agent_works_in_the_workspace_with_its_own_files(project, tmp_path):
    write_all(project, OWN_FILES)
    pids = tmp_path / "pids"
    pids.mkdir()
    env = {"SHOP_DB": "{workspace}/shop.db", "HOME_OF_AGENT": "{project}", "PIDS": str(pids)}
    define(project, ORDINARY_AGENT, workspace=SHOP, env=env)
    before = files_of(project)

    trials = project.trials("--trials", 4, "--concurrency", 2)

    said = "1 True system closing short kind hello own vendored SYSTEM True"
    assert outputs(trials) == [f"{said} | helper.py logs shop.db"] * 4
    changes = [change["path"] for change in trials[0]["end_state"]["changes"]]
    assert changes == ["logs/agent.log", "shop.db"]
    assert files_of(project) == before
    assert [is_running(file.name) for file in pids.iterdir()] == [False] * 4


def test_a_path_from_a_case_or_a_model_does_not_lead_to_the_project(project):
    code = """
    import os
    AT_IMPORT = [os.path.exists(name) for name in ("cases.jsonl", "gatewright.yaml", "hidden/t.py")]
    SKIPPED = [".env", "README.md", "tests", "pyproject.toml"]

    def answer(names):
        return str([name for name in names.split() if os.path.exists(name)] + AT_IMPORT)
    """
    names = ["notes.md", ".env", "README.md", "tests/test_a.py", "pyproject.toml", "hidden/t.py"]
    write_all(project, dict.fromkeys(names, ""))
    case = {
        "input": " ".join([*names, "agent.py", "cases.jsonl"]),
        "checks": [{"command": {"run": ["true"], "add": "hidden"}}],
    }
    project.define([case], code)
    assert outputs(project.trials("--trials", 1)) == ["[False, False, False]"]


def test_changes_to_lent_files_stay_in_the_workspace(project):
    code = """
    import json, os, shutil, sqlite3
    from pathlib import Path

    def answer(text):
        orders = json.loads(Path("orders.json").read_text())
        Path("orders.json").write_text(json.dumps([*orders, text]))
        with sqlite3.connect("catalog.db") as catalog:
            catalog.execute("insert into items values (2)")
        if os.path.exists("old"):
            shutil.rmtree("old")
        Path("docs").mkdir(exist_ok=True)
        Path("docs/new.md").write_text("")
        memory = Path("memory.txt")
        memory.write_text((memory.read_text() if memory.exists() else "") + "m")
        items = len(catalog.execute("select * from items").fetchall())
        said = [Path("orders.json").read_text(), items, os.path.exists("old"), memory.read_text()]
        return str(said + sorted(os.listdir("docs")))
    """
    write_all(project, {"orders.json": '["a"]', "old/a.txt": "", "docs/faq.md": ""})
    made = "import sqlite3; sqlite3.connect('catalog.db').execute('create table items as select 1')"
    project.execute("python", "-c", made, code=0)
    define(project, code)
    project.commit()
    project.write("memory.txt", "left by a run in the checkout")
    before = files_of(project)

    said = str(['["a", "go"]', 2, False, "m", "faq.md", "new.md"])
    assert outputs(project.trials("--trials", 2)) == [said] * 2
    assert files_of(project) == before


BESIDE_ITS_CODE = """
import json, logging, os, shutil, sqlite3, subprocess, sys, tempfile
from pathlib import Path

HERE = Path(__file__).parent
logging.basicConfig(filename=HERE / "agent.log", level=logging.INFO)

def count(database):
    with sqlite3.connect(database) as connection:
        connection.execute("create table if not exists refunds (id text)")
        connection.execute("insert into refunds values ('a')")
    uri = f"file:{database}?mode=ro"
    return len(sqlite3.connect(uri, uri=True).execute("select * from refunds").fetchall())

def answer(text):
    logging.info(text)
    said = [(HERE / "shop.db").exists(), count(HERE / "shop.db"), count(HERE / "own.db")]
    orders = HERE / "data" / "orders.json"
    with tempfile.NamedTemporaryFile("w", dir=orders.parent, delete=False) as new:
        json.dump([*json.loads(orders.read_text()), text], new)
    os.replace(new.name, orders)
    (HERE / "data").mkdir(exist_ok=True)
    (HERE / "data" / "old.txt").unlink()
    shutil.rmtree(HERE / "cache")
    os.makedirs(HERE / "out" / "deep")
    shutil.copy2(orders, HERE / "out" / "deep")
    said.append(subprocess.check_output(["cat", orders], text=True))
    said += [(HERE / "cache").exists(), sorted(os.listdir(HERE / "data"))]
    said += [[file.name for file in (HERE / "out").rglob("*.json")], open(HERE / "a.txt").read()]
    os.chdir(HERE)
    with open("memory.txt", "a") as memory:
        memory.write("m")
    with open(os.environ["MARKS"], "a") as marks:
        marks.write("seen\\n")
    return str([*said, Path("memory.txt").read_text()])

if __name__ == "__main__":
    print(answer(sys.stdin.read()))
"""


@pytest.mark.parametrize(
    "agent",
    [
        {},
        pytest.param(
            {"adapter": "command", "command": ["python", "{project}/app/bot.py"]},
            marks=pytest.mark.exhaustive,
        ),
    ],
)
def test_state_beside_the_agents_code_is_each_trials_own(project, agent):
    own = {"bot.py": BESIDE_ITS_CODE, "data/orders.json": '["a"]', "a.txt": "own"}
    own |= dict.fromkeys(["data/old.txt", "data/kept.txt", "cache/deep/a"], "")
    write_all(project, {f"app/{name}": content for name, content in own.items()})
    project.write("fixture/a.txt", "the case's")
    marks = project.root / "marks.txt"
    agent = agent or {"entrypoint": "app.bot:answer"}
    define(project, None, workspace=SHOP, env={"MARKS": str(marks)}, **agent)
    before = files_of(project)

    trials = project.trials("--trials", 2)

    said = [True, 1, 1, '["a", "go"]', False, ["kept.txt", "orders.json"], ["orders.json"], "own"]
    assert outputs(trials) == [str([*said, "m"])] * 2
    assert [change["path"] for change in trials[0]["end_state"]["changes"]] == ["shop.db"]
    assert files_of(project) == before | {marks: b"seen\nseen\n"}


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("return open(text + '.md').read()", "lacks the project's go.md; list that under"),
        ("sqlite3.Connection(Path(__file__).with_name('shop.db'))", "`{workspace}/shop.db`"),
    ],
)
def test_what_cannot_work_in_a_workspace_is_unknown(project, line, advice):
    write_all(project, {"go.md": "x", "fixture/a.txt": ""})
    code = f"import sqlite3\nfrom pathlib import Path\ndef answer(text):\n    {line}"
    define(project, code, workspace=SHOP)
    (trial,) = project.trials("--trials", 1, code=2)
    assert trial["status"] == "unknown" and advice in json.dumps(trial)
    assert not (project.root / "shop.db").exists()


def test_a_listed_file_is_lent_and_its_edit_is_noticed(project):
    project.write("go.md", "x")
    define(project, "answer = lambda text: open(text + '.md').read()", files=["go.md"])
    project("baseline", "update")
    project.write("go.md", "y")
    assert "regressed" in project("gate", code=3).out


def test_a_lent_file_counts_among_those_that_a_run_rests_on(project):
    project.write("prompts/go.md", "x")
    code = """
    import importlib.metadata
    list(importlib.metadata.distributions())
    answer = lambda text: open(f"prompts/{text}.md").read()
    """
    define(project, code)
    run = project.run("--trials", 1)
    assert run.cases["c0"]["passes"] == 1 and list(run.json["loaded"]) == ["prompts/go.md"]


def test_the_tests_that_an_agent_runs_import_the_workspace_and_not_its_fixture(project):
    code = """
    import subprocess, sys
    from pathlib import Path

    def answer(text):
        Path("calc/__init__.py").write_text("SUM = 'mended'")
        command = [sys.executable, "-c", "import calc; print(calc.SUM)"]
        return subprocess.check_output(command, text=True).strip()
    """
    project.write("fixture/calc/__init__.py", "SUM = 'broken'")
    define(project, code, workspace="fixture")
    assert outputs(project.trials("--trials", 1)) == ["mended"]


def test_a_dialogue_keeps_its_worker_and_starting_it_takes_none_of_its_time(project, tmp_path):
    code = """
    import os, time
    time.sleep(1.2)
    open(os.environ["READY"], "a").close()
    turns = []

    async def answer(text):
        turns.append(text)
        with open("said.txt", "a") as said:
            said.write(text)
        return f"{len(turns)} {open('said.txt').read()}"
    """
    turns = [{"role": "user", "content": text} for text in "ab"]
    turns.append({"role": "assistant", "expected": "2 ab"})
    dialogue = {"goal": "ab", "paths": [{"path_id": "only", "turns": turns}]}
    case = {"id": "talk", "dialogue": dialogue, "workspace": True}
    project.define([case], code, agent={"env": {"READY": str(tmp_path / "ready")}})
    trials = project.trials("--trials", 2)
    assert outputs(trials) == ["2 ab"] * 2
    since_ready = time.time() - (tmp_path / "ready").stat().st_mtime
    assert all(trial["latency"] < since_ready for trial in trials)


def test_tools_are_faked_and_nothing_is_imported_in_the_checkout(project):
    code = """
    import sqlite3
    sqlite3.connect("shop.db").execute("create table if not exists refunds (id text)")

    def refund(order):
        return "real"

    answer = lambda text: refund(text)
    """
    canned = [{"tool": "refund", "reply": "faked"}]
    case = {"input": "A-1", "expected": "faked", "tool_replies": canned, "workspace": True}
    project.define([case], code, agent={"tools": [{"name": "refund"}]})
    assert outputs(project.trials("--trials", 1)) == ["faked"]
    assert "`agent:answer` imports" in project("doctor", "--offline", code=None).out
    assert not (project.root / "shop.db").exists()


def test_a_workloads_members_share_the_workspace_and_a_scorer_sees_the_changes(project):
    manifests = """
    {kind: Agent, id: writer, adapter: python, entrypoint: "team:write"}
    ---
    {kind: Agent, id: reader, adapter: python, entrypoint: "team:read"}
    ---
    kind: Workload
    id: bot
    chain: [writer, reader]
    ---
    kind: Eval
    id: suite
    workspace: true
    cases: [{input: tea, expected: tea, checks: [{python: "team:wrote_tea"}]}]
    """
    code = """
    def write(text):
        with open("note.txt", "a") as note:
            note.write("tea")
        return "done"

    read = lambda text: open("note.txt").read()

    def wrote_tea(trial, case):
        (change,) = trial.changes
        return change["path"] == "note.txt" and "+tea" in change["diff"]
    """
    write_all(project, {"gatewright.yaml": manifests, "team.py": code})
    trials = project.trials("--trials", 2)
    assert [trial["status"] for trial in trials] == ["passed"] * 2
    assert outputs(trials) == ["tea"] * 2


def call_each_tool(body):
    """Play a model that calls its tools one by one, and repeats what they gave."""
    results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
    names = sorted(tool["function"]["name"] for tool in body["tools"])
    if len(results) == len(names):
        return completion(" ".join(results))
    function = {"name": names[len(results)], "arguments": "{}"}
    return completion(None, tool_calls=[{"id": "c", "type": "function", "function": function}])


MCP_SERVER = """
import json, os, sys
from pathlib import Path

LABEL = open("label.txt").read()
Path(os.environ["PIDS"], str(os.getpid())).touch()

def result_of(method, parameters):
    if method == "initialize":
        info = {"name": "notes", "version": "1"}
        version = parameters["protocolVersion"]
        return {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        return {"tools": [{"name": "read", "inputSchema": {"type": "object"}}]}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": LABEL + open("note.txt").read()}]}

for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = result_of(request["method"], request.get("params"))
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


@pytest.mark.parametrize(
    "command",
    [
        ["python", "notes.py"],
        pytest.param(["python", "-m", "notes"], marks=pytest.mark.exhaustive),
        pytest.param(["python", "{project}/notes.py"], marks=pytest.mark.exhaustive),
    ],
)
def test_a_models_tools_and_servers_work_in_the_workspace(project, server, tmp_path, command):
    tool = """
    import os, time
    time.sleep(1.2)
    open(os.environ["READY"], "a").close()
    NOTE = open("note.txt", "a", buffering=1)

    def add():
        NOTE.write("tea\\n")
        return "added"
    """
    own = {"tools.py": tool, "notes.py": MCP_SERVER, "label.txt": "note:"}
    write_all(project, own | {"fixture/notes.py": "raise SystemExit('shadow')"})
    pids = tmp_path / "pids"
    pids.mkdir()
    server.reply = call_each_tool
    agent = server.agent() | {
        "tools": [{"name": "add", "entrypoint": "tools:add"}],
        "mcps": [{"name": "notes", "command": command}],
        "env": {"PIDS": str(pids), "READY": str(tmp_path / "ready")},
    }
    define(project, None, workspace="fixture", **agent)
    before = files_of(project)

    trials = project.trials("--trials", 2)
    assert outputs(trials) == ["added note:tea\n"] * 2
    since_ready = time.time() - (tmp_path / "ready").stat().st_mtime
    assert all(trial["latency"] < since_ready for trial in trials)
    assert files_of(project) == before
    assert [is_running(file.name) for file in pids.iterdir()] == [False] * 2
