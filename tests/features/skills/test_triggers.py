"""Trigger evals, on agents that are not coding agents."""

import json

import pytest

from support import completion

SKILL = "---\nname: {name}\ndescription: Use it for {name} files.\n---\nThe body of {name}.\n"
ROWS = [
    {"query": "join pdf files", "should_trigger": True},
    {"query": "split pdf files", "should_trigger": True},
    {"query": "merge these papers", "should_trigger": True, "note": "It does not say PDF."},
    {"query": "what does pdf stand for", "should_trigger": False},
    {"query": "write a poem", "should_trigger": False},
]
FIGURES = {
    "precision": 0.666667,
    "recall": 0.666667,
    "true_positives": 2,
    "false_positives": 1,
    "false_negatives": 1,
    "true_negatives": 1,
    "unmeasured": 0,
}
REPORTING = """
def answer(query):
    return {"output": "done", "used": {"skills": ["pdf"] if "pdf" in query else []}}
"""
FILE = "skills/pdf/evals/triggers.json"
TABLE = (
    "Query,Should Trigger\njoin pdf files,TRUE\nsplit pdf files,yes\nmerge these papers,1\n"
    "what does pdf stand for,no\nwrite a poem,False\n"
)


@pytest.fixture
def pdf(project):
    project.write("skills/pdf/SKILL.md", SKILL.format(name="pdf"))
    project.write(FILE, json.dumps(ROWS))
    project.define(FILE, REPORTING)
    return project


def skills_of(run):
    return run.json["behaviour"]["skills"]


@pytest.mark.parametrize(
    ("file", "text", "keys"),
    [
        ("skills/pdf/evals/evals.json", json.dumps(ROWS), {}),
        ("skills/pdf/evals/rows.csv", TABLE, {}),
        ("rows.jsonl", "\n".join(json.dumps(row | {"skill": "pdf"}) for row in ROWS), {}),
        ("rows.json", json.dumps({"skill_name": "pdf", "queries": ROWS}), {}),
        ("rows.yaml", json.dumps(ROWS), {"skill": "pdf", "fields": {"input": "query"}}),
    ],
)
def test_rows_of_any_format_give_precision_and_recall(pdf, file, text, keys):
    pdf.write(file, text)
    pdf.define(file, eval=keys)
    assert skills_of(pdf.run()) == {"pdf": FIGURES}


def test_a_gate_reports_the_figures_and_holds_the_recall_to_a_floor(pdf):
    pdf.define(FILE, gate={"min_metrics": {"should_trigger": 0.6}})
    pdf("baseline", "update")
    assert "pdf: precision 0.67 (2/3), recall 0.67 (2/3)" in pdf("gate").out

    pdf.edit("agent.py", '"pdf" in query', "False")
    gate = pdf("gate", "--json", code=3).gate
    assert "min_metrics" in [each["rule"] for each in gate["findings"] if each["verdict"] == "fail"]
    figures = gate["behaviour"]["skills"]["pdf"]
    assert (figures["precision"], figures["recall"]) == (None, 0)


def test_an_agent_whose_skills_cannot_be_seen_is_unknown_on_every_row(pdf):
    pdf.write("agent.py", "answer = lambda query: 'done'")
    figures = skills_of(pdf.run(code=2))["pdf"]
    assert (figures["precision"], figures["recall"], figures["unmeasured"]) == (None, None, 5)


def test_an_error_is_neither_a_miss_nor_a_false_alarm(pdf):
    pdf.edit(
        "agent.py",
        "    return",
        "    assert 'poem' not in query and 'merge' not in query\n    return",
    )
    figures = skills_of(pdf.run())["pdf"]
    assert (figures["precision"], figures["recall"], figures["unmeasured"]) == (0.666667, 1, 2)


def test_a_misspelt_skill_passes_no_row(pdf, server):
    pdf.define(FILE, eval={"skill": "pfd"})
    run = pdf.run(code=2)
    assert not any(case["passes"] for case in run.cases.values())
    assert "no trial used a skill `pfd`" in run.json["unknown"]

    agent = server.agent() | {"skills": [{"name": "pdf", "path": "skills/pdf"}]}
    pdf.define(FILE, agent=agent, eval={"skill": "pdff"})
    assert "did you mean `pdf`?" in pdf("validate", code=1).text


def test_rows_that_name_no_skill_are_about_the_targets_only_one(pdf):
    pdf.define(ROWS, agent={"skills": ["pdf"]}, eval={"cases": ROWS})
    assert skills_of(pdf.run()) == {"pdf": FIGURES}
    pdf.define(ROWS, agent={"skills": ["pdf", "word"]})
    assert "has several skills (pdf, word)" in pdf("validate", code=1).text.replace("`", "")


@pytest.mark.parametrize("file", ["evals/pdf_triggers.json", "evals/pdf/queries.json"])
def test_among_several_skills_the_files_path_names_one(pdf, file):
    pdf.write(file, json.dumps(ROWS))
    pdf.define(file, agent={"skills": ["word", "pdf", "pdf-forms"]})
    assert skills_of(pdf.run()) == {"pdf": FIGURES}


def test_a_row_without_a_truth_value_or_a_query_is_refused_where_it_stands(pdf):
    rows = [ROWS[0], {"query": "a", "should_trigger": "maybe"}, {"query": "b"}]
    pdf.define([*rows, {"should_trigger": True}], eval={"skill": "pdf"})
    problems = pdf("validate", "--json", code=1).json["diagnostics"]
    assert [(each["line"], each["code"]) for each in problems] == [
        (2, "bad-value"),
        (3, "bad-value"),
        (4, "missing-key"),
    ]


def test_a_provider_agent_chooses_by_the_description_and_is_stopped_there(pdf, server):
    def reply(body):
        call = {"id": "1", "function": {"name": "Skill", "arguments": '{"skill": "pdf"}'}}
        is_wanted = "pdf" in body["messages"][-1]["content"]
        return completion(None, tool_calls=[call]) if is_wanted else completion("No.")

    server.reply = reply
    pdf.define(FILE, agent=server.agent() | {"skills": [{"name": "pdf", "path": "skills/pdf"}]})
    assert skills_of(pdf.run()) == {"pdf": FIGURES}
    assert len(server.requests) == len(ROWS)
    prompt = server.requests[0]["messages"][0]["content"]
    assert "- pdf: Use it for pdf files." in prompt and "The body" not in prompt
