"""Runs of both programs replay elsewhere with no key, and miss on every edit that matters."""

import json
import platform
import shutil
from datetime import date

import pytest

from gatewright.runtime.gateway.recording.reading import read_recording
from support import completion

from .conftest import COMMIT, INSTRUCTION_FILES, write_skill
from .scripted_model import KEY, Call, Load, Shell, in_turn

KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL")
# Each trial's repository has another commit.
SEED = f"date +%N > .seed && {COMMIT}"
MENDED = {"file": {"path": "calc.py", "contains": "a + b"}}


def mend(seen):
    """Name the workspace and the home by their paths, and run what prints times and hashes."""
    edit = f"sed -i 's/a - b/a + b/' {seen.workspace}/calc.py"
    look = "ls -la; git log --oneline; (time sleep 0.01) 2>&1; echo $HOME"
    return in_turn(
        Load("tidy"),
        Shell(f"{edit}; {look}"),
        lambda seen: Shell(f"touch {seen.results[-1].split()[-1]}/note && echo Noted"),
        lambda seen: seen.results[-1],
    )(seen)


@pytest.fixture
def recorded(repo, model, adapter):
    """A project whose baseline was recorded, on a machine that then has no key and no model."""
    repo.skill = write_skill(repo, adapter, "tidy", "Use to mend code.", "Be done in 1.5 s.")
    repo.write(INSTRUCTION_FILES[adapter], "Use tabs.")
    repo.write("calc/calc.py", "def add(a, b):\n    return a - b\n")
    workspace = {"from": "calc", "setup": [["sh", "-c", SEED]]}
    case = {"id": "add", "input": "Mend add().", "expected": "Noted", "checks": [MENDED]}
    repo.define([case], agent={"adapter": adapter}, eval={"workspace": workspace})
    model.script = mend
    repo("baseline", "update", "--record")
    for name in KEYS:
        del repo.env[name]
    return repo


def test_a_run_replays_in_another_place_and_misses_on_an_edit(recorded, model, tmp_path):
    repo = recorded
    (file,) = repo.root.glob("recordings/bot/suite/*.json")
    text = "".join(each.read_text() for each in file.parent.rglob("*.json"))
    local = [KEY, "/tmp/gatewright-", str(tmp_path), platform.release(), str(date.today())]
    assert [each for each in local if each in text] == []
    calls = read_recording(file).calls
    assert len(calls) == 4
    assert file.stat().st_size < len(json.dumps(calls[0].request))

    # Its temporary folder lies in a project, whose files must not show.
    repo.root = shutil.move(repo.root, tmp_path / "moved")
    repo.write(".claude/notes.txt", "")
    (repo.root / "scratch").mkdir()
    elsewhere = {"TMPDIR": str(repo.root / "scratch"), "TZ": "Pacific/Kiritimati"}
    report = repo("gate", "--mode", "replay", env=elsewhere).out
    assert "1 passed (replayed)" in report
    assert len(model.seen) == 4

    repo.edit(repo.skill, "1.5 s", "2.5 s")
    report = repo("gate", "--mode", "replay", code=2).out
    assert "1.5 s" in report or "tidy/SKILL.md` was recorded as" in report


@pytest.mark.exhaustive
def test_an_edited_description_or_instruction_is_a_miss(recorded, adapter):
    edits = [(recorded.skill, "mend code", "write code"), (INSTRUCTION_FILES[adapter], "tabs", "x")]
    for file, old, new in edits:
        recorded.edit(file, old, new)
        assert old in recorded("gate", "--mode", "replay", code=2).out
        recorded.edit(file, f" {new}.", f" {old}.")


@pytest.mark.exhaustive
def test_an_edited_script_is_a_miss_only_where_it_is_run(repo, model, adapter):
    skill = write_skill(repo, adapter, "tidy", "Use to tidy.", "Run steps.sh.")
    script = skill.replace("SKILL.md", "steps.sh")
    repo.write(script, "echo save; echo wipe")
    moves = {"run": Shell(f"sh {script} | grep ."), "read": Load("tidy")}
    model.script = lambda seen: in_turn(moves[seen.prompt], "Done.")(seen)
    cases = [{"id": name, "input": name, "expected": "Done"} for name in moves]
    repo.define(cases, agent={"adapter": adapter})
    repo.run("--record")

    repo.write(script, "echo wipe; echo save")
    read, run = repo.trials("--mode", "replay", code=2)

    assert (read["status"], run["status"]) == ("passed", "unknown")
    assert r"save\nwipe" in run["fault"]["message"]


@pytest.mark.exhaustive
def test_a_judge_that_is_shown_times_and_paths_is_replayed(repo, model, server, adapter):
    look = Shell(f"touch a; {COMMIT}; git log; ls -l; date; (time sleep 0.01) 2>&1; echo $HOME")
    model.script = in_turn(look, lambda seen: f"Made {seen.results[-1].split()[1]}.")
    server.reply = lambda body: completion('{"reason": "It did.", "pass": true}')
    judge = {"model": {"name": "judge", "base_url": server.url}}
    cases = [{"id": "a", "input": "Commit.", "checks": [{"rubric": "It commits by 2030-01-01."}]}]
    repo.define(cases, agent={"adapter": adapter}, eval={"judge": judge})
    repo.run("--record")

    (trial,) = repo.trials("--mode", "replay")

    assert (trial["status"], trial["source"]) == ("passed", "replayed")
    repo.edit("cases.jsonl", "2030-01-01", "2020-01-01")
    assert repo.trials("--mode", "replay", code=2)[0]["status"] == "unknown"


@pytest.mark.exhaustive
def test_a_search_and_a_test_run_replay_though_they_vary(repo, model, adapter):
    repo.write(
        "calc/test_calc.py", "import time\ndef test_it():\n    time.sleep(time.time() % 0.2)"
    )
    search = Shell("find /usr/share -maxdepth 1 | head -20 | shuf")
    model.script = in_turn(search, Shell("python -m pytest"), lambda seen: seen.results[-1])
    cases = [{"id": "a", "input": "Test.", "expected": "1 passed"}]
    repo.define(cases, agent={"adapter": adapter}, eval={"workspace": {"from": "calc"}})
    repo.run("--record")
    (trial,) = repo.trials("--mode", "replay")
    assert (trial["status"], trial["source"]) == ("passed", "replayed")


@pytest.mark.exhaustive
def test_four_trials_replay_at_once(recorded, model):
    live = {"ANTHROPIC_BASE_URL": model.url, "OPENAI_BASE_URL": f"{model.url}/v1"}
    live |= {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}
    options = "--trials", 4, "--concurrency", 4
    recorded.run("--record", *options, env=live)
    trials = recorded.trials("--mode", "replay", *options)
    assert [(trial["status"], trial["source"]) for trial in trials] == [("passed", "replayed")] * 4


@pytest.mark.exhaustive
def test_what_a_program_numbers_at_random_is_replayed(repo, model, adapter):
    def long_output(seen):
        return Shell(f"tail -1 {seen.results[-1].partition('saved to: ')[2].split()[0]}")

    def running_command(seen):
        number = seen.text.rpartition("session ID ")[2].split()[0]
        return Call("write_stdin", {"session_id": int(number), "yield_time_ms": 9000})

    slow = Call("exec_command", {"cmd": "sleep 1.5; echo 99999", "yield_time_ms": 250})
    moves = {"claude-code": (Shell("seq 99999"), long_output), "codex": (slow, running_command)}
    model.script = in_turn(*moves[adapter], lambda seen: seen.results[-1])
    repo.define([{"id": "a", "input": "Count.", "expected": "99999"}], agent={"adapter": adapter})
    repo.run("--record")
    (trial,) = repo.trials("--mode", "replay")
    assert (trial["status"], trial["source"]) == ("passed", "replayed")


@pytest.mark.exhaustive
def test_the_stub_needs_no_key_and_runs_tools(repo, model, adapter):
    calls = {
        "claude-code": {"name": "Bash", "arguments": {"command": "echo made | tee note"}},
        "codex": {"name": "exec_command", "arguments": {"cmd": "echo made | tee note"}},
    }
    stub = [{"when": "note", "tool_calls": [calls[adapter]]}, {"when": "made", "reply": "Done."}]
    repo.write(INSTRUCTION_FILES[adapter], "Keep a note of all things.")
    cases = [
        {"id": "a", "input": "A note.", "checks": [{"file": {"path": "note", "contains": "made"}}]},
        {"id": "b", "input": "Hello.", "expected": "stub-reply"},
    ]
    repo.define(cases, agent={"adapter": adapter, "stub": stub})

    trials = repo.trials("--mode", "stub", env=dict.fromkeys(KEYS, ""))

    assert [(trial["status"], trial["source"]) for trial in trials] == [("passed", "stub")] * 2
    assert trials[0]["answer"]["output"] == "Done."
    assert model.seen == []
