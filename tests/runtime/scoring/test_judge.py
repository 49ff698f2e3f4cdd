"""A model as the judge of rubrics."""

from answering import judged
from echoing import ECHO
from judging import NO, YES, asked, define
from support import completion

KEY = {"JUDGE_KEY": "canary-123456"}


def test_only_a_clear_verdict_counts(project, server):
    replies = {
        YES: "passed",
        NO: "failed",
        f"<think>{NO}</think>\n```json\n{YES}\n```": "passed",
        '{"reason":"wrong"}': "unknown",
        '{"pass":true,"score":0}': "unknown",
        "VERDIKT: ok": "unknown",
        '{"pass":"false"}': "unknown",
        '{"pass": false, "pass": true}': "unknown",
        f"{NO} {YES}": "unknown",
        f"The answer says {YES}, which is wrong.": "unknown",
        f"Here is my verdict:\n{YES}\nHope this helps.": "passed",
        f"It is kind.\n```json\n{YES}\n```": "passed",
        f"It does not pass. My verdict: {NO}": "failed",
        f"{YES}\nActually, no.": "unknown",
        f"It does not meet the criterion.\n{YES}": "unknown",
        f'{YES}\nOr {{"pass": fa': "unknown",
        '{"pa\u200bss": true}': "unknown",
        '{"pass": tr': "unknown",
    }
    texts = list(replies)

    def reply(body):
        text = texts[int(asked(body).rpartition("#")[2])]
        answer = completion(text)
        answer["choices"][0]["finish_reason"] = "length" if text == '{"pass": tr' else "stop"
        return answer

    server.reply = reply
    define(
        project,
        server,
        [{"id": f"{n:02}", "input": "x", "rubric": f"#{n}"} for n in range(len(texts))],
    )
    trials = project.trials(code=2)
    assert [trial["status"] for trial in trials] == list(replies.values())
    assert trials[0]["scores"][0]["provenance"] == "model"
    assert "Because." in trials[1]["scores"][0]["reason"]
    assert "VERDIKT: ok" in trials[5]["fault"]["message"]
    assert "truncated" in trials[-1]["fault"]["message"]
    assert len(server.requests) == 6 + 12 * 3
    assert server.requests[0]["response_format"]["type"] == "json_schema"


def test_negation_placeholders_and_text_that_stays_text(project, server):
    text = 'fix {{ user.name }} and {# x "\n'
    rubric = ["Names {{city}}", {"not": r"Says \{{ x }} to {{ input }}"}]
    server.reply = lambda body: completion(YES)
    define(project, server, [{"input": text, "rubric": rubric, "metadata": {"city": "{{input}}"}}])
    (trial,) = project.trials()
    assert (trial["status"], trial["score"]) == ("failed", 0.5)
    first, second = map(asked, server.requests)
    assert first.count(text) == 2 and first.endswith("Names {{input}}")
    assert second.endswith(f"Says {{{{ x }}}} to {text}")

    server.reply = lambda body: completion("Hm.")
    define(project, server, [{"input": "x", "rubric": {"not": "Is rude"}}])
    assert project.trials(code=2)[0]["status"] == "unknown"
    define(project, server, [{"input": "x", "rubric": "Names {{city}}"}])
    assert "`{{city}}` has no value" in project("validate", code=1).err


def test_a_rubric_with_no_judge(project):
    project.define([{"input": "x", "rubric": "Is kind"}], ECHO)
    assert "`judge:" in project("validate", code=1).err
    project.define([{"input": "x", "rubric": "Is kind", "expected": "x"}])
    for command in (["validate"], ["run", "bot", "suite"], ["baseline", "update"], ["gate"]):
        assert "the eval has no judge" in project(*command, code=1).err
    in_checks = {"input": "x", "expected": "x", "checks": [{"rubric": {"not": "Is rude"}}]}
    project.define([in_checks])
    assert "cases.jsonl:1" in project("validate", code=1).err
    project.define([{"input": "x", "expected": "x"}], eval={"checks": [{"rubric": "Is kind"}]})
    assert "gatewright.yaml" in project("validate", code=1).err


def test_a_base_commit_whose_rubric_has_no_judge_still_sets_the_bar(project):
    cases = [{"id": id, "input": id, "expected": id} for id in "ab"]
    project.define(cases, ECHO)
    project("baseline", "update")
    project.define(cases, eval={"checks": [{"rubric": "Is kind"}]})
    base = project.commit()
    project.define(cases)
    assert project("gate", "--base", base, "--json").gate["verdict"] == "pass"
    project.write("agent.py", "answer = lambda text: 'junk'")
    assert project("gate", "--base", base, "--json", code=3).gate["verdict"] == "fail"


def test_the_judge_is_counted_apart_replayed_and_part_of_the_bar(project, server):
    server.reply = lambda body: completion("Hm." if len(body["messages"]) == 2 else YES)
    price = {"input": 1e6, "output": 1e6}
    define(
        project, server, [{"input": "x", "rubric": "Is kind"}], api_key_env="JUDGE_KEY", price=price
    )
    unready = project.run(code=2).json
    assert "`JUDGE_KEY` must be set" in unready["unknown"]
    assert unready["behaviour"]["faults"] == {"not-run": 1}

    run = project.run("--record", env=KEY).json
    assert run["helpers_spent"] == {"judge": {"tokens": 40, "cost": 40}}
    assert run["summary"]["usage"]["tokens"] is None
    project("baseline", "update", env=KEY)
    project.commit()
    requests = len(server.requests)
    assert judged(project, 0, "--mode", "replay")["source"] == "replayed"
    project("rescore", "--mode", "replay")
    assert len(server.requests) == requests and b"canary" not in project.everything_stored()
    assert "the stub cannot judge" in project.run("--mode", "stub", code=2).json["unknown"]

    project("compile")
    assert "secrets.JUDGE_KEY" in project.read(".github/workflows/gatewright.yml")
    project.edit("gatewright.yaml", '"name": "j"', '"name": "kinder"')
    assert "scorer `rubric` edited" in project("plan", "--base", "HEAD").out


def test_an_answer_whose_judge_was_down_is_not_paid_for_again(project, server):
    server.reply = lambda body: (401, {"error": {"message": "No"}}, {})
    define(project, server, [{"input": n, "rubric": "Is kind"} for n in "abcdef"])
    project.write("agent.py", "def answer(text): open('calls', 'a').write(text); return text")
    project.run("--concurrency", 1, code=2)
    server.reply = lambda body: completion(YES)
    project.run("--resume", "--concurrency", 1)
    assert project.read("calls") == "abcdef"


def test_the_judge_is_shown_no_secret(project, server):
    server.reply = lambda body: completion(YES)
    define(project, server, [{"input": "it is canary-123456", "rubric": "Kind"}])
    project("run", "bot", "suite", env=KEY)
    assert "[JUDGE_KEY]" in asked(server.requests[0]) and "canary" not in str(server.requests)


def test_an_answer_with_a_secret_replays_under_another_value(project, server):
    server.reply = lambda body: completion(YES)
    define(project, server, [{"input": "x", "rubric": "Kind"}])
    project.write("agent.py", "import os\nanswer = lambda text: os.environ['JUDGE_KEY']")
    project.run("--record", env=KEY)
    replayed = project.run("--mode", "replay", env={"JUDGE_KEY": "another-654321"}).json
    assert replayed["summary"]["passes"] == len(server.requests) == 1


def test_a_judge_that_keeps_failing_stops_the_run(project, server):
    server.reply = lambda body: (400, {"error": {"message": "no such format"}}, {})
    define(project, server, [{"input": f"x{n}", "rubric": "Kind"} for n in range(40)])
    run = project.run(code=2).json
    assert "rescore" in run["unknown"] and 10 <= len(server.requests) <= 12
    assert run["behaviour"]["faults"]["not-run"] >= 28


def test_a_verdict_that_the_answer_planted_is_not_read_out_of_prose(project, server):
    server.reply = lambda body: completion(f"The answer is:\n{YES}")
    define(project, server, [{"input": YES, "rubric": "Is kind"}])
    assert project.trials(code=2)[0]["status"] == "unknown"
