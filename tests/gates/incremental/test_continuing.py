"""Trials that start from a baseline's recordings: strict matching, and going live from there."""

import json
import os
import sys

import pytest

from gatewright.compiler.resolving.resolve import load_plan
from gatewright.runtime.contract.request import RecordedStart
from gatewright.runtime.gateway.recording.held_state import held_by_provider
from gatewright.runtime.records.trial import read_trial
from gatewright.runtime.running.new_run import trial_seed
from gatewright.runtime.running.replaying_session import ReplayingSession
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.budget import Budget
from support import ModelServer, completion

from .test_kept_recordings import SERVICE

CLIENT = """
import json, os, time, uuid, urllib.request

def post(body, path="/chat/completions", headers={}):
    headers = {"authorization": "Bearer " + os.environ.get("OPENAI_API_KEY", ""), **headers}
    url = os.environ["OPENAI_BASE_URL"] + path
    request = urllib.request.Request(url, json.dumps({"model": "m", **body}).encode(), headers)
    return json.load(urllib.request.urlopen(request))

def ask(text, **options):
    reply = post({"messages": [{"role": "user", "content": text}]}, **options)
    return reply["choices"][0]["message"]["content"]
"""
THREE_CALLS = """
from client import *

def answer(text):
    first = ask("first " + text)
    ask("second " + first)
    return ask("third " + text)
"""
KEY = "sk-proj-Abc123Def456Ghi789Jkl012"


class Check:
    """A project whose recorded trials are replayed or continued in this process."""

    def __init__(self, project, server, monkeypatch):
        self.project = project
        self.server = server
        self._monkeypatch = monkeypatch
        for name in [name for name in os.environ if name.startswith("OPENAI_")]:
            monkeypatch.delenv(name)
        self.set(OPENAI_BASE_URL=server.url, OPENAI_API_KEY=KEY)
        project.write("client.py", CLIENT)

    def set(self, **variables):
        for name, value in variables.items():
            self.project.env[name] = value
            self._monkeypatch.setenv(name, value)

    def record(self, code=None, words=("tea",), case=None, **manifests):
        cases = [{"id": word, "input": word, "expected": word, **(case or {})} for word in words]
        self.project.define(cases, code, gate={"incremental": True}, **manifests)
        self.project.run("--record", "--seed", 0)
        self.recordings = self.recorded_files()

    def trials(self, mode, words=None, **settings):
        """Return a trial of each case, numbered 7, which starts from the recorded trial 0."""
        self.server.requests.clear()
        plan = load_plan(self.project.root)
        eval = plan.evals["suite"]
        counts = dict.fromkeys(words or eval.by_id, 1)
        settings = RunSettings(
            mode=mode,
            baseline_recordings=plan.root / "recordings",
            first_trials=dict.fromkeys(counts, 7),
            **settings,
        )
        with ReplayingSession(plan, plan.targets["bot"], eval, eval.cases, settings) as session:
            session.start_from = lambda case, number: RecordedStart(0, trial_seed(0, case, 0))
            session.measure(counts)
            self.run = session.finish().run
        assert self.recorded_files() == self.recordings
        lines = (session.folder / "trials.jsonl").read_bytes().splitlines()
        return [read_trial(line) for line in lines]

    def survey(self):
        (trial,) = self.trials("replay")
        return trial

    def continued(self):
        (trial,) = self.trials("live")
        return trial

    def asked(self):
        return [body["messages"][-1]["content"] for body in self.server.requests]

    def recorded_files(self):
        return {f: f.read_bytes() for f in (self.project.root / "recordings").rglob("*.json")}


@pytest.fixture
def check(project, server, monkeypatch):
    return Check(project, server, monkeypatch)


def test_a_trial_replays_up_to_its_first_difference_and_is_live_from_there(check):
    check.record(THREE_CALLS)
    trial = check.survey()
    assert (trial.status, trial.source, trial.number, trial.latency) == (
        "passed",
        "replayed",
        7,
        None,
    )
    assert (trial.replay.recording, trial.replay.replayed_calls) == (0, 3)
    assert (trial.replay.saved.tokens, trial.replay.difference) == (60, None)

    check.project.edit("agent.py", "second ", "next ")
    trial = check.survey()
    assert (trial.status, trial.replay.difference.call, check.asked()) == ("unknown", 1, [])
    assert "was recorded as `second first tea`, and is now `next" in trial.replay.difference.message

    trial = check.continued()
    assert check.asked() == ["next first tea", "third tea"]
    assert (trial.status, trial.source, trial.latency) == ("passed", "live", None)
    assert (trial.replay.replayed_calls, trial.replay.live_calls) == (1, 2)
    assert (trial.usage.tokens, trial.replay.saved.tokens, check.run.spent.tokens) == (60, 20, 40)


def test_only_what_may_change_the_reply_touches_a_request(check):
    code = """
    from client import *

    def answer(text):
        headers = {"anthropic-beta": "b,a", "x-flavour": "mild-and-private", "user-agent": "sdk/1"}
        headers |= {"x-tag": str(uuid.uuid4()), "x-request-id": str(os.getpid())}
        headers |= {"x-via": os.environ["OPENAI_API_KEY"], "x-gateway-token": "first"}
        headers |= {"openai-beta": os.environ["BETA_TOKEN"], "version": "older"}
        return ask(text, headers=headers, path="/chat/completions?priority=gold&key=first")
    """
    check.set(BETA_TOKEN="invited-Zx81Kd93Lm27")
    check.record(code)
    stored = b"".join(check.recordings.values()).decode()
    assert not any(text in stored for text in (KEY, "mild-and-private", "gold", "first", "Zx81"))

    check.set(OPENAI_API_KEY="sk-proj-Zyx987Wvu654Tsr321Qpo098")
    for old, new in {"sdk/1": "sdk/2", "first": "second", "b,a": "a, b"}.items():
        check.project.edit("agent.py", old, new)
    assert check.survey().status == "passed"
    assert check.continued().source == "replayed"

    edits = {
        "the header `anthropic-beta` was recorded as `a,b`, and is now `a`": ("a, b", "a"),
        "the header `x-flavour` differs": ("mild", "hot"),
        "the header `version` differs": ("older", "newer"),
        "completions?priority=#": ("gold", "iron"),
    }
    code = check.project.read("agent.py")
    for message, edit in edits.items():
        check.project.write("agent.py", code.replace(*edit))
        assert message in check.survey().replay.difference.message
    assert check.project.run("--mode", "replay").cases["tea"]["passes"] == 1


def test_an_id_that_somebody_chose_is_not_taken_for_a_random_one(check):
    code = """
    from client import *

    def answer(text):
        settings = json.load(open("settings/ids.json"))
        fresh = uuid.uuid4().hex
        json.dump(fresh, open("last_id.json", "w"))
        extra = {"lora": settings["lora"], "tag": os.environ["RELEASE"], "user": fresh}
        extra |= {"model": "ft:m:" + open("model").read(), "job": os.environ["GITHUB_SHA"]}
        headers = {"x-assistant": settings["assistant"], "x-tag": fresh}
        post({"messages": [{"role": "user", "content": text}], **extra}, headers=headers)
        return text
    """
    ids = {"assistant": "3f2b8c1e-9d4a-4e6b-8a7c-1b2c3d4e5f60", "lora": "7a2b8c1e9d4a"}
    check.project.write("settings/ids.json", json.dumps(ids))
    check.project.write("model", "9f8e7d6c5b4a")
    check.set(RELEASE="a1b2c3d4e5", GITHUB_SHA="0a1b2c3d")
    check.record(code)
    check.set(GITHUB_SHA="9e8f7a6b")
    assert check.survey().status == "passed"

    edits = {
        "`x-assistant`": ("settings/ids.json", "3f2b", "4f2b"),
        "`lora`": ("settings/ids.json", "7a2b", "8a2b"),
        "`model`": ("model", "9f8e", "1f8e"),
    }
    for place, (file, old, new) in edits.items():
        check.project.edit(file, old, new)
        assert place in check.survey().replay.difference.message
        check.project.edit(file, new, old)
    check.set(RELEASE="f1b2c3d4e5")
    assert "`tag`" in check.survey().replay.difference.message


def test_a_replay_has_a_dummy_for_the_key_of_any_recording(check, monkeypatch):
    code = """
    from client import *
    answer = lambda text: ask(text, headers={"authorization": "Bearer " + os.environ[text.upper()]})
    """
    check.set(MILK="first-0123456789", TEA="second-0123456789")
    check.record(code, words=("milk", "tea"))
    monkeypatch.delenv("MILK")
    monkeypatch.delenv("TEA")
    assert [trial.status for trial in check.trials("replay")] == ["passed"] * 2


@pytest.mark.exhaustive
def test_the_manifests_model_is_part_of_a_request(check):
    check.record(agent=check.server.agent() | {"timeout_seconds": 50})
    check.project.edit("gatewright.yaml", '"timeout_seconds": 50', '"timeout_seconds": 90')
    assert check.survey().status == "passed"
    manifest = check.project.read("gatewright.yaml")
    with ModelServer() as other:
        edits = {
            f"now goes to `{other.url}/chat/completions`": (check.server.url, other.url),
            "`provider`": ('"name": "m"', '"name": "m", "provider": "anthropic"'),
            "`timeout_seconds` is shorter": ('"timeout_seconds": 90', '"timeout_seconds": 2'),
        }
        for message, edit in edits.items():
            check.project.write("gatewright.yaml", manifest.replace(*edit))
            assert message in check.survey().replay.difference.message
        assert other.requests == []


def test_an_agent_that_shrugs_off_a_miss_or_waits_is_touched_and_stops_no_run(check):
    words = [f"word{number}" for number in range(22)]
    check.record("from client import *\nanswer = lambda text: ask(text)", words=words)
    code = """
    from client import *

    def answer(text):
        if text == "word1":
            return text
        try:
            return ask("new " + text)
        except OSError:
            time.sleep(600 if text == "word0" else 0)
            return text
    """
    check.project.write("agent.py", code)
    trials = check.trials("replay")
    assert [(trial.status, trial.replay.difference.call) for trial in trials] == [
        ("unknown", 0)
    ] * 22
    assert not any(trial.retries or trial.scores for trial in trials)
    assert check.asked() == []


def test_a_conversation_that_the_provider_will_not_continue_starts_again(check):
    signature = "old"

    def reply(body):
        text = body["messages"][-1]["content"]
        if "signed" in text and signature not in text:
            return 400, {"error": {"message": "Invalid signature"}}, {}
        return completion(f"signed {signature}" if text.startswith("first") else text)

    check.server.reply = reply
    check.record(THREE_CALLS)
    signature = "new"
    check.project.edit("agent.py", "second ", "next ")
    trial = check.continued()
    assert check.asked() == ["next signed old", "first tea", "next signed new", "third tea"]
    assert (trial.status, trial.retries, trial.replay.restarted) == ("passed", 0, True)
    assert (trial.replay.replayed_calls, trial.replay.live_calls) == (0, 4)
    assert trial.latency and trial.replay.difference.call == 1


def test_a_chain_of_responses_replays_wholly_or_starts_again(check):
    def reply(body):
        message = {"type": "message", "content": [{"type": "output_text", "text": "tea"}]}
        return {"id": f"resp_{body['input']}", "status": "completed", "output": [message]}

    check.server.reply = reply
    code = """
    from client import *

    def answer(text):
        first = post({"input": "one"}, "/responses")
        post({"input": "two", "previous_response_id": first["id"]}, "/responses")
        return text
    """
    check.record(code)
    assert check.survey().status == "passed"
    check.project.edit("agent.py", "two", "three")
    assert check.continued().replay.restarted
    assert [body["input"] for body in check.server.requests] == ["one", "three"]

    check.project.edit("agent.py", 'first["id"]', '"resp_of_yesterday"')
    check.record()
    assert "a reply from outside this trial" in check.survey().replay.difference.message


@pytest.mark.exhaustive
def test_a_call_that_is_only_passed_on_touches_its_trial(check):
    upload = 'post({"messages": [{"content": "up"}]}, "/files")'
    check.record(THREE_CALLS.replace('ask("second " + first)', upload))
    difference = check.survey().replay.difference
    assert (difference.call, difference.message) == (1, "POST /files is never recorded")
    assert check.continued().status == "passed"
    assert check.asked() == ["up", "third tea"]


@pytest.mark.exhaustive
def test_a_call_that_one_trial_made_for_all_is_replayed_for_any(check):
    code = """
    from client import *
    GREETING = ask("Greet")
    answer = lambda text: ask(GREETING + " " + text)
    """
    check.record(code, words=("tea", "milk"), agent={"concurrency": 1})
    (trial,) = check.trials("replay", words=["milk"])
    assert (trial.status, trial.replay.replayed_calls) == ("passed", 2)


def part(**fields):
    return {"messages": [{"role": "user", "content": [fields]}]}


@pytest.mark.parametrize(
    "body",
    [
        {"prompt": {"id": "pmpt_1"}},
        {"conversation": "conv_1"},
        {"web_search_options": {}},
        {"tools": [{"type": "file_search", "vector_store_ids": ["vs_1"]}]},
        {"tools": [{"type": "mcp", "server_url": "https://example.invalid"}]},
        {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]},
        {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        {"tools": [{"googleSearch": {}}]},
        {"cachedContent": "cachedContents/1"},
        {"model": "gpt-4o-search-preview"},
        {"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "file-1"}]}]},
        {"contents": [{"parts": [{"fileData": {"fileUri": "files/1"}}]}]},
        part(type="file", file={"file_id": "file-1"}),
        part(type="image_url", image_url={"url": "https://example.invalid/a.png"}),
        part(type="tool_result", content=[{"source": {"type": "url", "url": "http://a.invalid"}}]),
    ],
)
def test_what_a_provider_holds_is_found(body):
    assert held_by_provider("/v1/any", body)


@pytest.mark.parametrize(
    "body",
    [
        {"prompt": "Once upon", "conversation": None, "mcp_servers": []},
        {"tools": [{"type": "function", "function": {"parameters": {"file_id": {"type": "url"}}}}]},
        {"tools": [{"name": "web_search", "input_schema": {}}, {"type": "bash_20250124"}]},
        {"tools": [{"functionDeclarations": []}, {"type": "shell"}]},
        {"contents": [{"parts": [{"functionResponse": {"response": {"file_id": "a"}}}]}]},
        part(type="tool_use", input={"url": "https://example.invalid", "file_id": "a"}),
        part(type="image_url", image_url={"url": "data:image/png;base64,AA"}),
        part(type="text", text="https://example.invalid"),
    ],
)
def test_the_agents_own_tools_and_data_are_not_taken_for_that(body):
    assert held_by_provider("/v1/any", body) is None


def test_the_judge_needs_its_key_only_where_it_is_asked_otherwise(check, monkeypatch):
    verdict = json.dumps({"reason": "Fine.", "pass": True})
    check.server.reply = lambda body: completion(verdict if body["model"] == "j" else "tea")
    check.set(JUDGE_KEY="judge-key-0123456789")
    judge = {"name": "j", "base_url": check.server.url, "api_key_env": "JUDGE_KEY"}
    code = "from client import *\nanswer = lambda text: ask(text)"
    check.record(code, case={"rubric": "It is a drink."}, eval={"judge": {"model": judge}})

    check.project.edit("agent.py", "ask(text)", "ask(text) + '!'")
    trial = check.survey()
    assert (trial.status, trial.source, trial.replay.difference) == ("passed", "live", None)
    assert [body["model"] for body in check.server.requests] == ["j"]
    assert (trial.replay.replayed_calls, trial.replay.live_calls) == (1, 1)
    assert [check.run.spent.tokens, *(s.tokens for s in check.run.helpers_spent.values())] == [
        0,
        20,
    ]

    monkeypatch.delenv("JUDGE_KEY")
    trial = check.survey()
    assert (trial.status, trial.replay.difference) == ("unknown", None)
    assert "`JUDGE_KEY` must be set" in trial.fault.message

    check.project.edit("agent.py", "ask(text) + '!'", "ask('now ' + text)")
    trial = check.continued()
    assert (trial.status, trial.replay.replayed_calls, check.asked()) == ("passed", 1, ["now tea"])


def test_a_simulated_user_is_replayed_until_it_is_asked_otherwise(check):
    def reply(body):
        messages = body["messages"]
        if body["model"] == "m":
            return completion("tea")
        return completion("[DONE]" if len(messages) > 2 else "Which drink?")

    check.server.reply = reply
    user = {"model": {"name": "u", "base_url": check.server.url}}
    case = {"input": None, "dialogue": {"goal": "Ask for a drink"}}
    check.record(case=case, agent=check.server.agent(), eval={"user": user})
    assert check.survey().replay.replayed_calls == 3

    check.project.edit("gatewright.yaml", '"name": "m"', '"name": "m", "temperature": 1')
    assert check.survey().replay.difference.call == 1
    trial = check.continued()
    assert [body["model"] for body in check.server.requests] == ["m"]
    assert (trial.source, trial.replay.replayed_calls, trial.replay.live_calls) == ("live", 2, 1)
    assert [check.run.spent.tokens, check.run.helpers_spent["user"].tokens] == [20, 0]

    check.project.edit("cases.jsonl", "a drink", "some drink")
    assert "for the simulated user" in check.survey().replay.difference.message
    assert check.continued().replay.live_calls == 3


@pytest.mark.exhaustive
def test_a_budget_counts_only_live_calls_and_a_key_is_needed_only_for_them(check, monkeypatch):
    check.record(THREE_CALLS, agent={"secrets": ["OPENAI_API_KEY"]})
    check.project.edit("agent.py", "third ", "last ")
    (trial,) = check.trials("live", budget=Budget(tokens=30))
    assert (trial.status, check.run.spent.tokens) == ("passed", 20)

    monkeypatch.delenv("OPENAI_API_KEY")
    trial = check.continued()
    assert "`OPENAI_API_KEY` must be set" in trial.fault.message and check.asked() == []
    check.project.edit("agent.py", "last ", "third ")
    assert check.continued().status == "passed"


@pytest.mark.exhaustive
def test_a_missing_or_damaged_recording_is_touched_and_runs_live(check):
    check.record(THREE_CALLS, words=("tea", "milk"))
    folder = check.project.root / "recordings/bot/suite"
    (folder / "tea.0.json").unlink()
    (folder / "milk.0.json").write_text("{")
    check.recordings = check.recorded_files()
    messages = sorted(trial.replay.difference.message for trial in check.trials("replay"))
    assert "cannot read the recording milk.0.json" in messages[0]
    assert messages[1] == "its recording is missing"
    assert [trial.replay.live_calls for trial in check.trials("live")] == [3, 3]


@pytest.mark.exhaustive
def test_a_reply_that_lacks_its_secret_is_not_continued(check):
    secret = "ghp_" + "a1B2c3" * 6
    check.server.reply = lambda body: completion(f"tea {secret}")
    check.record(THREE_CALLS)
    assert check.survey().status == "passed"
    check.project.edit("agent.py", "second ", "next ")
    trial = check.continued()
    assert (trial.status, trial.replay.restarted) == ("passed", True)
    assert check.asked() == ["first tea", f"next tea {secret}", "third tea"]


@pytest.mark.exhaustive
def test_a_command_that_starts_again_gets_a_new_workspace(check):
    def reply(body):
        text = body["messages"][-1]["content"]
        is_stale = text.startswith("next") and len(check.server.requests) == 1
        return (404, {"error": {"message": "No such item"}}, {}) if is_stale else completion(text)

    check.server.reply = reply
    check.project.write("fixture/log", "")
    code = THREE_CALLS + "\nopen('log', 'a').write('x')\nprint(answer(input()))\n"
    agent = {"adapter": "command", "command": [sys.executable, "{project}/agent.py"]}
    checks = [{"file": {"path": "log", "regex": "^x$"}}]
    check.record(code, agent=agent, case={"workspace": {"from": "fixture"}, "checks": checks})
    assert check.survey().status == "passed"
    check.project.edit("agent.py", "second ", "next ")
    assert check.survey().end_state is None
    trial = check.continued()
    assert (trial.status, trial.replay.restarted) == ("passed", True)


@pytest.mark.exhaustive
def test_a_service_is_touched_by_its_own_calls_and_by_those_of_its_start(check):
    check.project.write("service.py", SERVICE)
    agent = {
        "adapter": "http",
        "start": [sys.executable, "service.py", "{port}"],
        "url": "http://127.0.0.1:{port}/",
        "body": {"message": "{input}"},
        "output": "output",
    }
    check.record(THREE_CALLS, agent=agent, words=("tea", "milk"))
    assert [trial.status for trial in check.trials("replay")] == ["passed"] * 2

    check.project.edit("agent.py", '"third " + text', '"third " + text.replace("tea", "tea!")')
    trials = {trial.case: trial for trial in check.trials("replay")}
    assert (trials["tea"].replay.difference.call, trials["milk"].status) == (2, "passed")
    (trial,) = check.trials("live", words=["tea"])
    assert (trial.status, trial.replay.replayed_calls, trial.replay.live_calls) == ("passed", 2, 1)

    check.project.edit("service.py", "warm up", "wake up")
    for trial in check.trials("replay"):
        assert "as the service starts" in trial.replay.difference.message


@pytest.mark.exhaustive
def test_a_workload_goes_live_at_the_member_that_changed(check):
    members = [{"kind": "Agent", "id": id, **check.server.agent(name=id)} for id in ("a", "b")]
    others = [
        {"kind": "Workload", "id": "bot", "chain": ["a", "b"]},
        {
            "kind": "Eval",
            "id": "suite",
            "cases": [{"id": "tea", "input": "tea", "expected": "tea"}],
        },
        {"kind": "Gate", "id": "check", "target": "bot", "eval": "suite", "incremental": True},
    ]
    check.project.write("gatewright.yaml", "\n---\n".join(map(json.dumps, members + others)))
    check.project.run("--record", "--seed", 0)
    check.recordings = check.recorded_files()
    assert check.survey().status == "passed"
    check.project.edit("gatewright.yaml", '"name": "b"', '"name": "c"')
    assert check.survey().replay.difference.call == 1
    assert check.continued().status == "passed"
    assert [body["model"] for body in check.server.requests] == ["c"]
