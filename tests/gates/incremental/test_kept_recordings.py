"""The recordings that a refresh keeps with the baseline of an incremental gate."""

import json

import pytest

from support import completion

from .kept import FOLDER, RULES, cases, define, files, opened, usable
from .sessions import SERVICE


def test_a_refresh_keeps_what_each_trial_earned_and_repeats_itself(project, server):
    server.reply = lambda body: completion("tea")
    define(project, server, "tea", "milk")
    out = project("baseline", "update").out
    assert f"4 trials of 2 cases in {FOLDER}; commit that folder with the baseline" in out
    trials, problems, names = opened(project)
    assert [(each.number, each.score, each.passed) for each in trials["milk"]] == [
        (0, 0, False),
        (1, 0, False),
    ]
    assert [each.passed for each in trials["tea"]] == [True, True]
    assert problems == {}
    assert names == [f"bot/suite/{id}.{n}.json" for id in ("milk", "tea") for n in (0, 1)]

    project.commit()
    assert "Baseline check: unchanged" in project("baseline", "update").out
    assert project.git("status", "--porcelain") == ""
    assert usable(project, base="HEAD") == {"tea": 2, "milk": 2}
    project("gate", "--mode", "replay")
    assert len(server.requests) == 8


def test_added_cases_and_trials_join_the_recordings_and_removed_ones_leave(recorded, server):
    define(recorded, server, "tea", "rice")
    recorded("baseline", "update", "--add-trials", 1)
    assert len(server.requests) == 4 + 1 + 3
    assert usable(recorded) == {"tea": 3, "rice": 3}
    assert sorted(files(recorded, FOLDER)) == [
        f"{id}.{number}.json" for id in ("rice", "tea") for number in range(3)
    ]
    recorded("baseline", "update")
    assert len(files(recorded)) == 4


def test_new_cases_spare_the_recordings_from_before_the_gate_was_incremental(project, server):
    define(project, server, "tea", incremental=False)
    project("baseline", "update", "--record")
    before = files(project)
    define(project, server, "tea", "rice")
    project("baseline", "update", "--new-cases")
    assert before.items() < files(project).items()
    assert usable(project) == {"rice": 2}


def test_a_removed_gate_takes_its_own_folder_along(project, server):
    define(project, server, "tea")
    manifest = project.read("gatewright.yaml")
    add_gate(project, "other", **RULES)
    project("baseline", "update")
    project.commit()
    project.write("gatewright.yaml", manifest)
    project("baseline", "update", "other", "--base", "HEAD", "--accept", "One is enough")
    assert [path.name for path in project.root.glob("recordings/bot/*")] == ["suite@check"]
    assert not (project.root / "baselines/other.json").exists()


def test_a_diff_and_an_unknown_refresh_change_nothing_and_resuming_loses_nothing(recorded, server):
    def reply(body):
        text = body["messages"][-1]["content"]
        return (400, {}, {}) if text == "none" else completion(f"more {text}")

    server.reply = reply
    recorded("baseline", "diff")
    server.reply = lambda body: (401, {}, {}) if len(server.requests) > 10 else reply(body)
    recorded("baseline", "update", "--concurrency", 1, "--seed", 5, code=2)
    assert recorded.git("status", "--porcelain") == ""

    server.reply = reply
    server.requests.clear()
    recorded("baseline", "update", "--resume", "--seed", 5)
    recorded("baseline", "update", "--resume", "--seed", 5)
    assert len(server.requests) == 2
    assert usable(recorded) == {"tea": 2, "milk": 2}
    assert all(b"more " in content for content in files(recorded).values())


def test_shards_bring_their_recordings_and_their_judges(project, server, tmp_path):
    def reply(body):
        is_judge = body["model"] == "judge"
        return completion('{"reason": "fine", "score": 1, "pass": true}' if is_judge else "tea")

    server.reply = reply
    rubrics = [{"id": id, "input": id, "rubric": "It is polite."} for id in ("A b", "milk")]
    judge = {"judge": {"model": {"name": "judge", "base_url": server.url}}}
    project.define(rubrics, agent=server.agent(), eval=judge, gate=RULES)
    for shard in (1, 2):
        project("baseline", "update", "--shard", f"{shard}/2", "--runs-dir", tmp_path / "shards")
    assert not files(project)
    project("baseline", "update", "--merge", tmp_path / "shards")
    trials, _, names = opened(project)
    assert trials.keys() == {"A b", "milk"}
    assert len(names) == 8

    next((project.root / FOLDER / "judge").glob("milk-*.1.json")).unlink()
    assert usable(project) == {"A b": 2}


def test_recordings_that_do_not_match_make_only_their_case_unusable(project, server):
    words = ("sound", "edited", "torn", "gone", "half", "linked", "raised", "reworded")
    define(project, server, *words)
    project("baseline", "update")
    folder = project.root / FOLDER
    project.edit(f"{FOLDER}/edited.0.json", '"assistant"', '"robot"')
    project.write(f"{FOLDER}/torn.1.json", b"\xff{")
    for name in ("gone.0", "gone.1", "half.1"):
        (folder / f"{name}.json").unlink()
    (folder / "linked.0.json").rename(project.root / "elsewhere.json")
    (folder / "linked.0.json").symlink_to(project.root / "elsewhere.json")
    sound = folder / "sound.0.json"
    sound.write_bytes(sound.read_bytes().replace(b"\n", b"\r\n"))
    baseline = json.loads(project.read("baselines/check.json"))
    baseline["recordings"]["raised"]["trials"][0][2] = 0
    project.write("baselines/check.json", json.dumps(baseline))
    define(project, server, *words, "added")
    project.edit("cases.jsonl", '"input": "reworded"', '"input": "other"')

    trials, problems, names = opened(project)
    assert list(trials) == ["sound"]
    assert names == ["bot/suite/sound.0.json", "bot/suite/sound.1.json"]
    others = "its recordings are not all those that the baseline was made with"
    assert problems == {
        **dict.fromkeys(["edited", "half", "linked", "raised"], others),
        "torn": "one of its recordings cannot be read: it is not JSON",
        "gone": "its recordings are missing",
        "reworded": "it was edited after the baseline",
        "added": "it was added after the baseline",
    }


def add_gate(project, id, **rules):
    gate = {"kind": "Gate", "id": id, "target": "bot", "eval": "suite", **rules}
    project.write("gatewright.yaml", f"{project.read('gatewright.yaml')}---\n{json.dumps(gate)}\n")


def test_gates_on_one_target_and_eval_keep_their_recordings_apart(recorded, server):
    server.reply = lambda body: completion(f"tea, milk and {len(server.requests)}")
    add_gate(recorded, "free", deterministic=True, mode="replay")
    add_gate(recorded, "other", **RULES | {"baseline_trials": 3})
    recorded("baseline", "update", "free", "other", "--mode", "live")
    assert usable(recorded) == {"tea": 2, "milk": 2}
    replayed = files(recorded, FOLDER)

    recorded("baseline", "update", "check")
    assert files(recorded, FOLDER) == replayed
    assert usable(recorded) == {"tea": 2, "milk": 2}
    assert usable(recorded, "other") == {"tea": 3, "milk": 3}
    gates = recorded("gate", "--mode", "replay", "--json").json["gates"]
    assert {gate["id"]: gate["trials"] for gate in gates} == {"check": 4, "free": 2, "other": 6}


def test_new_recordings_alone_do_not_trigger_a_gate(project, server):
    define(project, server, "tea", watch=["**"])
    project("baseline", "update")
    base = project.commit()
    server.reply = lambda body: completion("tea!")
    assert "wrote baselines/check.json" in project("baseline", "update").out
    project.commit()
    verdicts = project("gate", "--base", base, "--trigger", "pull_request", "--json").json
    assert verdicts["gates"] == []


AGENT = """
    import json, os, urllib.request

    def ask(url, text):
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode()
        headers = {"content-type": "application/json"}
        urllib.request.urlopen(urllib.request.Request(f"{url}/chat/completions", body, headers))

    def answer(text):
        if text != "local":
            ask(os.environ["DIRECT_URL" if text == "direct" else "OPENAI_BASE_URL"], text)
        return text
"""


@pytest.mark.parametrize(
    ("words", "options", "reason"),
    [
        (["local"], [], "the agent made no model call through the gateway"),
        (["tea", "direct"], [], "went round the gateway"),
        (["tea"], ["--mode", "stub"], "the stub's replies are not recorded"),
        (["tea", "local"], [], None),
    ],
)
def test_a_refresh_says_why_there_is_nothing_to_replay(project, server, words, options, reason):
    project.define(cases(*words), AGENT, gate={"incremental": True})
    project.write(".gitignore", "recordings\n")
    env = {"OPENAI_BASE_URL": server.url, "DIRECT_URL": server.url}
    result = project("baseline", "update", "--json", *options, env=env)
    warning = result.json["baselines"][0]["recordings"]["warning"]
    if reason:
        assert reason in warning
        assert opened(project) is None
        assert not files(project)
    else:
        assert warning == f"git ignores recordings in {FOLDER}, and checks need them"
        assert usable(project) == {"tea": 1, "local": 1}
        assert list(files(project, FOLDER)) == ["tea.0.json"]


@pytest.mark.exhaustive
def test_the_start_of_a_service_is_recorded_for_every_case(project, server):
    project.write("service.py", SERVICE)
    agent = {
        "adapter": "http",
        "start": ["python", "service.py", "{port}"],
        "url": "http://127.0.0.1:{port}/",
        "body": {"message": "{input}"},
        "output": "output",
    }
    env = {"OPENAI_BASE_URL": server.url}
    project.define(cases("tea"), AGENT, agent=agent, gate={"incremental": True})
    project("baseline", "update", env=env)
    project.commit()
    server.reply = lambda body: completion("Something else")
    project.define(cases("tea", "milk"), agent=agent, gate={"incremental": True})
    project("baseline", "update", "--new-cases", env=env)
    assert usable(project) == {"tea": 1, "milk": 1}
    next((project.root / FOLDER).glob("start_of_*")).unlink()
    assert usable(project) == {}


def test_a_promoted_run_leaves_no_recordings_and_says_so(recorded):
    run = recorded.run("--trials", 10).json
    out = recorded("promote", run["folder"]).out
    assert "only a live `gatewright baseline update` makes them" in " ".join(out.split())
    assert opened(recorded) is None


def test_shared_pieces_are_bound_mended_and_dropped_with_their_recordings(project, server):
    def define_with(prompt):
        agent = server.agent() | {"prompts": {"system": {"text": prompt * 200}}}
        project.define(cases("tea", "milk"), agent=agent, gate=RULES)

    def pieces():
        return sorted(project.root.glob(f"{FOLDER}/_pieces/*"))

    echo = server.reply
    server.reply = lambda body: echo(body) | {"id": f"chatcmpl-{len(server.requests)}"}
    define_with("Be brief. ")
    project("baseline", "update")
    base = project.commit()
    first_pieces = pieces()
    project("baseline", "update")
    assert project.git("status", "--porcelain") == ""

    first_pieces[0].write_text("[]")
    assert usable(project) == {}
    assert usable(project, base=base) == {"tea": 2, "milk": 2}
    project("baseline", "update")
    assert usable(project) == {"tea": 2, "milk": 2}

    define_with("Be kind. ")
    project("baseline", "update")
    assert len(pieces()) == len(first_pieces)
    assert pieces() != first_pieces
