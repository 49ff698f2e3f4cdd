"""A red check shows what the old agent did, with nothing but git to go by."""

import json
import shutil
from pathlib import Path

import pytest

from support import completion

SHOP = """
    def answer(text):
        calls = [{"name": "look_up", "arguments": {"item": text}}]
        calls.append({"name": "check_policy", "arguments": {}})
        calls.append({"name": "refund", "arguments": {"amount": 199}})
        return {"output": f"{text} is refunded", "tool_calls": calls}
"""
CASES = [{"id": item, "input": item, "expected": "refunded"} for item in ("tea", "pot", "cup")]


def commit_baseline(project):
    """Leave the project as a fresh clone has it: with its baseline in git, and no run."""
    project("baseline", "update")
    commit = project.commit("Baseline")
    shutil.rmtree(project.root / ".gatewright")
    return commit


def break_tea(project):
    project.edit(
        "agent.py",
        "    return {",
        "    if text == 'tea':\n"
        "        calls = [calls[0], {'name': 'refund', 'arguments': {'amount': 19.9}}]\n"
        "        return {'output': 'tea is kept', 'tool_calls': [*calls, {'name': 'close'}]}\n"
        "    return {",
    )


def earlier_of(gate):
    return {case["id"]: case["earlier"] for case in gate["cases"] if "earlier" in case}


def notes_of(gate):
    return [each["message"] for each in gate["findings"] if each["rule"] == "before"]


def test_every_output_has_the_earlier_answer_and_steps(project):
    project.define(CASES, SHOP)
    commit = commit_baseline(project)
    break_tea(project)
    files = ["--summary", "s.md", "--junit", "j.xml", "--results", "r.json"]
    out = project("gate", "--base", commit, *files, code=3).out
    assert (
        "    before    tea is refunded\n"
        "    after     tea is kept\n"
        '    steps     same    look_up {"item": "tea"}\n'
        "              dropped check_policy\n"
        '              changed refund {"amount": 199} → refund {"amount": 19.9}\n'
        "              added   close\n"
    ) in out
    assert f"the old agent of commit `{commit[:12]}`, run again for this check (live)" in out
    assert "| `tea is refunded` | `tea is kept` |" in project.read("s.md")
    assert "`dropped check_policy`" in project.read("s.md")
    assert "before: tea is refunded\nafter: tea is kept\n" in project.read("j.xml")

    (gate,) = json.loads(project.read("r.json"))["gates"]
    assert gate["trials"] == 4
    assert earlier_of(gate)["tea"]["commit"] == commit
    assert project("artifacts", "show", "--json").json["folder"] == gate["run"]
    project("artifacts", "export", "-o", "run.zip")
    assert "before    tea is refunded" in project("artifacts", "judge", "run.zip", code=3).out


@pytest.mark.exhaustive
def test_a_stored_run_of_the_baseline_spares_the_old_agent(project):
    project.define(CASES, SHOP)
    project("baseline", "update")
    break_tea(project)
    gate = project("gate", "--json", code=3).gate
    earlier = earlier_of(gate)["tea"]
    assert (earlier["kind"], earlier["output"], gate["trials"]) == ("stored", "tea is refunded", 3)


@pytest.mark.parametrize(
    ("rules", "is_committed", "why"),
    [({"control": False}, True, "`control: false`"), ({}, False, "commit it with its")],
)
def test_one_note_says_why_there_is_none(project, rules, is_committed, why):
    project.define(CASES, SHOP, gate=rules)
    project("baseline", "update")
    if is_committed:
        project.commit()
    shutil.rmtree(project.root / ".gatewright")
    project.edit("agent.py", "is refunded", "is kept")
    gate = project("gate", "--json", code=3).gate
    (note,) = notes_of(gate)
    assert why in note
    assert (gate["trials"], earlier_of(gate)) == (3, {})


def test_crashes_edits_structured_output_and_long_answers(project):
    code = """
        import os

        IS_NEW = False

        def answer(text):
            if text == "crash" and IS_NEW:
                raise KeyError("gone")
            if text == "drift" and os.getenv("DRIFT"):
                return "no"
            word = "no" if IS_NEW else "yes"
            if text == "data":
                return {"output": "", "structured_output": {"ok": word}}
            return "word " * 1200 + word if text == "long" else f"{word} to {text}"
    """
    cases = [{"id": id, "input": id, "expected": "yes"} for id in ("crash", "drift", "long", "ask")]
    cases.append({"id": "data", "input": "data", "checks": [{"equals": {"ok": "yes"}}]})
    project.define(cases, code)
    commit_baseline(project)
    project.edit("agent.py", "IS_NEW = False", "IS_NEW = True")
    project.edit("cases.jsonl", '"input": "ask"', '"input": "another"')
    out = project("gate", "--results", "r.json", code=3, env={"DRIFT": "1"}).out
    earlier = earlier_of(json.loads(project.read("r.json"))["gates"][0])

    assert "before    yes to crash\n    after     (no answer)\n" in out
    assert earlier["long"]["output"].endswith("word yes")
    assert earlier["long"]["new_output"].endswith("word no")
    assert earlier["data"]["output"] == '{"ok": "yes"}'
    assert (earlier["ask"]["output"], earlier["ask"]["is_case_edited"]) == ("yes to another", True)
    assert [id for id in earlier if earlier[id]["fails_too"]] == ["drift"]
    assert out.count("the old agent fails this case now too") == 1


def test_an_agent_that_no_longer_starts_has_its_earlier_answers(project):
    project.define(CASES, SHOP)
    commit_baseline(project)
    project.write("agent.py", "def answer(text):\n    raise KeyError('gone')\n")
    out = project("gate", code=2).out
    assert "before    tea is refunded" in out


def test_the_old_agent_is_bounded_in_trials_and_by_the_budget(project, server):
    cases = [{"id": f"c{index}", "input": "yes", "expected": "yes"} for index in range(25)]
    project.define(cases, agent=server.agent())
    commit_baseline(project)
    server.requests.clear()
    assert project("gate", "--json").gate["trials"] == len(server.requests) == 25

    shutil.rmtree(project.root / ".gatewright")
    project.edit("gatewright.yaml", '"name": "m"', '"name": "worse"')
    server.reply = lambda body: completion("yes" if body["model"] == "m" else "no")
    gate = project("gate", "--json", code=3).gate
    assert (gate["trials"], len(earlier_of(gate))) == (45, 20)
    assert gate["helpers_spent"]["explaining"]["tokens"] == 20 * 20
    assert "the first 20 broken cases, and not for the other 5" in notes_of(gate)[0]

    gate = project("gate", "--json", "--budget-tokens", "500", code=3).gate
    assert gate["trials"] == 25
    assert "the budget for tokens is used up" in notes_of(gate)[0]


@pytest.mark.parametrize(
    "rules",
    [
        {"incremental": True},
        pytest.param({"mode": "replay"}, marks=pytest.mark.exhaustive),
        pytest.param({"fallback": "replay"}, marks=pytest.mark.exhaustive),
    ],
)
def test_recordings_give_the_earlier_answer_with_no_live_call(project, server, rules):
    code = """
        def answer(text, context):
            return context.model.complete(text).content + " is refunded"
    """
    model = {"model": server.agent()["model"]}
    project.define(CASES, code, agent=model, gate=rules)
    project("baseline", "update", "--mode", "live", "--record")
    commit = project.commit()
    shutil.rmtree(project.root / ".gatewright")
    project.edit("agent.py", '" is refunded"', '(" is kept" if text == "tea" else " is refunded")')
    server.requests.clear()
    earlier = earlier_of(project("gate", "--base", commit, "--json", code=3).gate)["tea"]
    assert (earlier["output"], earlier["source"]) == ("tea is refunded", "replayed")
    assert len(server.requests) == (3 if "fallback" in rules else 0)


@pytest.mark.exhaustive
def test_a_flaky_case_shows_a_typical_trial_of_the_pairs(project):
    code = """
        IS_NEW = False

        def answer(text, context):
            if text == "tea" and (IS_NEW or context.trial % 8 == 0):
                return "kept"
            return f"refunded in trial {context.trial}"
    """
    project.define(CASES, code, gate={"deterministic": False})
    commit_baseline(project)
    project.edit("agent.py", "IS_NEW = False", "IS_NEW = True")
    out = project("gate", "--results", "r.json", code=3).out
    (gate,) = json.loads(project.read("r.json"))["gates"]
    earlier = earlier_of(gate)["tea"]
    assert (earlier["kind"], earlier["status"]) == ("paired", "passed")
    assert f"a typical one ({earlier['passes']} of {earlier['trials']} passed)" in out
    assert not list(Path(gate["run"]).glob("before/*/run.json"))


@pytest.mark.exhaustive
def test_an_old_agent_that_hangs_costs_only_its_answers(project):
    hang = "import os, time\nanswer = lambda _: time.sleep(int(os.getenv('NAP', 0))) or 'refunded'"
    project.define(CASES, hang)
    commit_baseline(project)
    project.write("agent.py", "answer = lambda text: 'kept' if text == 'tea' else 'refunded'")
    gate = project("gate", "--json", "--budget-seconds", "5", code=3, env={"NAP": "50"}).gate
    assert "that it is given" in notes_of(gate)[0] or "time for it" in notes_of(gate)[0]


@pytest.mark.exhaustive
def test_an_answer_from_the_changes_own_code_is_not_shown(project):
    project.write("words.txt", "refunded")
    path = str(project.root / "words.txt")
    project.define(CASES, f"answer = lambda text: open({path!r}).read()")
    commit_baseline(project)
    project.write("words.txt", "kept")
    gate = project("gate", "--json", code=3).gate
    assert earlier_of(gate) == {}
    assert "it uses this checkout's `words.txt`" in notes_of(gate)[0]


@pytest.mark.exhaustive
def test_the_control_serves_as_the_old_agent(project):
    project.define(CASES, SHOP, gate={"control": True})
    commit = commit_baseline(project)
    break_tea(project)
    gate = project("gate", "--base", commit, "--json", code=3).gate
    assert (earlier_of(gate)["tea"]["kind"], gate["trials"]) == ("control", 6)


@pytest.mark.exhaustive
def test_the_job_that_merges_shards_runs_the_old_agent(project):
    project.define(CASES, SHOP)
    commit_baseline(project)
    break_tea(project)
    for shard in ("1/2", "2/2"):
        project("gate", "--shard", shard)
    gate = project("gate", "--merge", ".gatewright/runs", "--json", code=3).gate
    assert earlier_of(gate)["tea"]["output"] == "tea is refunded"


@pytest.mark.exhaustive
def test_a_fork_with_no_key_replays_the_old_agent(project, server):
    code = "answer = lambda text, context: context.model.complete(text).content + ' is refunded'"
    model = server.agent(api_key_env="SHOP_KEY")["model"]
    project.define(CASES, code, agent={"model": model}, gate={"fallback": "replay"})
    project("baseline", "update", env={"SHOP_KEY": "key-of-the-shop"})
    commit = project.commit()
    shutil.rmtree(project.root / ".gatewright")
    project.edit("agent.py", "is refunded", "is kept")
    gate = project("gate", "--base", commit, "--json", code=3).gate
    assert earlier_of(gate)["tea"]["output"] == "tea is refunded"


@pytest.mark.exhaustive
def test_a_command_in_a_workspace_shows_the_files_that_it_changed(project):
    project.write("fixture/note.txt", "draft")
    project.write("agent.sh", "echo done > note.txt; echo finished")
    checks = [{"file": {"path": "note.txt", "contains": "done"}}]
    case = {"id": "note", "input": "go", "workspace": {"from": "fixture"}, "checks": checks}
    project.define([case], agent={"adapter": "command", "command": ["sh", "{project}/agent.sh"]})
    commit_baseline(project)
    project.write("agent.sh", "echo done > other.txt; echo finished")
    earlier = earlier_of(project("gate", "--json", code=3).gate)["note"]
    assert "note.txt" in earlier["files"]


@pytest.mark.exhaustive
def test_the_old_agent_is_graded_by_this_checkouts_scorer_and_misses_the_new_cache(project):
    code = """
        import json, os

        def answer(text):
            cache = json.load(open("cache.json")) if os.path.exists("cache.json") else {}
            cache.setdefault(text, "refunded")
            json.dump(cache, open("cache.json", "w"))
            return cache[text]
    """
    project.write(".gitignore", "cache.json\n")
    project.write("scoring.py", "def grade(trial, case):\n    return trial.output == 'refunded'\n")
    project.define([{"id": "tea", "input": "tea", "checks": [{"python": "scoring:grade"}]}], code)
    commit_baseline(project)
    (project.root / "cache.json").unlink()
    project.edit("agent.py", '"refunded"', '"kept"')
    earlier = earlier_of(project("gate", "--json", code=3).gate)["tea"]
    assert (earlier["output"], earlier["status"]) == ("refunded", "passed")


@pytest.mark.parametrize(
    "is_deterministic", [True, pytest.param(False, marks=pytest.mark.exhaustive)]
)
def test_the_base_commits_agent_stands_in_for_one_that_no_commit_has(project, is_deterministic):
    project.define(CASES, SHOP + "\n    UNCOMMITTED = 1", gate={"deterministic": is_deterministic})
    project("baseline", "update")
    project.write("agent.py", SHOP)
    commit = project.commit()
    shutil.rmtree(project.root / ".gatewright")
    # As in a fresh clone of another branch.
    project.git("update-ref", "refs/remotes/origin/trunk", commit)
    break_tea(project)
    out = project("gate", "--base", "trunk", code=3).out
    assert "before    tea is refunded" in out
    assert f"agent of commit `{commit[:12]}`, run for this check (live) since the very agent" in out


@pytest.mark.exhaustive
def test_the_new_agent_never_stands_in_for_the_old_one(project):
    project.define(CASES, SHOP)
    project("baseline", "update")
    break_tea(project)
    project.commit()
    shutil.rmtree(project.root / ".gatewright")
    gate = project("gate", "--json", code=3).gate
    assert (gate["trials"], earlier_of(gate)) == (3, {})
    assert "no commit has the agent that the baseline measured" in notes_of(gate)[0]


def test_the_old_agent_writes_nothing_into_the_checkout(project):
    code = """
        def answer(text):
            for name in ("data/orders.txt", "shop.db", "loose.txt"):
                with open(name, "a") as file:
                    file.write("old ")
            return "refunded"
    """
    project.write(".gitignore", "data/\n*.db\n")
    project.write("data/orders.txt", "")
    project.define(CASES[:1], code)
    commit_baseline(project)
    project.edit("agent.py", '"old "', '"new "')
    project.edit("agent.py", "refunded", "kept")
    assert earlier_of(project("gate", "--json", code=3).gate)["tea"]["output"] == "refunded"
    written = [project.read(name) for name in ("data/orders.txt", "shop.db", "loose.txt")]
    assert written == ["old new "] * 3


@pytest.mark.exhaustive
@pytest.mark.parametrize("ending", ["raise KeyError", "os._exit(9)", "os.kill(os.getpid(), 9)"])
def test_an_old_agent_that_crashes_changes_no_verdict(project, ending):
    code = f"""
        import os

        def answer(text):
            if os.getenv("CRASH"):
                {ending}
            return "refunded"
    """
    project.define(CASES, code)
    commit_baseline(project)
    project.write("agent.py", "answer = lambda text: 'kept' if text == 'tea' else 'refunded'")
    sound = project("gate", "--json", code=3).gate
    crashed = project("gate", "--json", code=3, env={"CRASH": "1"}).gate
    assert (crashed["verdict"], crashed["findings"]) == (sound["verdict"], sound["findings"])
    assert earlier_of(crashed)["tea"]["status"] == "error"


@pytest.mark.parametrize("is_recorded", [True, pytest.param(False, marks=pytest.mark.exhaustive)])
def test_an_accepted_lower_bar_shows_what_it_gives_up_with_no_live_call(
    project, server, is_recorded
):
    code = "answer = lambda text, context: context.model.complete(text).content + ' is refunded'"
    project.define(CASES, code, agent={"model": server.agent()["model"]})
    project("baseline", "update", *(["--record"] if is_recorded else []))
    commit = project.commit()
    project.edit("agent.py", "' is refunded'", "(' is kept' if text == 'tea' else ' is refunded')")
    project("baseline", "update", "--accept", "Tea is final", "--base", commit)
    shutil.rmtree(project.root / ".gatewright")
    server.requests.clear()
    out = project("gate", "--base", commit, "--summary", "s.md").out
    assert len(server.requests) == 3
    assert "`tea is kept`" in project.read("s.md")
    if not is_recorded:
        assert "output    tea is kept" in out
        assert "a check that lets the merge go ahead spends no live trial on it" in out
        return
    assert "before    tea is refunded\n    after     tea is kept\n" in out
    project("report", "-o", "page.html")
    assert "tea is refunded" in project.read("page.html")


@pytest.mark.exhaustive
def test_an_incremental_check_goes_live_for_an_answer_that_no_recording_has(project, server):
    code = "answer = lambda text, context: context.model.complete(text).content + ' is refunded'"
    project.define(
        CASES, code, agent={"model": server.agent()["model"]}, gate={"incremental": True}
    )
    commit = commit_baseline(project)
    project.edit("cases.jsonl", '"input": "tea"', '"input": "rum"')
    project.edit("agent.py", "' is refunded'", "(' is kept' if text == 'rum' else ' is refunded')")
    server.requests.clear()
    earlier = earlier_of(project("gate", "--base", commit, "--json", code=3).gate)["tea"]
    assert (earlier["output"], earlier["source"]) == ("rum is refunded", "live")
    assert len(server.requests) == 2


@pytest.mark.exhaustive
def test_dialogues_that_end_at_other_turns_are_compared_from_their_start(project):
    turns = [
        {"role": "user", "content": "Where is it?"},
        {"role": "assistant", "expected": "number"},
        {"role": "user", "content": "B-204"},
        {"role": "assistant", "expected": "shipped"},
    ]
    dialogue = {"goal": "shipped", "paths": [{"path_id": "ask", "turns": turns}]}
    code = "answer = lambda text: 'Shipped' if text == 'B-204' else 'Its number?'"
    project.define([{"id": "parcel", "dialogue": dialogue}], code)
    commit_baseline(project)
    project.edit("agent.py", "Its number?", "No idea")
    earlier = earlier_of(project("gate", "--json", code=3).gate)["parcel"]
    assert earlier["output"] == "turn 1: Its number?\nturn 2: Shipped"
    assert earlier["new_output"] == "turn 1: No idea"
