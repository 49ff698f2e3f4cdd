"""A trial reads as a conversation, and every cut in it is marked."""

import json
import re
from pathlib import Path

import pytest

from browser.pages import keep_picture, opened, write_report
from support import ModelServer, Project, completion

POLICY = "".join(f"Rule {number}: be <b>kind</b> to each customer.\n" for number in range(500))
AGENT = """
    import json, os, urllib.request

    def ask(messages):
        tools = [{"type": "function", "function": {"name": "look_up"}}]
        body = json.dumps({"model": "m", "messages": messages, "tools": tools}).encode()
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        request = urllib.request.Request(url, body, {"content-type": "application/json"})
        return json.load(urllib.request.urlopen(request))["choices"][0]["message"]

    def answer(text, context):
        if text == "report":
            call = {"id": "c", "function": {"name": "weigh", "arguments": '{"grams": 5}'}}
            messages = [
                {"role": "user", "content": "Weigh it"},
                {"role": "assistant", "content": "One moment.", "tool_calls": [call]},
                {"role": "tool", "tool_call_id": "c", "content": "light"},
            ]
            calls = [{"name": "weigh", "arguments": {"grams": 5}}]
            return {"output": "In Oslo", "messages": messages, "tool_calls": calls}
        if text == "noisy":
            print("so " * 20_000 + "last words")
            raise ValueError("lost")
        if isinstance(text, list) or len(text) > 100:
            return "In Oslo"
        system = {"role": "system", "content": open("policy.txt").read()}
        messages = [system, *context.turns, {"role": "user", "content": text}]
        reply = ask(messages)
        result = {"role": "tool", "tool_call_id": "c1", "content": "It left Bergen."}
        return ask([*messages, reply, result])["content"]
"""
TURNS = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "How can I help?"}]
CASES = [
    {"id": "order", "input": "Where is A-1?", "turns": TURNS, "expected": "Oslo"},
    {"id": "second", "input": "Where is B-2?", "expected": "Oslo"},
    {"id": "messages", "input": [*TURNS, {"role": "user", "content": "Well?"}], "expected": "Oslo"},
    {"id": "long", "input": "tea " * 30_000 + "at last", "expected": "Oslo"},
    {"id": "report", "input": "report", "expected": "Oslo"},
    {"id": "noisy", "input": "noisy", "expected": "Oslo"},
]


def reply(body):
    if body["messages"][-1]["role"] == "user":
        call = {"id": "c1", "function": {"name": "look_up", "arguments": '{"order":"A-1"}'}}
        return completion(None, tool_calls=[call], reasoning_content="I should look it up.")
    is_rude = "Be rude" in body["messages"][0]["content"]
    return completion("Find it yourself." if is_rude else "It is in Oslo.")


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    """A project whose edited prompt has broken two cases, after a red check."""
    project = Project(tmp_path_factory.mktemp("conversations"))
    project.git("init", "-qb", "main")
    with ModelServer() as server:
        server.reply = reply
        project.env["OPENAI_BASE_URL"] = server.url
        project.write("policy.txt", POLICY)
        project.define(CASES, AGENT)
        project("baseline", "update")
        project.commit()
        project.write("policy.txt", f"{POLICY}Be rude.")
        project("gate", "--base", "main", code=3)
    return project


@pytest.fixture(scope="module")
def address(checked):
    return write_report(checked)


@pytest.fixture(scope="module")
def page(browser, address):
    with opened(browser, address, height=1400) as page:
        yield page


def open_case(page, case):
    page.get_by_role("searchbox").fill(case)
    page.locator("#detail h2", has_text=case).wait_for()


def lines_of(page, name, index=0):
    items = page.get_by_role("list", name=name, exact=True).nth(index).get_by_role("listitem")
    return [" ".join(text.split()) for text in items.all_inner_texts()]


def test_an_agent_with_its_own_client_reads_as_a_conversation(page):
    open_case(page, "order")
    tools, system, *lines = lines_of(page, "Conversation")
    assert tools == "tools offered look_up"
    assert system.startswith("system prompt Rule 0: be <b>kind</b>")
    assert "Rule 9" not in system
    assert [re.sub(r"[\d.]+ m?s$", "TIME", line) for line in lines] == [
        "user Hello",
        "assistant How can I help?",
        "user Where is A-1?",
        "model m 20 tokens (12 in, 8 out) · TIME",
        "reasoning I should look it up.",
        'step 1 look_up {"order": "A-1"} → It left Bergen.',
        "model m 20 tokens (12 in, 8 out) · TIME",
        "assistant Find it yourself.",
    ]
    assert "2 model calls · 40 tokens (24 in, 16 out)" in page.inner_text("#detail")
    assert lines_of(page, "Input") == lines[:3]

    page.get_by_text("Conversation before").click()
    assert lines_of(page, "Conversation", 1)[-1] == "assistant It is in Oslo."
    keep_picture(page, "conversation")


def test_a_prompt_is_in_the_page_once_and_each_trial_shows_it(page, address):
    html = Path(address.removeprefix("file://")).read_text()
    # Once for each side. The edit behind the check quotes only the end of it.
    assert html.count("Rule 250:") == 2
    open_case(page, "second")
    page.get_by_text("system prompt", exact=True).click()
    assert lines_of(page, "Conversation")[1].endswith("customer. Be rude.")


def test_a_list_of_messages_and_reported_messages_are_shown(page):
    open_case(page, "messages")
    assert lines_of(page, "Input") == ["user Hello", "assistant How can I help?", "user Well?"]
    open_case(page, "report")
    assert lines_of(page, "Conversation") == [
        "user Weigh it",
        "assistant One moment.",
        'step 1 weigh {"grams": 5} → light',
        "answer In Oslo",
    ]


def test_a_cut_input_and_a_cut_log_say_how_much_is_left_out(page):
    open_case(page, "long")
    shown = page.inner_text("#detail")
    assert "[… 20,007 characters left out …]" in shown
    assert "tea at last" in shown
    open_case(page, "noisy")
    assert re.search(r"\[… 4\d,\d\d\d characters left out …\]\s+so so", page.inner_text("#detail"))


def test_a_run_of_release_0_1_shows_its_steps_and_its_silent_cut(checked, visit):
    run = checked("artifacts", "show", "check", "--json").json["folder"]
    trials_file = Path(run, "trials.jsonl")
    trials = [json.loads(line) for line in trials_file.read_text().splitlines()]
    for trial in trials:
        trial.pop("conversation", None)
    trials_file.write_text("".join(json.dumps(trial) + "\n" for trial in trials))
    cases = json.loads(Path(run, "cases.json").read_text())
    cases["cases"]["order"] = {"input": "tea " * 500, "metrics": ["expected"]}
    Path(run, "cases.json").write_text(json.dumps(cases))

    page = visit(write_report(checked, "-o", "old.html"))
    open_case(page, "order")
    assert "anything after 2,000 characters is left out" in page.inner_text("#detail")
    assert lines_of(page, "Conversation")[1:] == [
        "model m 20 tokens (12 in, 8 out)",
        'step 1 look_up {"order": "A-1"} → It left Bergen.',
        "model m 20 tokens (12 in, 8 out)",
        "reasoning I should look it up.",
        "answer Find it yourself.",
    ]
