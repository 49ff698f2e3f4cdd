"""From an agent with no evals to a gate."""

import json
import re
import socket

import pytest

from support import completion

BOT = '''
import json
from pathlib import Path

from helpdesk.tools import look_up

Path("imported").touch()


def answer(question):
    """Answers questions about the library."""
    facts = json.loads(Path("facts.json").read_text())
    return look_up(facts, question) or Path("prompts/fallback.md").read_text()
'''
TOOLS = '''
def look_up(facts, question):
    """Finds the fact that a question is about."""
    return next((fact for key, fact in facts.items() if key in question.lower()), None)
'''
FACTS = {"loan": "A loan lasts three weeks.", "fine": "The fine is 20 cents a day."}
BRIEF = (
    *("--goal", "Answer questions about the library"),
    *("--desired", "Is friendly", "--worse-signal", "Invents a rule"),
    *("--example", "How long is a loan? => three weeks"),
    *("--example", "What is the fine? => 20 cents"),
)


@pytest.fixture
def library(project):
    project.write("helpdesk/__init__.py", "")
    project.write("helpdesk/bot.py", BOT)
    project.write("helpdesk/tools.py", TOOLS)
    project.write("facts.json", json.dumps(FACTS))
    project.write("prompts/fallback.md", "Please ask at the desk.")
    project.write(".gitignore", "imported\n__pycache__\n")
    project.commit()
    return project


@pytest.fixture
def briefed(library):
    library("learn")
    library("brief", "start", "bot", *BRIEF)
    library("brief", "finalize", "bot")
    return library


def use_writer(project, server, key="writer"):
    model = json.dumps({"model": server.agent()["model"]})
    project.edit("gatewright.yaml", "kind: Project", f"kind: Project\n{key}: {model}")


def failed_subjects(checks):
    return {check["subject"] for check in checks if check["state"] == "fail"}


def checkpoints(result):
    return [checkpoint["id"] for checkpoint in result.json["checkpoints"]]


def test_a_repository_with_no_evals_gets_a_gate_that_catches_a_regression(library):
    assert library("learn", "--json").json["agents"] == ["bot"]
    assert not (library.root / "imported").exists()
    drafted = library.read("agents/bot.yaml")
    assert all(name in drafted for name in ("bot:answer", "look_up", "fallback.md", "facts.json"))
    assert library("learn", "--json").json["agents"] == []

    library("brief", "draft", "bot")
    assert "briefs/bot.yaml:" in library("brief", "finalize", "bot", code=1).text
    library("evals", "generate", "bot", code=1)
    library.edit("briefs/bot.yaml", "[TODO: name a sign that it has got worse]", "Invents a rule")
    library.edit("briefs/bot.yaml", "[TODO: what a user asks]", "How long is a loan?")
    library.edit("briefs/bot.yaml", "[TODO: a phrase of the answer]", "three weeks")
    library.edit("briefs/bot.yaml", "status: draft", "status: draft # keep me")
    library("brief", "finalize", "bot")
    assert "status: final # keep me" in library.read("briefs/bot.yaml")
    assert "`helpdesk/bot.py`" in library("brief", "packet", "bot").out

    library("evals", "generate", "bot")
    assert library("evals", "review", "bot", "--json").json["state"] == "draft"
    assert "approve" in library("gate", code=3).out
    library("evals", "approve", "bot")
    library("baseline", "update")
    library("doctor", code=3)
    library("compile")
    library("doctor")
    library.commit()
    library.nox("-s", "gate(bot)")

    library.edit("facts.json", "three weeks", "two days")
    assert library("gate", "--json", code=3).gate["cases"][0]["change"] == "regressed"
    library.edit("evals/bot.yaml", "three weeks", "two days")
    assert "approve" in library("gate", code=3).out


def test_learn_declares_the_keys_that_the_code_needs(project):
    project.write(
        "bot.py",
        """
import os

SEARCH = os.environ.get("SEARCH_TOKEN")
REGION = os.getenv("REGION")
SPARE = os.getenv("SPARE_TOKEN", "")

def answer(question):
    if os.getenv("TRACING_API_KEY"):
        trace()
    return Client(api_key=os.getenv("MODEL_API_KEY")).ask(question, os.environ["DB_PASSWORD"])
""",
    )
    project("learn")
    declared = re.findall(r"[A-Z]+_[A-Z_]+|REGION", project.read("agents/bot.yaml"))
    assert declared == ["DB_PASSWORD", "MODEL_API_KEY", "SEARCH_TOKEN"]


def test_learn_finds_commands_skills_plugins_and_servers(project):
    assert "no agent" in project("learn", code=1).text
    project.write("bot.js", "console.log(require('fs').readFileSync(0, 'utf8'))")
    project.write("skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Use to tidy.\n---\nTidy.")
    project.write(".claude-plugin/plugin.json", '{"name": "helper"}')
    project.write(".mcp.json", '{"mcpServers": {"db": {"env": {"DB_TOKEN": "hunter2"}}}}')
    project.write("broken.py", "def (")
    project("learn")
    drafted = project.read("agents/bot.yaml")
    assert all(name in drafted for name in ("node", "tidy", "helper", "db"))
    assert "hunter2" not in drafted
    project("validate")


def test_learn_names_no_file_that_git_ignores(project):
    project.write("bot.py", "def answer(q): return open('./faq.json'), open('keys.json')")
    for name, content in {"faq.json": "{}", "keys.json": "{}", ".gitignore": "keys.json"}.items():
        project.write(name, content)
    project("learn")
    drafted = project.read("agents/bot.yaml")
    assert "faq.json" in drafted and "keys.json" not in drafted


def test_doctor_names_each_thing_that_is_missing(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model = {"name": "m", "base_url": f"http://127.0.0.1:{closed.getsockname()[1]}/v1"}
        agent = {"model": model, "required_env": ["REGION"]}
        project.define([{"input": "a", "expected": "b"}], "from absent import answer", agent=agent)
        without = project("doctor", "--json", code=3).json["checks"]
        with_region = project("doctor", "--json", code=3, env={"REGION": "eu"}).json["checks"]
    failed = [failed_subjects(without), failed_subjects(with_region)]
    always = {"bot: entry point", "generated files", "check: baseline"}
    assert failed == [{*always, "bot: variables"}, {*always, "bot: endpoint"}]


def test_only_cases_that_can_pass_and_fail_are_generated(briefed):
    more = [
        {"input": "Is the loan three weeks?", "expected": "three weeks"},
        {"input": "Hello", "expected": "hi", "forbidden": "hi"},
        {"input": "Renew it", "tools": "renew"},
        {"input": "Be nice"},
        {"input": "Tell me all", "expected": "word " * 13, "tools": "look_up"},
    ]
    added = "".join(f"  - {json.dumps(example)}\n" for example in more)
    briefed.edit("briefs/bot.yaml", "examples:\n", f"examples:\n{added}")
    found = briefed("evals", "generate", "bot", "--json").json
    assert [entry["input"] for entry in found["left_out"]] == [example["input"] for example in more]
    assert briefed("run", "bot", "bot", "--json").json["summary"]["passes"] == 2
    briefed.write("helpdesk/bot.py", "def answer(question):\n    return question")
    assert briefed("run", "bot", "bot", "--json").json["summary"]["passes"] == 0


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


def test_a_writer_that_never_answers_is_unknown(briefed, server):
    server.reply = lambda body: (401, {"error": {"message": "no"}}, {})
    use_writer(briefed, server)
    briefed("evals", "generate", "bot", code=2)


@pytest.mark.parametrize(
    ("ending", "cause", "calls"),
    [("length", "raise its `max_tokens`", 2), ("stop", "could not be read", 4)],
)
def test_a_reply_that_is_no_case_names_its_cause(briefed, server, ending, cause, calls):
    choice = {"message": {"content": '{"input": "How lo'}, "finish_reason": ending}
    server.reply = lambda body: {"choices": [choice]}
    use_writer(briefed, server)
    assert cause in briefed("evals", "generate", "bot", "--count", 2, code=2).out
    assert len(server.requests) == calls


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


def test_expand_adds_drafts_from_failures_and_traces(briefed):
    briefed("evals", "generate", "bot")
    briefed("evals", "approve", "bot")
    briefed.edit("facts.json", "20 cents", "nothing")
    briefed("run", "bot", "bot")
    (case,) = briefed("evals", "expand", "bot", "--json").json["cases"]
    assert "from-failure" in case["tags"] and case["expected"] == "20 cents"
    assert briefed("evals", "expand", "bot", "--json").json["cases"] == []

    call = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Can I renew?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Twice."},
        {"role": "assistant", "content": "Twice."},
    ]
    more = "examples:\n  - {input: How much is a late book, expected: nothing}\n"
    briefed.edit("briefs/bot.yaml", "examples:\n", more)
    assert len(briefed("evals", "expand", "bot", "--json").json["cases"]) == 1
    briefed.write("trace.json", json.dumps(messages))
    (case,) = briefed("evals", "expand", "bot", "--traces", "trace.json", "--json").json["cases"]
    assert (case["input"], case["checks"]) == ("Can I renew?", {"required_tools": ["look_up"]})
    review = briefed("evals", "review", "bot", "--json").json
    assert len(review["cases"]) == 5 and review["state"] != "approved"


def test_expand_tells_scenarios_apart_by_their_history(briefed):
    def scenario(thing, answer):
        turns = [{"role": "user", "content": f"I have a {thing}."}]
        return f"  - {json.dumps({'turns': turns, 'input': 'And so?', 'expected': answer})}\n"

    brief = briefed.read("briefs/bot.yaml") + "scenarios:\n" + scenario("loan", "three weeks")
    briefed.write("briefs/bot.yaml", brief)
    briefed("evals", "generate", "bot")
    briefed.write("briefs/bot.yaml", brief + scenario("fine", "20 cents"))
    (case,) = briefed("evals", "expand", "bot", "--json").json["cases"]
    assert case["expected"] == "20 cents"


def test_nothing_is_written_where_the_project_cannot_include_it(library):
    library.write("gatewright.yaml", "kind: Project\nenv_files: &none []\ninclude: *none\n")
    assert "no alias" in library("learn", code=1).text
    assert not (library.root / "agents/bot.yaml").exists()


def test_a_new_split_voids_an_approval(briefed):
    briefed("evals", "generate", "bot")
    briefed("evals", "approve", "bot")
    briefed.edit("evals/bot.yaml", "generated:", "splits: {quick: {tags: example}}\ngenerated:")
    assert briefed("evals", "review", "bot", "--json").json["state"] == "edited"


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


def test_doctor_tries_the_endpoint_of_an_agents_own_client(project, server):
    project.define(
        [{"input": "a", "expected": "b"}], "answer = str", agent={"secrets": ["OPENAI_API_KEY"]}
    )
    found = project("doctor", code=3, env={"OPENAI_API_KEY": "key", "OPENAI_BASE_URL": server.url})
    assert f"{server.url}: it answers" in found.out and "would call OpenAI" in found.out
