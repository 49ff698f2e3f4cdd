"""The questions that a person settles, and where the answers go."""

import json

from support import completion

from ..samples import checkpoints, use_writer


def test_a_person_settles_what_a_model_wrote_and_is_not_asked_again(briefed, server):
    invented = [("Is there a fine?", "20 cents a day"), ("When do you open?", "at nine")]

    def reply(body):
        asked = body["messages"][-1]["content"]
        if "<message>" in asked:
            return completion(json.dumps({"input": f"Say: {asked[9:].partition('<')[0]}"}))
        text, expected = invented["Test 2" in asked]
        return completion(json.dumps({"input": text, "expected": expected}))

    server.reply = reply
    use_writer(briefed, server)
    found = briefed("evals", "generate", "bot", "--count", 4, "--json").json
    assert sum("model-written" in case["tags"] for case in found["cases"]) == 3
    assert [entry["input"] for entry in found["left_out"]] == ["When do you open?"]

    first, *others = checkpoints(briefed("evals", "review", "bot", "--json"))
    meaning, *_ = checkpoints(briefed("brief", "packet", "bot", "--json"))
    briefed("human-review", "answer", first, "--guidance", "x" * 300, code=1)
    briefed("human-review", "answer", first + "x", "--decision", "reject", code=1)
    briefed("human-review", "answer", first, "--decision", "reject")
    briefed("human-review", "answer", meaning, "--guidance", "Greets, without emoji")
    briefed("evals", "approve", "bot", code=3)
    before = briefed.read("evals/bot.yaml")
    assert "would write" in briefed("human-review", "apply", "--dry-run").out
    assert briefed.read("evals/bot.yaml") == before
    briefed("human-review", "apply")
    assert briefed.read("evals/bot.yaml").startswith(before.partition("---")[0])
    review = briefed("evals", "review", "bot", "--json")
    assert (checkpoints(review), len(review.json["cases"])) == (others, 4)
    packet = briefed("brief", "packet", "bot", "--json")
    assert meaning not in checkpoints(packet) and "without emoji" in packet.json["packet"]


def test_guidance_on_a_judged_answer_reaches_the_judge(project, server):
    server.reply = lambda body: completion('{"reason": "Curt.", "pass": false}')
    judge = {"judge": {"model": server.agent()["model"]}}
    project.define([{"id": "a", "input": "Hi", "rubric": "Is warm"}], "answer = str", eval=judge)
    project.run()
    (asked,) = checkpoints(project("diagnose", "--json"))
    project("human-review", "answer", asked, "--decision", "approve", "--guidance", "Short is fine")
    project("human-review", "apply")
    project.run()
    assert "Short is fine" in json.dumps(server.requests[-1])
    assert checkpoints(project("diagnose", "--json")) == []


def test_a_second_answer_replaces_the_first_where_it_stands(briefed):
    first, second = checkpoints(briefed("brief", "packet", "bot", "--json"))
    for checkpoint in (first, second):
        briefed("human-review", "answer", checkpoint, "--guidance", "Greets")
    briefed("human-review", "apply")
    briefed.edit(
        "briefs/bot.yaml", f"  - checkpoint: {second}", f"  # Mine\n  - checkpoint: {second}"
    )
    before = briefed.read("briefs/bot.yaml")
    briefed("human-review", "answer", first, "--guidance", "Smiles")
    briefed("human-review", "apply")
    assert briefed.read("briefs/bot.yaml") == before.replace("Greets", "Smiles", 1)


def test_the_list_shows_each_open_checkpoint_and_how_to_answer(briefed):
    first, second = checkpoints(briefed("brief", "packet", "bot", "--json"))
    shown = briefed("human-review", "list").out
    assert shown.startswith("2 checkpoints open\n\nFor a person to settle\n")
    assert first in shown and second in shown
    assert "answer with `gatewright human-review answer ID" in shown

    briefed("human-review", "answer", first, "--guidance", "Greets")
    shown = briefed("human-review", "list").out
    assert shown.startswith("1 checkpoint open") and first not in shown
