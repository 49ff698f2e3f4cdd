"""`gatewright import` of promptfoo's configurations and tables."""

import json

import pytest

from support import completion


def cases_in(project, eval_id):
    """Return the cases that the import wrote for an Eval."""
    return [json.loads(line) for line in project.lines(f"evals/{eval_id}.jsonl")]


def import_config(project, **config):
    """Import a configuration, and return its warnings as one text, and its cases."""
    project.write("promptfooconfig.json", json.dumps(config))
    warnings = project("import", ".", "--json").json["diagnostics"]
    return " | ".join(warning["message"] for warning in warnings), cases_in(project, "repo")


def promptfoo_test(*assertions, **variables):
    """Return a test that has these assertions after one which is always imported."""
    return {"vars": variables, "assert": [{"type": "contains", "value": "ok"}, *assertions]}


def test_a_promptfoo_config_runs_with_its_own_meaning(project, server):
    server.reply = lambda body: completion("The answer is 42.")
    project.write(
        "promptfooconfig.yaml",
        f"""
        prompts: ["Answer {{briefly}}: {{{{ question }}}}"]
        providers:
          - id: openai:chat:m
            config: {{apiBaseUrl: "{server.url}", apiKeyEnvar: THE_KEY}}
        tests:
          - {{description: part, vars: {{question: a}}, assert: [{{type: contains, value: 4}}]}}
          - {{description: case, vars: {{question: b}}, assert: [{{type: contains, value: THE}}]}}
          - {{description: no, vars: {{question: c}}, assert: [{{type: not-icontains, value: T}}]}}
          - {{description: code, vars: {{question: d}}, assert: [{{type: python, value: x}}]}}
        """,
    )
    assert project("import", ".", "--dry-run").out.startswith("would write")
    warnings = project("import", ".", "--json").json["diagnostics"]
    assert [warning["line"] for warning in warnings] == [9, 9]
    cases = project("run", "m", "repo", "--json", env={"THE_KEY": "k"}).cases
    passes = {case_id: case["passes"] for case_id, case in cases.items()}
    assert passes == {"part": 1, "case": 0, "no": 0}
    asked = {request["messages"][-1]["content"] for request in server.requests}
    assert asked == {f"Answer {{briefly}}: {question}" for question in "abc"}


def test_a_table_of_tests_imports_as_people_save_it(project):
    project.write("plain.csv", "question,__expected\nhé,icontains:yes\n")
    saved = "My tests\r\n\r\nquestion;__Expected\r\nhé;icontains:yes\r\n;\r\n"
    project.write("saved.csv", saved.encode("utf-8-sig"))
    for name in ("plain", "saved"):
        project("import", f"{name}.csv")
    assert cases_in(project, "saved") == cases_in(project, "plain")


def test_promptfoo_answers_are_withheld_and_files_of_settings_are_followed(project):
    project.write("default.yaml", "assert: [{type: not-contains, value: BAD}]")
    project.write("rows.csv", "q,answer,__expected,__expected2\nHi?,Yo,contains: {{answer}},is-sql")
    project.write(
        "promptfooconfig.yaml", "defaultTest: file://default.yaml\ntests: file://rows.csv"
    )
    warnings = project("import", ".").err
    assert "kept from the agent" in warnings
    assert "`is-sql` is not carried over" in warnings
    (case,) = cases_in(project, "repo")
    _default_check, own_check = case["checks"]
    assert case["input"] == "Hi?"
    assert own_check == {"regex": "Yo", "literal": True}


@pytest.mark.parametrize(
    "assertion",
    [
        {"type": "not-contains", "value": "{{misspelt}}"},
        {"type": "not-equals", "value": {"a": 1}},
        {"type": "not-equals", "value": [1, 2]},
        {"type": "equals", "value": {"a": "{{q}}"}},
        {"type": "regex", "value": "(unclosed"},
        {"type": "is-json", "value": {"type": "thing"}},
        {"type": "is-json", "value": "type: object"},
        {"type": "factuality"},
    ],
    ids=json.dumps,
)
def test_an_assertion_that_would_lose_its_meaning_is_listed(project, assertion):
    warnings, (case,) = import_config(project, tests=[promptfoo_test(assertion, q="hi")])
    assert f"`{assertion['type']}` is not carried over" in warnings
    assert case["checks"] == [{"regex": "ok", "literal": True}]


def test_variables_are_filled_in_or_listed(project):
    tests = [
        promptfoo_test(q="About {{topic}}", topic="cats", unused="x"),
        promptfoo_test(q="{{env.HOME}}"),
        promptfoo_test(topic="dogs"),
        promptfoo_test(q="file://absent.txt"),
    ]
    project.write("prompt.txt", "Say: {{q}}")
    warnings, cases = import_config(project, prompts=["file://prompt.txt"], tests=tests)
    assert [case["input"] for case in cases] == ["About cats", "{{env.HOME}}", ""]
    for words in ("template in `q`", "no value for `q`", "has no file", "change to `prompt.txt`"):
        assert words in warnings


def test_a_reference_in_a_rubric_is_kept_from_the_agent(project):
    rubric = {"type": "llm-rubric", "value": "It says {{reference}}, as {{page}} does"}
    warnings, (case,) = import_config(
        project, tests=[promptfoo_test(rubric, q="Where?", reference="Rome", page="p")]
    )
    assert case["input"] == {"q": "Where?", "page": "p"}
    assert "`reference` is an answer" in warnings
    assert "`page` is in an assertion" in warnings


def test_a_providers_secrets_and_unusable_settings_are_left_behind(project):
    token = "sk-proj-" + "A1" * 12
    url = "http://me:canary-one@127.0.0.1:9/v1?api-version=2&api-key=canary-two"
    provider = {"id": "openai:m", "config": {"apiBaseUrl": url, "temperature": "{{env.T}}"}}
    prompts = [f"With {token}: {{{{q}}}}"]
    warnings, _ = import_config(
        project, providers=[provider], prompts=prompts, tests=[promptfoo_test(q="hi")]
    )
    written = project.read("agents/m.yaml")
    assert "http://127.0.0.1:9/v1?api-version=2" in written
    for left_out in ("canary", token, "temperature"):
        assert left_out not in written
    assert "credentials" in warnings
    assert "`temperature`" in warnings
    assert "a secret in `prompts`" in warnings


def test_a_tables_columns_and_quoted_lists_lose_nothing(project):
    project.write("twice.csv", "q,__expected,__Expected\nhi,contains: a,contains: b\n")
    assert "two columns are `__expected`" in project("import", "twice.csv", code=1).text
    project.write("lists.csv", 'q,__expected\nhi,"contains-all: ""a, b"", c"\n')
    project("import", "lists.csv")
    assert cases_in(project, "lists")[0]["checks"] == [
        {"regex": "a, b", "literal": True},
        {"regex": "c", "literal": True},
    ]
