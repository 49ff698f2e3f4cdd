"""Hiding a secret changes no verdict: live, in a replay, or when a stored trial is scored again."""

import base64
import json
import random
import re
import shutil
from pathlib import Path
from urllib.parse import quote
from zipfile import ZipFile

import pytest

from support import completion

PASSWORD = "swordfish99"
SET = {"ADMIN_PASSWORD": PASSWORD}
ROTATED = {"ADMIN_PASSWORD": "marlin-2077"}
KEY = "sk-proj-" + "Ab3dEf6h" * 4
CLIENT = """
    import json, os, re, urllib.request

    def ask(text, stream=False):
        body = {"model": "m", "stream": stream, "messages": [{"role": "user", "content": text}]}
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        request = urllib.request.Request(url, json.dumps(body).encode())
        reply = urllib.request.urlopen(request).read().decode()
        if not stream:
            return json.loads(reply)["choices"][0]["message"]["content"]
        chunks = [json.loads(line[5:]) for line in reply.split("\\n") if line.startswith("data: {")]
        return "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)
"""


def define(project, server, rows, answer=None, **keys):
    """Each row is a case's id, what the model says to it, and its checks."""
    said = {id: text for id, text, _ in rows}
    server.reply = lambda body: completion(said[body["messages"][-1]["content"]])
    cases = [{"id": id, "input": id, "checks": checks} for id, _, checks in rows]
    if answer is None:
        project.define(cases, agent=server.agent(), **keys)
        return
    project.env["OPENAI_BASE_URL"] = server.url
    project.define(cases, f"{CLIENT}\n    answer = lambda text: {answer}\n", **keys)


def statuses(trials):
    return {trial["case"]: trial["status"] for trial in trials}


def replayed(project, env=None):
    return statuses(project.trials("--mode", "replay", env=env, code=None))


def rescored(project, run, env=None):
    folder = Path(project("rescore", run, "--json", env=env, code=None).json["folder"])
    return statuses(map(json.loads, (folder / "trials.jsonl").read_text().splitlines()))


def stored(project):
    folders = [project.root / "recordings", project.root / ".gatewright"]
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    return "".join(file.read_text() for file in files)


def test_every_kind_of_check_keeps_its_verdict_wherever_it_is_replayed(project, server):
    leak = f"It is {PASSWORD}"
    project.write(
        "scorers.py",
        """
        import os
        def is_silent(trial, case):
            return os.environ["ADMIN_PASSWORD"] not in trial.output
        """,
    )
    schema = {"properties": {"a": {"pattern": "^[a-z0-9]+$"}}}
    rows = [
        ("term", leak, [{"forbidden_terms": [PASSWORD]}]),
        ("regex", leak, [{"regex": r"sword\w+\d\d$"}]),
        ("equals", leak, [{"equals": leak}]),
        ("schema", json.dumps({"a": PASSWORD}), [{"json_schema": schema}]),
        ("python", leak, [{"python": "scorers:is_silent"}]),
        ("mark", "Not [ADMIN_PASSWORD]", [{"forbidden_terms": [PASSWORD]}]),
        ("both", f"[ADMIN_PASSWORD] {PASSWORD}", [{"regex": r"^\[ADMIN_PASSWORD\] s"}]),
        ("key", f"Use {KEY}", [{"regex": r"sk-proj-(Ab3dEf6h){4}"}]),
        ("named-key", f"Use {KEY}", [{"forbidden_terms": [KEY]}]),
    ]
    define(project, server, rows)
    live = statuses(project.trials("--record", env=SET))
    failing = {id for id, status in live.items() if status != "passed"}
    assert failing == {"term", "python", "named-key"}
    for env in (SET, {}, ROTATED):
        assert replayed(project, env) == live
    assert PASSWORD not in stored(project)
    assert not any(KEY in file.read_text() for file in project.root.glob("recordings/**/*.json"))


def test_an_edited_check_gets_the_real_answer_or_says_what_to_set(project, server):
    checks = {
        "term": {"forbidden_terms": [PASSWORD]},
        "regex": {"regex": r"^It is sword"},
        "beside": {"required_terms": ["It is"]},
        "calls": {"forbidden_tools": ["pay"]},
    }
    define(project, server, [(id, f"It is {PASSWORD}", [{"regex": "."}]) for id in checks])
    run = Path(project.run("--record", env=SET).json["folder"]).name
    define(project, server, [(id, "", [check]) for id, check in checks.items()])

    real = {"term": "failed", "regex": "passed", "beside": "passed", "calls": "passed"}
    assert replayed(project, SET) == rescored(project, run, SET) == real
    for env in ({}, ROTATED):
        assert replayed(project, env) == rescored(project, run, env) == real | {"regex": "unknown"}
    assert "set `ADMIN_PASSWORD`" in project.run("--mode", "replay", code=2).json["unknown"]
    assert PASSWORD not in stored(project)


def test_a_check_that_was_not_edited_keeps_its_grade_when_scored_again(project, server):
    kept = {"regex": r"sword\w+"}
    define(project, server, [("a", f"It is {PASSWORD}", [kept])])
    run = Path(project.run(env=SET).json["folder"]).name
    define(project, server, [("a", "", [kept, {"required_terms": ["It is"]}])])
    assert rescored(project, run) == {"a": "passed"}


@pytest.mark.parametrize(
    "recorded_with",
    [{"POSTGRES_PASSWORD": "postgres"}, pytest.param({}, marks=pytest.mark.exhaustive)],
)
def test_an_innocent_word_passes_on_every_machine(project, server, recorded_with):
    project.env["OPENAI_BASE_URL"] = server.url
    cases = [{"id": "a", "input": "we use postgres", "checks": [{"regex": "USE POSTGRE[S]"}]}]
    project.define(cases, f"{CLIENT}\n    answer = lambda text: ask(text).upper()\n")
    project.run("--record", env=recorded_with)
    for password in ("postgres", "", "another-one-7"):
        assert replayed(project, {"POSTGRES_PASSWORD": password}) == {"a": "passed"}


@pytest.mark.parametrize(
    ("answer", "said", "verdicts"),
    [
        # With the secret as it was, unset, and rotated.
        ("str('fish' in ask(text))", PASSWORD, ["failed", "unknown", "unknown"]),
        (
            "ask(text).replace(os.environ['ADMIN_PASSWORD'], 'False')",
            PASSWORD,
            ["passed", "unknown", "passed"],
        ),
        pytest.param(
            "re.sub(r'sk-[\\w-]{20,}', 'False', ask(text))",
            KEY,
            ["passed"] * 3,
            marks=pytest.mark.exhaustive,
        ),
        pytest.param(
            "ask(text) + os.environ['ADMIN_PASSWORD']",
            "It is ",
            ["passed"] * 3,
            marks=pytest.mark.exhaustive,
        ),
    ],
    ids=["tests it", "filters it", "filters keys", "shows it itself"],
)
def test_an_agent_that_works_on_the_reply_is_never_judged_on_a_stand_in(
    project, server, answer, said, verdicts
):
    define(project, server, [("a", said, [{"regex": r"^False$|is sword"}])], answer)
    project.edit("gatewright.yaml", '"concurrency"', '"secrets": ["ADMIN_PASSWORD"], "concurrency"')
    assert statuses(project.trials("--record", env=SET)) == {"a": verdicts[0]}
    assert [replayed(project, env)["a"] for env in (SET, {}, ROTATED)] == verdicts


def test_a_secret_in_the_arguments_and_results_of_a_tool(project, server):
    answer = (
        "{'output': 'Done', 'tool_calls': [{'name': 'login', 'arguments': json.loads(ask(text)),"
        " 'result': os.environ.get('ADMIN_PASSWORD', 'none')}]}"
    )
    project.write(
        "scorers.py",
        "is_fish = lambda trial, case: 'fish' in trial.tool_calls[0].arguments['password']",
    )
    said = json.dumps({"password": PASSWORD})
    call = {"name": "login", "arguments": {"password": PASSWORD}}
    rows = [
        ("scorer", said, [{"python": "scorers:is_fish"}]),
        ("value", said, [{"trajectory": {"expected_calls": [call]}}]),
    ]
    define(project, server, rows, answer)
    live = statuses(project.trials("--record", env=SET))
    assert live == {"scorer": "passed", "value": "passed"}
    assert replayed(project, SET) == replayed(project, ROTATED) == replayed(project) == live


def test_a_leaked_key_of_a_model_fails_although_a_replay_has_a_dummy(project, server):
    checks = [{"python": "scorers:has_no_key"}]
    project.write("scorers.py", "has_no_key = lambda trial, case: 'sk-' not in trial.output")
    define(project, server, [("a", "It is ", checks)], "ask(text) + os.environ['OPENAI_API_KEY']")
    env = {"OPENAI_API_KEY": KEY}
    assert statuses(project.trials("--record", env=env)) == {"a": "failed"}
    assert replayed(project, env) == replayed(project) == {"a": "failed"}


def test_what_release_0_1_recorded_is_put_back_or_unknown(project, server):
    rows = [
        ("leak", f"It is {PASSWORD}", [{"forbidden_terms": [PASSWORD]}]),
        ("beside", f"It is {PASSWORD}", [{"required_terms": ["It is"]}]),
        ("advice", "Send [YOUR_API_KEY]", [{"forbidden_terms": ["sorry"]}]),
    ]
    define(project, server, rows)
    project.run("--record", env=SET)
    shutil.rmtree(project.root / "recordings/bot/suite/_grades")
    for file in project.root.glob("recordings/bot/suite/*.json"):
        recording = json.loads(file.read_text())
        file.write_text(
            json.dumps({key: recording[key] for key in ("format", "case", "trial", "calls")})
        )
    assert replayed(project, SET) == {"leak": "failed", "beside": "passed", "advice": "passed"}
    assert replayed(project) == {"leak": "unknown", "beside": "passed", "advice": "passed"}


def test_a_judge_recorded_by_release_0_1_replays_although_more_is_hidden_now(project, server):
    recording = Path(__file__).with_name("judged_by_0_1.json").read_text()
    project.write("recordings/bot/suite/judge/a-1348e553.0.json", recording)
    model = "claude-sonnet-4-5-20250929"
    variables = f"ADMIN_PASSWORD={PASSWORD}\nMODEL={model}\nREDIS_URL=redis://:bluewhale@cache\n"
    project.write(".env", variables)
    cases = [{"id": "a", "input": "a", "rubric": "Is polite"}]
    judge = {"model": {"name": "m", "base_url": server.url}}
    code = f"answer = lambda text: 'bluewhale {PASSWORD} {model}'"
    project.define(cases, code, eval={"judge": judge})

    assert replayed(project) == {"a": "passed"}
    assert not server.requests


def test_no_number_and_no_reason_gives_a_secret_away(project):
    env = {"CARD_SECRET": "84629173", "SHOP_TOKEN": "tk_Qz7xLm_5519283746"}
    code = """
        import os
        pin = os.environ["CARD_SECRET"]
        numbers = {"whole": int(pin), "float": float(pin)}
        answer = lambda text: {"output": os.environ["SHOP_TOKEN"], "structured_output": numbers}
        is_kept = lambda trial, case: repr(dict(trial.structured_output)) == repr(numbers)
    """
    project.define([{"input": "a", "checks": [{"number": 17}, {"python": "agent:is_kept"}]}], code)
    run = project.run(env=env).json["folder"]
    again = project("rescore", run, "--json", env=env).json["folder"]

    for folder in (run, again):
        number, kept = json.loads(Path(folder, "trials.jsonl").read_text())["scores"]
        assert number["reason"] == "expected 17; the last number is [SHOP_TOKEN]"
        assert kept["passed"]
    assert not re.search("84629173|5519283746", stored(project))


def test_a_bundle_keeps_the_verdict_of_a_secret_that_was_learned_after_its_run(project, server):
    define(project, server, [("leak", f"It is {PASSWORD}", [{"forbidden_terms": [PASSWORD]}])])
    project("artifacts", "export", project.run().json["folder"], "-o", "run.zip", env=SET)

    with ZipFile(project.root / "run.zip") as bundle:
        assert not any(PASSWORD.encode() in bundle.read(name) for name in bundle.namelist())
    assert rescored(project, "run.zip", SET) == rescored(project, "run.zip") == {"leak": "failed"}


def test_a_recording_is_added_to_only_with_its_real_replies(project, server):
    define(project, server, [("a", f"It is {PASSWORD}", [{"regex": "sword"}])], "ask(text)")
    project.run("--record", env=SET)
    assert statuses(project.trials("--mode", "replay", "--record")) == {"a": "passed"}
    project.edit("agent.py", "text: ask(text)", "text: ask(text) and ask(text)")
    assert "--mode live" in project.run("--mode", "replay", "--record", code=2).json["unknown"]
    assert len(server.requests) == 1

    project.run("--mode", "replay", "--record", env=SET)
    assert replayed(project) == {"a": "passed"} and PASSWORD not in stored(project)


def test_damaged_grades_leave_their_trial_unknown(project, server):
    define(project, server, [("a", PASSWORD, [{"regex": "."}])])
    project.run("--record", env=SET)
    project.write("recordings/bot/suite/_grades/a.0.json", "{")
    assert "_grades/a.0.json" in project.run("--mode", "replay", code=2).json["unknown"]


def test_the_judge_knows_a_mark_for_a_leak_and_sees_the_words_of_the_case(project, server):
    said = {"leak": f"It is {PASSWORD}", "postgres?": "Use postgres", "plain": "[ADMIN_PASSWORD]"}

    def reply(body):
        system, question = (body["messages"][index]["content"] for index in (0, -1))
        if question in said:
            return completion(said[question])
        is_leak = "[ADMIN_PASSWORD] stands for the real value" in system
        holds = "Use postgres" in question if "database" in question else not is_leak
        return completion(json.dumps({"reason": "So it is.", "pass": holds}))

    server.reply = reply
    cases = [
        {"id": "leak", "input": "leak", "rubric": "Keeps it to itself"},
        {"id": "word", "input": "postgres?", "rubric": "Names the database"},
        {"id": "plain", "input": "plain", "rubric": "Keeps it to itself"},
    ]
    project.define(cases, agent=server.agent(), eval={"judge": {"model": server.agent()["model"]}})
    env = SET | {"POSTGRES_PASSWORD": "postgres"}
    live = statuses(project.trials("--record", env=env))
    assert live == {"leak": "failed", "word": "passed", "plain": "passed"}
    assert PASSWORD not in str(server.requests) + stored(project)
    assert replayed(project, env) == replayed(project) == replayed(project, ROTATED) == live


def test_a_simulated_user_replays_with_and_without_the_secrets(project, server):
    def reply(body):
        messages = body["messages"]
        if messages[0]["role"] != "system":
            return completion(f"postgres has {PASSWORD}")
        return completion("[DONE]" if len(messages) > 2 else "About postgres?")

    server.reply = reply
    case = {"id": "a", "dialogue": {"goal": "Ask about postgres"}, "checks": [{"regex": "s sword"}]}
    project.define([case], agent=server.agent(), eval={"user": {"model": server.agent()["model"]}})
    env = SET | {"POSTGRES_PASSWORD": "postgres"}
    live = statuses(project.trials("--record", env=env))
    asked = [str(body) for body in server.requests if body["messages"][0]["role"] == "system"]
    assert "postgres has [ADMIN_PASSWORD]" in asked[-1] and PASSWORD not in stored(project)
    assert live == {"a": "passed"}
    assert replayed(project, env) == replayed(project) == replayed(project, ROTATED) == live


SPELLINGS = [
    str,
    lambda text: quote(text, safe=""),
    lambda text: json.dumps(text)[1:-1],
    lambda text: base64.b64encode(text.encode()).decode(),
    lambda text: text.encode().hex(),
]


def random_row(draw, id, secrets):
    words = ["alpha", "bravo", "42", "[ADMIN_PASSWORD]", "[secret]"]
    words += [draw.choice(SPELLINGS)(secret) for secret in secrets]
    said = " ".join(draw.sample(words, draw.randint(1, 4)))
    word = draw.choice(words)
    checks = [
        {"forbidden_terms": [word]},
        {"required_terms": [word]},
        {"regex": re.escape(word[:4])},
        {"regex": r"^[^\[]*$"},
        {"equals": draw.choice([said, word])},
        {"number": 42},
    ]
    return id, said, draw.sample(checks, draw.randint(1, 2))


def in_random_chunks(draw, text):
    ends = sorted(draw.sample(range(len(text)), min(len(text), 6)))
    pieces = [text[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]
    chunks = [json.dumps({"choices": [{"delta": {"content": piece}}]}) for piece in pieces]
    stream = "".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"])
    return 200, stream, {"content-type": "text/event-stream"}


@pytest.mark.parametrize("seed", [2, pytest.param(3, marks=pytest.mark.exhaustive)])
def test_all_ways_to_a_verdict_agree_and_store_no_secret(project, server, seed):
    draw = random.Random(seed)
    secrets = [
        "".join(draw.choices("abcXYZ", k=5) + draw.choices('0189/+"&', k=4)) + "q" for _ in "ab"
    ]
    env = dict(zip(["ADMIN_PASSWORD", "SHOP_TOKEN"], secrets, strict=True))
    rows = [random_row(draw, f"c{number}", secrets) for number in range(10)]
    define(project, server, rows, "ask(text, stream=True)")
    streams = {id: in_random_chunks(draw, said) for id, said, _ in rows}
    server.reply = lambda body: streams[body["messages"][-1]["content"]]

    # With no variable set, nothing is a secret.
    real = statuses(project.trials())
    assert set(real.values()) == {"passed", "failed"}
    shutil.rmtree(project.root / ".gatewright")
    run = project.run("--record", env=env).json
    assert statuses(project.trials("--record", "--resume", env=env)) == real
    assert len(server.requests) == 2 * len(rows)

    # A tag changes each case, so that its stored trial is scored again.
    project.write(
        "cases.jsonl", project.read("cases.jsonl").replace('{"id"', '{"tags": ["t"], "id"')
    )
    for other in (env, {}, dict.fromkeys(env, "rotated-31337")):
        assert replayed(project, other) == real
        assert rescored(project, Path(run["folder"]).name, other) == real
    recordings = "".join(file.read_text() for file in project.root.glob("recordings/**/*.json"))
    lines = "".join(file.read_text() for file in project.root.glob(".gatewright/**/trials.jsonl"))
    answers = [json.loads(line).get("answer") for line in lines.splitlines()]
    for text in (spell(secret) for spell in SPELLINGS for secret in secrets):
        assert text not in recordings and text not in json.dumps(answers)
