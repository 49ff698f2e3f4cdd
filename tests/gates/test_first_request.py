"""A red gate shows the first model request that differs between the old trial and the new."""

import json

import pytest

from support import completion

# The input chooses what each case does, so that one check shows every kind of difference.
AGENT = """
    import datetime, os, uuid
    TONE = "kind"
    HEAT = 0.1
    def answer(text, context):
        ask = context.model.complete
        stamp = f"{datetime.datetime.now().isoformat()} {uuid.uuid4()} {os.getcwd()}"
        if text == "prompt":
            ask(f"plan {stamp}")
            system = {"role": "system", "content": f"{stamp} {'Filler. ' * 40}Be {TONE}."}
            return ask([system, {"role": "user", "content": text}]).content + TONE
        if text == "setting":
            return ask(text, temperature=HEAT).content + TONE
        if text == "echo":
            return ask("Polish: " + ask("draft").content).content + TONE
        if text == "longer" and TONE != "kind":
            ask(f"{text} {stamp}")
        return ask(f"{text} {stamp}").content + TONE
"""
NAMES = ("prompt", "setting", "echo", "longer", "same")


def test_an_edit_is_told_from_other_replies_timestamps_and_ids(project, server, tmp_path):
    draft = "First try."
    server.reply = lambda body: completion(draft if "draft" in json.dumps(body) else "yes ")
    cases = [{"id": name, "input": name, "expected": "kind"} for name in NAMES]
    project.define(cases, AGENT, agent={"model": server.agent()["model"]})
    project("baseline", "update", "--runs-dir", tmp_path / "gone")
    project.commit()
    project.edit("agent.py", 'TONE = "kind"', 'TONE = "curt"')
    project.edit("agent.py", "0.1", "0.9")
    drafts = iter(["Second try.", "First try."])
    server.reply = lambda body: completion(next(drafts) if "draft" in json.dumps(body) else "yes ")

    summary = tmp_path / "summary.md"
    gate = project("gate", "--base", "main", "--json", "--summary", summary, code=3).gate
    found = {case["id"]: case["request"] for case in gate["cases"]}
    assert {
        name: (each["kind"], each["call"], each.get("part")) for name, each in found.items()
    } == {
        "prompt": ("changed", 2, "the system prompt"),
        "setting": ("changed", 1, "the setting `temperature`"),
        "echo": ("follows", 2, "the user's message 1"),
        "longer": ("added", 2, None),
        "same": ("same", 1, None),
    }
    assert found["same"]["has_fresh_values"] and found["echo"]["other_reply"] == 1
    for text in (summary.read_text(), project("artifacts", "judge", code=3).out):
        assert "first at call 2: the system prompt was `…" in text
        assert "Filler. Be kind.`, and is now `…" in text and "Filler. Be curt.`" in text
        assert "the setting `temperature` was `0.1`, and is now `0.9`" in text


@pytest.mark.exhaustive
def test_other_words_of_a_simulated_user_are_not_the_agents_change(project, server, tmp_path):
    wordings = (f"Where is it{'?' * marks}" for marks in range(1, 100))

    def reply(body):
        is_for_the_user = "parcel" in json.dumps(body)
        return completion(next(wordings) if is_for_the_user else "It comes ")

    server.reply = reply
    model = server.agent()["model"]
    code = "def answer(text, context): return context.model.complete(text).content + 'today'"
    dialogue = {"goal": "Find the parcel", "max_turns": 1, "success_criteria": ["today"]}
    cases = [{"id": "lost", "dialogue": dialogue}]
    project.define(cases, code, agent={"model": model}, eval={"user": {"model": model}})
    project("baseline", "update", "--runs-dir", tmp_path / "gone")
    project.commit()
    project.edit("agent.py", "today", "never")
    said = project("gate", "--base", "main", code=3).out
    assert "only because the user had said something else in turn 1" in said
