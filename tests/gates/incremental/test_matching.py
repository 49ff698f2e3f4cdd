"""What touches a recorded trial, and what does not."""

import json
import sys

import pytest

from support import ModelServer

from .sessions import KEY, SERVICE, THREE_CALLS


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
