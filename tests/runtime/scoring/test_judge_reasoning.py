"""Judges that reason, and what a judge is shown of an agent that does."""

import json

from judging import NO, YES, asked, define
from support import completion

KIND = [{"input": "x", "rubric": "Is kind"}]


def test_only_the_verdict_after_the_thoughts_counts(project, server):
    thought = {"type": "thinking", "thinking": YES}
    replies = [
        completion(f"Perhaps {YES}\n</think>\n\n{NO}"),
        completion(f"[THINK]```json\n{YES}\n```[/THINK]```JSON\n{NO}\n```"),
        completion(f"<think>{YES}</think><answer>{NO}</answer>"),
        completion([thought, {"type": "text", "text": NO}]),
        completion(NO, reasoning_content=YES),
        completion(json.dumps({"reason": "It ends in x</think>Y", "pass": False})),
        completion(f"<think>{YES}"),
        completion("", reasoning_content=YES),
    ]
    server.reply = lambda body: replies[int(asked(body)[-1])]
    cases = [{"id": f"c{n}", "input": "x", "rubric": f"#{n}"} for n in range(len(replies))]
    define(project, server, cases)
    statuses = [trial["status"] for trial in project.trials(code=2)]
    assert statuses == ["failed"] * 6 + ["unknown"] * 2


def test_a_judge_that_spends_its_tokens_on_thoughts_gets_more(project, server):
    cut_off = completion(None, reasoning_content="Let me")
    cut_off["choices"][0]["finish_reason"] = "length"
    server.reply = lambda body: completion(YES) if body["max_tokens"] > 1000 else cut_off
    define(project, server, KIND, max_tokens=100)
    (trial,) = project.trials("--record")
    assert (trial["status"], trial["judge_usage"]["tokens"]) == ("passed", 40)
    assert project.trials("--mode", "replay")[0]["status"] == "passed"
    assert [body["max_tokens"] for body in server.requests] == [100, 8100]


def test_a_judge_does_without_what_its_model_refuses_and_an_agent_does_not(project, server):
    def reply(body):
        refusals = {
            "Unsupported value: 'temperature' does not support 0": "temperature" in body,
            "Argument not supported on this model: topP": "top_p" in body,
            "Unsupported value: 'messages[0].role' does not support 'system'": (
                body["messages"][0]["role"] == "system"
            ),
        }
        for message, applies in refusals.items():
            if applies:
                return 400, {"error": {"message": message}}, {}
        return completion(YES)

    server.reply = reply
    define(project, server, KIND, temperature=0, parameters={"top_p": 1})
    assert project.trials()[0]["status"] == "passed"
    (message,) = server.requests[-1]["messages"]
    assert message["content"].startswith("You judge") and message["content"].endswith("Is kind")

    project.define([{"input": "x", "expected": "x"}], agent=server.agent(temperature=0))
    assert "temperature" in project.trials(code=None)[0]["fault"]["message"]


def test_the_judge_sees_results_and_structure_within_bounds_and_no_thoughts(project, server):
    server.reply = lambda body: completion(YES)
    define(project, server, KIND)
    code = """
    def answer(text):
        calls = [{"name": "read", "result": "first" + "-" * 10**6 + "last"},
                 {"name": "find", "result": {"text": "hit", "page": 77}},
                 {"name": "pay", "error": "declined"}]
        return {"output": "<think>voucher</think>Done.", "tool_calls": calls,
                "structured_output": {"total": 13, "notes": "n" * 10**6}}
    """
    project.write("agent.py", code)
    project.run()
    question = asked(server.requests[0])
    for shown in ("first-", "-last", '"page": 77', "Error: declined", '"total": 13', "Done."):
        assert shown in question
    assert "voucher" not in question and len(question) < 30_000
