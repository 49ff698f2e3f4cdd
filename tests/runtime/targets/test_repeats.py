"""An agent's own cache never passes one answer off as several trials."""

import json
import random
import sys
import textwrap

import pytest

from support import completion

COMMAND = {"adapter": "command", "command": [sys.executable, "agent.py"]}
PREAMBLE = """
import functools, json, os, random, shelve, sqlite3, sys
open("starts", "a").write("x\\n")
def work(text):
    return f"{text} {random.random()}"
def chat(text):
    import urllib.request
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    call = urllib.request.Request(url, body, {"content-type": "application/json"})
    return json.load(urllib.request.urlopen(call))["choices"][0]["message"]["content"]
"""
AS_COMMAND = "\nif __name__ == '__main__': print(answer(sys.stdin.read()))"
SHELF = """
def answer(text):
    with shelve.open(PATH) as shelf:
        if text not in shelf:
            shelf[text] = work(text)
        return shelf[text]
PATH = "answers"
"""
DATABASE = """
def answer(text):
    with sqlite3.connect("answers.db") as db:
        db.execute("create table if not exists t (q, a)")
        if not db.execute("select a from t where q = ?", [text]).fetchone():
            db.execute("insert into t values (?, ?)", [text, work(text)])
        return db.execute("select a from t where q = ?", [text]).fetchone()[0]
"""
REWRITTEN = """
def answer(text):
    kept = json.load(open("answers.json")) if os.path.exists("answers.json") else {}
    if text not in kept:
        kept[text] = work(text)
    json.dump(kept, open("answers.json", "w"))
    return kept[text]
"""


def define(project, code, cases=3, **agent):
    rows = [{"id": f"c{n}", "input": f"word-{n}", "expected": f"word-{n}"} for n in range(cases)]
    code = PREAMBLE + textwrap.dedent(code) + AS_COMMAND
    project.define(rows, code, agent={"concurrency": 1} | agent)


def outputs(project, trials):
    return [trial["answer"]["output"] for trial in project.trials("--trials", trials)]


@pytest.mark.parametrize(
    ("code", "cases", "concurrency"),
    [
        ("answer = functools.cache(work)", 3, 3),
        ("answer = functools.cache(work)", 1, 1),
        ("KEPT = {}\ndef answer(text): return KEPT.setdefault(text, work(text))", 3, 1),
        ("kept = functools.cache(work)\nasync def answer(text): return kept(text.upper())", 3, 2),
    ],
)
def test_a_cache_in_memory_gives_real_trials(project, code, cases, concurrency):
    define(project, code, cases, concurrency=concurrency)
    assert len(set(outputs(project, 4))) == cases * 4


def test_cached_model_calls_are_made_again_and_dilute_no_mean(project, server):
    define(project, "answer = functools.cache(chat)", env={"OPENAI_BASE_URL": server.url})
    trials = project.trials("--trials", 3)
    assert [trial["usage"]["tokens"] for trial in trials] == [20] * 9
    assert len(server.requests) == 9


def test_a_cached_tool_beside_a_real_model_call_is_left_alone(project, server):
    code = "look_up = functools.cache(lambda text: text)\nanswer = lambda text: chat(look_up(text))"
    define(project, code, env={"OPENAI_BASE_URL": server.url})
    project.trials("--trials", 3)
    assert (len(server.requests), len(project.lines("starts"))) == (9, 1)


@pytest.mark.parametrize(
    "code",
    [
        "def answer(text): return text",
        "LOG = open('log', 'a')\ndef answer(text):\n    print(text, file=LOG)\n    return text",
        "def answer(text):\n    open(text, 'a+').write(text)\n    return open(text).read(6)",
    ],
)
def test_a_deterministic_agent_keeps_its_worker(project, code):
    define(project, code)
    for _ in range(2):
        assert set(outputs(project, 50)) == {"word-0", "word-1", "word-2"}
    assert len(project.lines("starts")) == 2


def test_an_agent_that_counts_its_inputs_is_asked_once_for_each_trial(project):
    code = """
        ASKED = {}
        def answer(text):
            open("calls", "a").write("x\\n")
            ASKED[text] = ASKED.get(text, 0) + 1
            return "yes" if ASKED[text] % 4 else "no"
    """
    define(project, code)
    assert outputs(project, 8).count("no") == 6
    assert len(project.lines("calls")) == 24


def test_setting_up_on_the_first_call_is_no_cache(project):
    code = "@functools.cache\ndef rules():\n    return {'word-0': 'yes'}\n"
    define(project, code + "def answer(text): return rules()[text]", cases=1)
    assert outputs(project, 50) == ["yes"] * 50
    assert len(project.lines("starts")) == 1


def test_a_table_that_is_loaded_on_the_first_call_costs_no_further_call(project):
    code = """
        @functools.cache
        def rules():
            return {f"word-{n}": "yes" for n in range(3)}
        def answer(text):
            open("calls", "a").write("x\\n")
            return rules()[text]
    """
    define(project, code)
    assert outputs(project, 5) == ["yes"] * 15
    assert len(project.lines("calls")) == 15


def test_an_import_on_the_first_call_costs_no_further_call(project):
    code = """
        def answer(text, context):
            import csv, fractions
            open("calls", "a").write("x\\n")
            return "yes"
    """
    define(project, code, concurrency=3)
    assert outputs(project, 10) == ["yes"] * 30
    assert len(project.lines("calls")) == 30


def test_an_index_that_is_built_on_import_is_no_cache(project):
    code = """
        import time
        INDEX = f"index-{os.getpid()}"
        json.dump(["word-0", "word-1", "word-2"], open(INDEX, "w"))
        def answer(text):
            time.sleep(0.02)
            return next(word for word in json.load(open(INDEX)) if word == text)
    """
    define(project, code, concurrency=3)
    assert len(outputs(project, 10)) == 30


def test_a_seeded_generator_runs_on_undisturbed(project):
    code = "DICE = random.Random(0)\ndef answer(text): return str(DICE.random() < 0.8)"
    define(project, code, cases=1)
    dice = random.Random(0)
    assert outputs(project, 60) == [str(dice.random() < 0.8) for _ in range(60)]


@pytest.mark.parametrize(("code", "agent"), [(SHELF, {}), (REWRITTEN, {}), (DATABASE, COMMAND)])
def test_a_cache_on_disk_is_not_measured_and_does_not_answer_for_new_code(project, code, agent):
    define(project, code, **agent)
    assert "from its cache in answers" in project.run("--trials", 5, code=2).json["unknown"]
    project.edit("agent.py", 'f"{text} {random.random()}"', "'junk'")
    assert "from its cache in answers" in project.run("--trials", 1, code=2).json["unknown"]

    project.edit("agent.py", "\nif __name__", "\nanswer = work\nif __name__")
    assert outputs(project, 1) == ["junk"] * 3


def test_a_cache_answers_once_for_the_code_that_filled_it(project):
    define(project, SHELF)
    assert outputs(project, 1) == outputs(project, 1)
    assert "from its cache in answers" in project.run("--trials", 2, code=2).json["unknown"]


def test_a_command_that_writes_its_cache_back_is_not_measured(project):
    define(project, REWRITTEN.replace("answers.json", "cache.json"), **COMMAND)
    assert "from its cache in cache.json" in project.run("--trials", 3, code=2).json["unknown"]


def test_a_cache_outside_the_project_is_not_measured(project, tmp_path_factory):
    path = tmp_path_factory.mktemp("elsewhere") / "answers.db"
    define(project, DATABASE.replace("answers.db", str(path)), **COMMAND)
    assert "/answers.db, so" in project.run("--trials", 3, code=2).json["unknown"]


def test_a_cache_that_was_full_before_any_run_is_not_measured(project):
    define(project, 'def answer(text): return json.load(open("cache.json"))[text]')
    project.write("cache.json", json.dumps({f"word-{n}": f"It is word-{n}" for n in range(3)}))
    assert "from its cache in cache.json" in project.run("--trials", 3, code=2).json["unknown"]


def test_a_shell_script_with_a_cache_is_not_measured(project):
    project.write("agent.sh", 'read x; [ -s "kept-$x" ] || echo "$x $$" > "kept-$x"; cat "kept-$x"')
    define(project, "", adapter="command", command=["sh", "agent.sh"])
    assert "from its cache in kept-" in project.run("--trials", 5, code=2).json["unknown"]


@pytest.mark.parametrize("agent", [{}, pytest.param(COMMAND, marks=pytest.mark.exhaustive)])
def test_markers_results_scratch_files_and_an_index_are_no_cache(project, agent):
    code = """
        def load(name):
            return json.load(open(name)) if os.path.exists(name) else {}
        def answer(text):
            if not load("index.json"):
                json.dump({"0": "word-0", "1": "the second", "2": "3"}, open("index.json", "w"))
            reply = load("index.json")[text[-1]]
            with sqlite3.connect("asked.db") as db:
                db.execute("create table if not exists t (q primary key)")
                db.execute("insert or ignore into t values (?)", [text])
            results = load("results.json") | {text: reply}
            json.dump(results, open("results.json", "w"))
            scratch = f"scratch-{random.random()}"
            json.dump([text, reply], open(scratch, "w"))
            return load(scratch)[1]
    """
    define(project, code, **agent)
    assert set(outputs(project, 4)) == {"word-0", "the second", "3"}
    project.edit("agent.py", "def load", "VERSION = 2\ndef load")
    assert len(outputs(project, 4)) == 12


@pytest.mark.parametrize("agent", [{}, pytest.param(COMMAND, marks=pytest.mark.exhaustive)])
def test_a_model_behind_a_cache_elsewhere_is_not_measured(project, server, tmp_path_factory, agent):
    path = tmp_path_factory.mktemp("elsewhere") / "answers"
    code = f"{SHELF}\nwork = chat\nPATH = {str(path)!r}"
    define(project, code, env={"OPENAI_BASE_URL": server.url}, **agent)
    assert "without calling its model" in project.run("--trials", 3, code=2).json["unknown"]
    assert len(server.requests) == 3


def test_an_agent_that_only_sometimes_needs_its_model_is_measured(project, server):
    server.reply = lambda body: completion("word-0")
    code = """
        def answer(text):
            trial = json.load(open(os.environ["GATEWRIGHT_REQUEST_PATH"]))["trial"]
            return text if trial else chat(text)
    """
    define(project, code, cases=1, env={"OPENAI_BASE_URL": server.url}, **COMMAND)
    assert outputs(project, 2) == ["word-0"] * 2
    assert len(server.requests) == 1
