"""Modes, recordings, an agent's own client, prices, budgets and scoring again."""

import json
from itertools import count

import jsonschema
import pytest

from support import CHECKOUT, completion

CASES = [{"id": id, "input": f"say {id}", "expected": id} for id in ("a", "B/b")]
KEY = {"MY_KEY": "canary-123456"}


def outputs(trials):
    return [trial["answer"]["output"] for trial in trials]


def test_repeats_stay_distinct_and_only_the_missing_one_is_paid_for(project, server):
    numbers = count()
    server.reply = lambda body: completion(f"a {next(numbers)} canary-123456")
    project.define(CASES[:1], agent=server.agent(api_key_env="MY_KEY"))
    live = outputs(project.trials("--trials", 3, "--record", env=KEY))
    assert len(set(live)) == len(server.requests) == 3

    replayed = project.trials("--trials", 3, "--mode", "replay")
    assert (outputs(replayed), {trial["source"] for trial in replayed}) == (live, {"replayed"})
    assert "a.3.json" in project.run("--trials", 4, "--mode", "replay", code=2).json["unknown"]
    assert len(server.requests) == 3
    project.run("--trials", 4, "--mode", "replay", "--record", env=KEY)
    assert len(server.requests) == 4

    assert b"canary" not in project.everything_stored()
    recording = json.loads(project.read("recordings/bot/suite/a.0.json"))
    jsonschema.validate(recording, json.loads((CHECKOUT / "schemas/recording.json").read_text()))
    assert recording["calls"][0]["request"]["messages"][0]["content"] == "say a"


def test_a_gate_replays_and_a_changed_prompt_is_unknown(project, server):
    agent = server.agent(api_key_env="MY_KEY") | {"prompts": {"system": {"text": "Be kind."}}}
    project.define(CASES, agent=agent, gate={"deterministic": False})
    project("baseline", "update", "--record", env=KEY)
    paid = len(server.requests)
    gate = project("gate", "--mode", "replay", "--json").gate
    assert (gate["source"], gate["spent"]) == ("replayed", {"tokens": 0, "cost": 0})
    assert "use the same --mode" in project("gate", "--mode", "stub", code=2).out
    project.edit("gatewright.yaml", "Be kind.", "Be rude.")
    project("gate", "--mode", "replay", code=2)
    assert len(server.requests) == paid


OWN_CLIENT = """
    import sys, openai
    client = openai.OpenAI()
    def answer(input):
        messages = [{"role": "user", "content": input}]
        try:
            replies = [client.chat.completions.create(model="m", messages=messages) for _ in "12"]
        except openai.OpenAIError:
            return input
        return " ".join(reply.choices[0].message.content for reply in replies)
    if __name__ == "__main__":
        print(answer(sys.stdin.read()))
"""


@pytest.mark.parametrize(
    ("agent", "cases"), [({}, 24), ({"adapter": "command", "command": ["python", "agent.py"]}, 2)]
)
def test_an_agents_own_client_is_metered_and_replayed(project, server, agent, cases):
    numbers = count()

    def reply(body):
        text = body["messages"][0]["content"]
        usage = {"prompt_tokens": int(text), "completion_tokens": 0}
        return completion(f"{text} #{next(numbers)}") | {"usage": usage}

    server.reply = reply
    rows = [{"id": f"{n:02}", "input": f"{n}", "expected": n} for n in range(cases)]
    project.define(rows, OWN_CLIENT, agent=agent | {"secrets": ["OPENAI_API_KEY"]})
    env = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "canary-123456"}
    live = project.trials("--record", env=env)
    assert [trial["usage"]["tokens"] for trial in live] == [2 * n for n in range(cases)]
    assert server.headers[0].get_all("authorization") == ["Bearer canary-123456"]
    assert b"canary" not in project.everything_stored()

    # The agent swallows the error for the missing one, and would pass.
    (project.root / "recordings/bot/suite/01.0.json").unlink()
    replayed = project.trials("--mode", "replay", code=2, env={"OPENAI_BASE_URL": server.url})
    assert replayed.pop(1)["status"] == "unknown"
    assert outputs(replayed) == outputs(live[:1] + live[2:])
    assert len(server.requests) == 2 * cases


def test_streams_refusals_and_other_calls_pass_through(project, server):
    agent = """
        import openai
        client = openai.OpenAI()
        def answer(input):
            if input == "other":
                return client.moderations.create(input="x").id
            try:
                stream = client.chat.completions.create(model=input, messages=[{}], stream=True)
                return "".join(part.choices[0].delta.content for part in stream if part.choices)
            except openai.BadRequestError as error:
                return error.body["message"]
    """
    parts = [{"choices": [{"delta": {"content": text}}]} for text in ("o", "k")]
    parts.append({"choices": [], "usage": {"prompt_tokens": 2, "completion_tokens": 3}})
    replies = {
        "stream": "".join(f"data: {json.dumps(part)}\n\n" for part in parts) + "data: [DONE]\n\n",
        "long": (400, {"error": {"message": "ok, too long"}}, {}),
        "other": {"id": "ok"},
    }
    server.reply = lambda body: replies[body.get("model", "other")]
    cases = [{"id": name, "input": name, "expected": "ok"} for name in replies]
    project.define(cases, agent, agent={"model": server.agent()["model"], "concurrency": 1})
    live = project.trials("--record")
    assert "ok, too long" in live[0]["fault"]["message"]
    assert outputs(live[1:]) == ["ok", "ok"]
    assert live[2]["usage"]["tokens"] == 5
    replayed = project.trials("--mode", "replay")
    assert [trial["status"] for trial in replayed] == ["error", "passed", "passed"]
    # The refused stream was tried once more, without the gateway's request for its usage.
    assert len(server.requests) == 4


def test_the_stub_needs_no_key_repeats_itself_and_can_be_scripted(project):
    script = [{"when": "SAY A", "reply": ["a", "no"], "tool_calls": [{"name": "find"}]}]
    agent = {"adapter": "provider", "model": {"name": "m", "provider": "groq"}, "stub": script}
    project.define(CASES, agent=agent)
    first, second = (project.trials("--mode", "stub", "--trials", 2) for _ in range(2))
    assert outputs(first) == outputs(second)
    assert [trial["status"] for trial in first] == ["failed", "failed", "passed", "failed"]
    assert (first[0]["source"], first[0]["usage"]["tokens"]) == ("stub", 3)
    assert first[2]["trajectory"][-1]["name"] == "find"


@pytest.mark.parametrize(
    ("model", "cost"),
    [
        (
            {"price": {"input": 2, "output": 10, "cached_input": 1}},
            (600 * 2 + 400 + 100 * 10) / 1e6,
        ),
        ({"name": "gpt-4o-mini"}, (600 * 0.15 + 400 * 0.075 + 100 * 0.6) / 1e6),
        ({}, None),
    ],
    ids=["manifest", "library", "unknown"],
)
def test_prices(project, server, model, cost):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    usage["prompt_tokens_details"] = {"cached_tokens": 400}
    server.reply = lambda body: completion("a") | {"usage": usage}
    project.define(CASES[:1], agent=server.agent(**model))
    assert project.run().json["spent"] == {"tokens": 1100, "cost": cost and pytest.approx(cost)}


def test_a_dry_run_runs_nothing(project, server):
    agent = server.agent(price={"input": 1e6, "output": 1e6}, max_tokens=7)
    project.define(CASES, agent=agent, gate={"deterministic": False})
    (plan,) = project("baseline", "update", "--dry-run", "--json").json["plans"]
    assert plan["trials"] == 60
    assert plan["cost"] == pytest.approx(plan["likely_trials"] * (7 + 4), rel=0.2)
    assert not server.requests and not (project.root / "baselines").exists()
    project("baseline", "update")
    (plan,) = project.run("--dry-run", "--trials", 3).json["plans"]
    assert (plan["trials"], plan["tokens"], plan["cost"]) == (6, 120, 120)
    assert "2 on 2 cases at first, and about" in project("gate", "--dry-run").out
    assert len(server.requests) == 60


def test_env_files_and_required_variables(project):
    agent = "import os\ndef answer(x): return ' '.join(map(os.getenv, ['LOGIN', 'DB', 'REGION']))"
    project.define(CASES[:1], agent, agent={"secrets": ["LOGIN"], "required_env": ["REGION"]})
    settings = "kind: Project\nenv_files: [absent.env, local.env]\n---\n"
    project.write("gatewright.yaml", settings + project.read("gatewright.yaml"))
    project.write("local.env", b"\xef\xbb\xbfexport LOGIN='canary one'\r\nDB=pg://u:canary@h/d\r\n")
    assert "`REGION` must be set" in project.run(code=2).json["unknown"]
    project.write("local.env", project.read("local.env") + "REGION=file\n")
    assert outputs(project.trials(env={"REGION": "shell"})) == ["[LOGIN] [DB] shell"]


def test_a_secret_that_the_agent_loads_itself_is_hidden_too(project):
    project.write(".env", "MY_TOKEN=canary-123456\n")
    agent = "def answer(x): raise ValueError(open('.env').read() + ' sk-' + 4 * 'CANARY12'.title())"
    project.define(CASES[:1], agent, agent={"files": [".env"]})
    shown = project.run(code=2).text
    (project.root / ".env").unlink()
    for secret in ("canary-123456", "Canary12Canary12"):
        assert secret.encode() not in shown.encode() + project.everything_stored()


@pytest.mark.parametrize("key", ["key-“123456”", "key-123\n456"])
def test_a_mangled_key_is_named(project, server, key):
    project.define(CASES, agent=server.agent(api_key_env="MY_KEY"))
    assert "copy the key again" in project.run(code=2, env={"MY_KEY": key}).json["unknown"]


def test_stored_answers_are_scored_again_without_the_agent(project):
    project.define(CASES, "def answer(x):\n open('calls', 'a').write('.')\n return x")
    first = project.run("--trials", 2).json["id"]
    project.define([CASES[0] | {"expected": "no"}, CASES[1], {"input": "new", "expected": "x"}])
    result = project("rescore", "--json")
    assert {id: case["passes"] for id, case in result.cases.items()} == {"a": 0, "B/b": 2}
    project.define([CASES[0] | {"input": "another"}, CASES[1]])
    assert project("rescore", first, "--json", code=2).cases["a"]["unknown"] == 2
    assert project.read("calls") == "...."


def test_a_run_in_which_no_trial_answers_replaces_no_recording(project, server):
    def recordings():
        return [file.read_text() for file in sorted(project.root.glob("recordings/**/*.json"))]

    project.define(CASES, agent=server.agent() | {"concurrency": 1})
    project.run("--record")
    paid_for = recordings()
    refusal = (400, {"error": {"message": "Flagged."}}, {})
    server.reply = lambda body: refusal
    project.run("--record", code=2)
    assert recordings() == paid_for

    # One refusal among answers is a result, which a replay must repeat.
    server.reply = lambda body: refusal if "say a" in str(body) else completion("B/b")
    project.run("--record")
    replayed = {trial["case"]: trial["status"] for trial in project.trials("--mode", "replay")}
    assert replayed == {"a": "error", "B/b": "passed"}
