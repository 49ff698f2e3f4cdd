"""Trials are of one working tree: reusing them, and files that change while they run."""

import json
import shutil
from contextlib import contextmanager

import pytest

from support import wait_until

CASES = [{"id": id, "input": id, "expected": "ok"} for id in "abc"]
# Each notes its input, has an outage at the one in DOWN, and waits at the one in PAUSE.
PYTHON = """
    import os, time
    from gatewright.api import Unavailable
    def answer(text):
        reply = open("re" + "ply.txt").read()
        if text == os.getenv("DOWN"):
            raise Unavailable("down", permanent=True)
        open("calls", "a").write(text)
        if text == os.getenv("PAUSE"):
            open("paused", "w").close()
        while text == os.getenv("PAUSE") and not os.path.exists(os.environ["GO"]):
            time.sleep(0.01)
        return reply
"""
SHELL = """
    text=$(cat)
    printf %s "$text" >> calls
    while [ "$text" = "$PAUSE" ] && [ ! -e "$GO" ]; do sleep 0.01; done
    cat reply.txt
"""
both_kinds = pytest.mark.parametrize("kind", ["python", "shell"])


def define(project, kind, gate=None):
    agent = {"concurrency": 1}
    if kind == "shell":
        project.write("agent.sh", SHELL)
        agent |= {"adapter": "command", "command": ["sh", "agent.sh"]}
    project.define(CASES, PYTHON, agent=agent, gate=gate)
    project.write("reply.txt", "ok")


def calls(project):
    made = "".join(project.lines("calls"))
    (project.root / "calls").unlink(missing_ok=True)
    return made


@both_kinds
def test_only_a_change_that_the_agent_could_see_voids_its_trials(project, kind):
    define(project, kind)
    project.write(".gitignore", "reply.txt\n")
    project("baseline", "update")
    project("gate", "--summary", "summary.md", "--results", "results.json", "--junit", "junit.xml")
    calls(project)
    project.write("README.md", "Hello")
    project.write(".env", "SOME_API_KEY=abcdefgh12345\n")
    project.write("reply.txt", "ok")
    project.commit()
    project("gate", "--resume")
    assert calls(project) == ""
    project.write("reply.txt", "junk")
    project("gate", "--resume", code=3)
    assert calls(project) == "abc"


def test_a_setting_that_is_named_like_a_key_voids_trials_and_a_rotated_secret_does_not(project):
    define(project, "python")
    project.write(".gitignore", ".env\n")
    project.write(".env", "SORT_KEY=price\nDB_PASS=first-Pass-123\n")
    project("baseline", "update")
    project("gate")
    calls(project)
    project.write(".env", "SORT_KEY=price\nDB_PASS=other-Pass-456\n")
    project("gate", "--resume")
    assert calls(project) == ""
    project.write(".env", "SORT_KEY=rating\nDB_PASS=other-Pass-456\n")
    project("gate", "--resume")
    assert calls(project) == "abc"


@contextmanager
def paused_update(project, tmp_path_factory):
    """Hold `baseline update` in its second trial, and let it go on when the block ends."""
    go = tmp_path_factory.mktemp("signals") / "go"
    with project.start("baseline", "update", env={"PAUSE": "b", "GO": str(go)}) as update:
        wait_until(lambda: project.lines("calls") == ["ab"] and stored(project, "trials.jsonl"))
        yield update
        go.touch()
        update.output = "".join(update.communicate())


def stored(project, name):
    return "".join(file.read_text() for file in project.root.glob(f".gatewright/runs/*/{name}"))


@both_kinds
def test_to_touch_a_file_is_no_edit(project, kind, tmp_path_factory):
    define(project, kind)
    project.write(".env", "MODEL=big\n")
    with paused_update(project, tmp_path_factory) as update:
        for name in ("reply.txt", "agent.py", "gatewright.yaml", ".env"):
            (project.root / name).touch()
    assert update.returncode == 0, update.output


def test_a_changed_env_file_is_an_edit(project, tmp_path_factory):
    define(project, "python")
    project.write(".env", "MODEL=big\n")
    with paused_update(project, tmp_path_factory) as update:
        project.write(".env", "MODEL=tiny\n")
    assert update.returncode == 2 and "`.env` changed during the run" in update.output


def test_the_ways_in_which_a_shell_writes_are_no_edits(project):
    agent = """
        note() { echo "$1" >> "$2"; }
        add() {
            local_file=$1
            echo x >> "$local_file"
        }
        count=state/count
        next=$(expr "$(cat $count)" + 1)
        echo "$next" | dd of=$count 2> /dev/null
        note "one more" history.txt
        add seen.txt
        sed -i.bak 's/$/;/; s/0/1/' edited.txt
        echo $$ | sort -o sorted.txt
        echo ok
    """
    project.write("agent.sh", agent)
    for name in ("state/count", "history.txt", "seen.txt", "edited.txt", "sorted.txt"):
        project.write(name, "0\n")
    settings = {"adapter": "command", "command": ["sh", "agent.sh"], "concurrency": 1}
    project.define(CASES, agent=settings)
    project("baseline", "update")
    assert project.lines("state/count") == ["3"]


@both_kinds
def test_an_edit_that_is_undone_writes_no_baseline_and_loses_no_earlier_trial(
    project, kind, tmp_path_factory
):
    define(project, kind)
    with paused_update(project, tmp_path_factory) as update:
        if kind == "python":
            # A trial is known to be sound once the run has looked at the files after it.
            wait_until(lambda: '"paused"' in stored(project, "files.jsonl"))
        project.write("reply.txt", "junk")
        wait_until(lambda: '"mixed"' in stored(project, "files.jsonl"))
        project.write("reply.txt", "ok")
    assert update.returncode == 2 and "`reply.txt` changed during the run" in update.output
    assert not (project.root / "baselines").exists()
    calls(project)
    project("baseline", "update", "--resume")
    # Nothing shows when a shell's run has looked, so there the first trial may be in doubt.
    assert calls(project) in (["bc"] if kind == "python" else ["bc", "abc"])


def test_an_attempt_that_measures_little_hides_no_trial(project):
    define(project, "python")
    project.run(env={"DOWN": "c"}, code=2)
    project.run(env={"DOWN": "b"}, code=2)
    project.run(env={"DOWN": "a"}, code=2)
    calls(project)
    project.run("--resume")
    assert calls(project) == "c"


def test_what_the_run_writes_is_no_change_to_the_agent(project):
    agent = """
        import json, pathlib, sqlite3, tempfile
        def answer(text):
            memory = pathlib.Path("memory.json")
            memory.write_text(json.dumps([*json.loads(memory.read_text()), text]))
            with sqlite3.connect("seen.db") as seen:
                seen.execute("create table if not exists inputs (text)")
                seen.execute("insert into inputs values (?)", [text])
            with tempfile.NamedTemporaryFile(dir=".") as scratch:
                open(scratch.name).read()
            return "ok"
    """
    project.write("memory.json", "[]")
    settings = {"files": ["memory.json"], "concurrency": 1}
    project.define(
        CASES, agent, agent=settings, gate={"deterministic": False, "baseline_trials": 2}
    )
    project("baseline", "update")
    first = project.read("baselines/check.json")
    assert json.loads(first)["surfaces"]["file:memory.json"] == "written"
    project("baseline", "update")
    assert project.read("baselines/check.json") == first
    project("baseline", "update", "--resume")
    assert len(json.loads(project.read("memory.json"))) == 12
    project("baseline", "update", "--add-trials", 1)


@both_kinds
def test_trials_of_another_tree_are_neither_added_to_nor_merged(project, kind):
    define(project, kind)
    project("baseline", "update")
    for shard in ("1", "2"):
        project("gate", "--shard", f"{shard}/2", "--runs-dir", f"shards/{shard}")
    project("gate", "--merge", "shards")
    project.write("reply.txt", "junk")
    assert "`reply.txt`" in project("gate", "--merge", "shards", code=1).err
    assert "`reply.txt` changed" in project("baseline", "update", "--new-cases", code=1).err


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
def test_what_an_agent_in_node_reads_and_writes_is_told_apart(project):
    agent = """
        import { appendFileSync as note, readFileSync } from "node:fs";
        const [reply, memory] = [["re", "ply.txt"].join(""), "memory.json"];
        note(memory, readFileSync(0));
        console.log(readFileSync(reply, "utf8"));
    """
    for name, text in {"agent.mjs": agent, "reply.txt": "ok", "memory.json": ""}.items():
        project.write(name, text)
    project.define(CASES, agent={"adapter": "command", "command": ["node", "agent.mjs"]})
    project("baseline", "update")
    assert list(json.loads(project.read("baselines/check.json"))["loaded"]) == ["reply.txt"]


def test_dependency_files_that_are_not_utf_8_stop_no_run(project):
    project.define([{"input": "a", "expected": "a"}], "answer = lambda text: text")
    project.write("vendor/tool-1-py3-none-any.whl", b"PK\n.\0\xff\n-r \0")
    project.write("requirements.txt", "lib==1\n.\n-r more.txt\n".encode("utf-16"))
    project.write("more.txt", b"")
    settings = "kind: Project\nci: {gatewright: vendor/tool-1-py3-none-any.whl}\n---\n"
    project.write("gatewright.yaml", settings + project.read("gatewright.yaml"))
    assert project.run().cases.popitem()[1]["passes"] == 1
