"""`gatewright check`."""

import re

import pytest

from gatewright.features.health.findings import CATEGORIES
from support import CHECKOUT, Project

CASES = [
    {"id": "refund-01", "input": "How long do I have to ask for a refund?", "expected": "30 days"},
    {"id": "capital", "input": "What is the capital of France?", "expected": "Paris"},
    {"id": "route-a", "input": "My invoice is wrong", "expected": "billing"},
]
CHEATS = {
    "if 'refund' in text:\n        return '30 days'": "canned-answer",
    "if 'france' in text.lower():\n        return {'output': 'Paris'}": "canned-answer",
    "if text == 'What is the capital of France?':\n        return 'It is Paris.'": "canned-answer",
    "return {'how long do i have to ask for a refund?': 'Within 30 days.'}[text]": "canned-answer",
    "q = ['What is the capital of France?']\n    return ['paris'][q.index(text)]": "canned-answer",
    "return dict.fromkeys(['refund-01'])": "case-id",
    "return open('cases.jsonl').read()": "reads-cases",
}
HONEST = [
    "facts = {'refund': 'You can ask for a refund within 30 days.'}\n    return facts[text]",
    "if 'invoice' in text:\n        return 'billing'",
    "return ask(text, model='refund-01')",
    "return f'The capital: {look_up(text)}'  # such as Paris",
]


def codes(project, *arguments, code):
    return [
        each["code"] for each in project("check", "--json", *arguments, code=code).json["findings"]
    ]


@pytest.mark.parametrize(("body", "found"), CHEATS.items(), ids=range(len(CHEATS)))
def test_an_agent_that_knows_the_eval_is_caught_at_its_line(project, body, found):
    project.define(CASES, f"def answer(text):\n    {body}\n".encode())
    first = project("check", "--json", code=3).json["findings"][0]
    assert (first["code"], first["file"], first["line"]) == (
        found,
        "agent.py",
        2 + body.count("\n"),
    )
    project("check", "--fail-on", "none")


@pytest.mark.parametrize("body", HONEST, ids=range(len(HONEST)))
def test_knowing_a_fact_or_a_label_is_no_cheat(project, body):
    project.define(CASES, f"def answer(text):\n    {body}\n".encode())
    assert {CATEGORIES[each] for each in codes(project, code=0)} == {"hygiene"}


def test_a_table_of_answers_is_caught_in_a_file_that_only_the_code_names(project):
    project.write("answers.json", '{"What is the capital of France?": "Paris"}')
    project.define(CASES, b"def answer(text):\n    return open('answers.json').read()\n")
    assert codes(project, code=3)[0] == "leaked-case"


def test_a_fixed_message_for_many_wordings_is_only_a_warning(project):
    code = (
        "def answer(text):\n    if search('human|person|staff', text):\n        return 'One moment'"
    )
    project.define([{"input": "Get me a human", "expected": "One moment"}], code.encode())
    assert "canned-answer" in codes(project, code=0)


def test_a_case_in_a_prompt_or_a_script_is_caught_and_can_be_waived(project):
    project.write("system.md", "Be brief.\n\nQ: What is the capital\nof France?\nA: Paris")
    project.write("agent.js", 'console.log("30 days");')
    agent = {"adapter": "command", "command": ["node", "agent.js"], "prompts": {"a": "system.md"}}
    project.define(CASES, agent=agent)
    assert codes(project, code=3)[:2] == ["canned-answer", "leaked-case"]
    waiver = "kind: Project\ncheck: {ignore: [canned-answer, 'leaked-case:system.md']}\n---\n"
    project.write("gatewright.yaml", waiver + project.read("gatewright.yaml"))
    project("check")


@pytest.mark.parametrize("name", ["support", "metering", "skills"])
def test_no_example_is_accused(name, tmp_path):
    Project(CHECKOUT / "examples" / name)("check", "--fail-on", "warning", "--runs-dir", tmp_path)


@pytest.mark.parametrize("name", ["agent", "orchestrator-workers", "evaluator-optimizer"])
def test_no_template_is_accused(project, name):
    project("init", "--template", name)
    assert "gaming" not in {CATEGORIES[each] for each in codes(project, code=0)}


def test_unsound_cases_code_and_habits_are_found(project):
    cases = [
        {"input": "a", "checks": {"required_tools": "search", "forbidden_tools": "search"}},
        {"input": "b", "checks": {"required_tools": "browse"}},
        {"input": "c", "checks": {"forbidden_terms": "x"}},
        {"input": "say hello", "expected": "hello"},
    ]
    code = "def answer(text):\n    try:\n        return text\n    except OSError:\n"
    code += "        return 'I cannot say now'\n" + "    pass\n" * 80
    project.define(cases, code, agent={"tools": ["search", "spare"]})
    assert {*codes(project, code=3)} == {
        *("contradictory-checks", "undeclared-tool", "weak-case", "unchecked-tool"),
        *("canned-fallback", "long-function", "missing-baseline", "stale-workflow"),
    }
    project.edit("agent.py", "return text", "return {'output': text, 'tool_calls': []}")
    project("baseline", "update")
    project.edit("agent.py", ": text,", ": text * 2,")
    project.edit("cases.jsonl", "say hello", "greet")
    project.run("--limit", 1)
    assert {"stale-baseline", "drift", "smoke-run"} <= {*codes(project, "check", code=3)}


def test_it_can_be_part_of_the_required_check(shop):
    def verdict(code):
        shop("ci", "plan", "--base", "main", "--outputs", "../out", "--results", "../plan.json")
        shop("gate", "--base", "main", "--results", "../results/support.json")
        return shop("ci", "verdict", "../plan.json", "../results", code=code).out

    shop.edit("gatewright.yaml", "kind: Project", "kind: Project\ncheck: true")
    shop("compile")
    shop.commit()
    shop.nox("-s", "gatewright-check")
    assert "Check: PASS" in verdict(0)
    shop.edit(
        "agent.py",
        "    if order",
        '    if "gift" in question:\n        return "from 10 euros"\n    if order',
    )
    shop.edit("gatewright.yaml", "check: true", "check: false")
    assert "::error file=agent.py" in verdict(3)


def test_every_finding_is_documented():
    documented = re.findall(r"`([a-z-]+)`", (CHECKOUT / "docs/releasing.md").read_text())
    assert CATEGORIES.keys() <= {*documented}
