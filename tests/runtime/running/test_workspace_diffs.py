"""The diff of a workspace: what is stored, and what a judge and the reports are shown."""

import random
import subprocess

import pytest

import judging
from gatewright.runtime.workspaces.hunks import unified_hunks
from support import completion

CALC = "def add(a, b):\n    return a - b\n"
MEND = "echo 'def add(a, b):\n    return a + b' > src/calc.py"


def define(project, scripts, *, case=None, agent=None, eval=None):
    """Define an agent that runs each case's input in a shell, in a copy of a small fixture."""
    project.write("fixture/src/calc.py", CALC)
    project.write("fixture/notes.txt", "Keep this.\n")
    cases = [
        {"id": id, "input": f"{script}\necho done", **(case or {"expected": "done"})}
        for id, script in scripts.items()
    ]
    agent = {"adapter": "command", "command": ["sh"], **(agent or {})}
    project.define(cases, agent=agent, eval={"workspace": {"from": "fixture"}, **(eval or {})})


def changes_of(trial):
    return {file.pop("path"): file for file in trial["end_state"].get("changes", [])}


def test_a_trial_stores_what_was_added_changed_and_removed(project, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "private.txt").write_text("Not for the diff.")
    scripts = {
        "edits": f"{MEND}; rm notes.txt; printf %s $PWD > where.txt",
        "nothing": "touch notes.txt; mkdir __pycache__ .git; touch __pycache__/a.pyc .git/index",
        "odd": f"""
            ln -s {outside}/private.txt link; rm -r src; ln -s {outside} src; mkfifo pipe
            printf 'a\\0b' > shop.db; chmod +x notes.txt; touch "$(printf 'caf\\351')"
            mkdir -p node_modules/a; touch node_modules/a/1.js node_modules/a/2.js
        """,
        "same-size": "cp -p notes.txt was; echo 'Lose this.' > notes.txt; touch -r was notes.txt",
        "stops": "rm notes.txt; exit 1",
    }
    define(project, scripts)
    edits, nothing, odd, same_size, stops = map(changes_of, project.trials("--trials", 1))

    assert edits == {
        "notes.txt": {"kind": "removed", "diff": "@@ -1,1 +0,0 @@\n-Keep this.\n"},
        "src/calc.py": {
            "kind": "changed",
            "diff": "@@ -1,2 +1,2 @@\n def add(a, b):\n-    return a - b\n+    return a + b\n",
        },
        "where.txt": {
            "kind": "added",
            "diff": "@@ -0,0 +1,1 @@\n+{workspace}\n\\ No newline at end of file\n",
        },
    }
    assert nothing == {}
    assert {path: file["note"] for path, file in odd.items() if "note" in file} == {
        "caf\\xe9": "empty",
        "node_modules/": "2 files of packages",
        "notes.txt": "only its mode",
        "pipe": "not an ordinary file",
        "shop.db": "binary",
    }
    assert f"+a link to {outside}/private.txt" in odd["link"]["diff"]
    assert odd["src/calc.py"]["kind"] == "removed"
    assert b"Not for the diff" not in project.everything_stored()
    assert (outside / "private.txt").exists()
    assert "+Lose this." in same_size["notes.txt"]["diff"]
    assert list(stops) == ["notes.txt"]


def test_a_large_diff_is_cut_and_hides_no_edit(project):
    flood = "mkdir a; for n in $(seq 300); do seq 400 > a/$n; done; seq 500000 > huge"
    define(project, {"flood": f"{flood}; {MEND}"})
    (trial,) = project.trials("--trials", 1)
    changes = changes_of(trial)

    assert len(changes) == 200
    assert trial["end_state"]["unlisted"] == 102
    assert 90_000 < sum(len(file.get("diff", "")) for file in changes.values()) <= 100_000
    assert changes["huge"]["note"] == "too large to show"
    assert changes["a/1"]["note"].endswith("more characters left out")
    assert changes["src/calc.py"]["diff"].endswith("+    return a + b\n")


def test_the_judge_sees_the_diff_without_secrets_and_replays(project, server):
    key = "Zq7-fixture-41f9c2d8e6b0"
    server.reply = lambda body: completion(
        judging.YES if "+    return a + b" in judging.asked(body) else judging.NO
    )
    define(
        project,
        {"claims": "true", "mends": f"{MEND}; echo $SHOP_TOKEN $PWD > $SHOP_TOKEN.txt; pwd"},
        case={"rubric": "It mended add()."},
        agent={"secrets": ["SHOP_TOKEN"]},
        eval={"judge": {"model": {"name": "j", "base_url": server.url}}},
    )
    live = project.trials("--trials", 1, "--record", env={"SHOP_TOKEN": key})

    assert [trial["status"] for trial in live] == ["failed", "passed"]
    assert "[SHOP_TOKEN].txt" in changes_of(live[1])
    assert key.encode() not in project.everything_stored()
    assert key not in str(server.requests)
    assert sum("No file was changed." in judging.asked(body) for body in server.requests) == 1

    replayed = project.trials("--trials", 1, "--mode", "replay", env={"SHOP_TOKEN": key})
    assert [trial["status"] for trial in replayed] == ["failed", "passed"]
    assert len(server.requests) == 2


def test_reports_show_the_diff(project):
    project.write("agent.sh", "sh")
    define(project, {"add": MEND}, agent={"command": ["sh", "{project}/agent.sh"]})
    project("baseline", "update")
    project.write("agent.sh", "echo 'import sys' > conftest.py; echo Mended.")

    assert "added conftest.py" in project("gate", code=3).out
    shown = project("artifacts", "show", project.run().json["folder"], "--case", "add").out
    assert "added conftest.py\n  @@ -0,0 +1,1 @@\n  +import sys" in shown


@pytest.mark.parametrize("seed", range(3))
def test_git_can_apply_any_diff(seed, tmp_path):
    choose = random.Random(seed)
    lines = ["a\n", "b\n", "c\r\n", "\n", "d\fe\n", "-- f\n", "ü\n"]
    patch = ""
    expected = {}
    for name in map(str, range(60)):
        before = choose.choices(lines, k=choose.randrange(40))
        after = [line if choose.random() < 0.9 else choose.choice([*lines, ""]) for line in before]
        old_text = "".join(before) + choose.choice(["", "end"])
        expected[name] = "".join(after) + choose.choice(["", "end", "more\nend\n"])
        (tmp_path / name).write_bytes(old_text.encode())
        hunks = unified_hunks(old_text, expected[name])
        assert bool(hunks) == (old_text != expected[name])
        if hunks:
            patch += f"--- a/{name}\n+++ b/{name}\n{hunks}"

    apply = ["git", "apply", "--whitespace=nowarn"]
    subprocess.run(apply, input=patch.encode(), cwd=tmp_path, check=True)
    assert {name: (tmp_path / name).read_bytes().decode() for name in expected} == expected
