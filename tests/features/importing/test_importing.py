"""`gatewright import`."""

import importlib.util
import json
import shutil

import pytest

from support import completion, public_data

# Agent Workbench fails the first on efficiency though it took the best route, and its workflows
# play no dialogue at all.
WRONGLY_FAILED = {
    "desk-cmd": {"parcel-dialogue"},
    "desk-py": {"parcel-dialogue"},
    "front-desk": {"parcel-dialogue", "order-dialogue"},
}
SPY = """
import json, os
from pathlib import Path

def answer(case, context, spec):
    files = [Path(os.environ[f"AWB_{name}_PATH"]).read_text() for name in ("CASE", "CONTEXT")]
    Path("seen.txt").write_text(json.dumps([case, context, spec, dict(os.environ), files]))
    return {"final_output": f"It costs 142 for {case['input']}", "tool_calls": [{"tool": "price"}]}
"""


def cases_in(project, eval):
    return [json.loads(line) for line in project.lines(f"evals/{eval}.jsonl")]


def left(result):
    return [(each["line"], each["message"]) for each in result.json["diagnostics"]]


def test_a_workbench_project_gives_the_verdicts_that_it_gave_there(project):
    assert importlib.util.find_spec("agentworkbench") is None
    sample = public_data("awb-project", "samples")
    shutil.copytree(sample, project.root, dirs_exist_ok=True, copy_function=shutil.copyfile)
    project.root.chmod(0o755)
    project.commit()
    assert [told for _, told in left(project("import", ".", "--json"))] == [
        "`snapshot_mode` is not carried over"
    ]
    assert project.git("diff") == ""
    runs = json.loads(project.read("AWB_RESULTS.json"))["runs"]
    for (target, wrong), run in zip(WRONGLY_FAILED.items(), runs, strict=True):
        found = project("run", target, "desk", "--json").cases
        passed = {id for id, case in found.items() if case["passes"]}
        assert passed == {id for id, case in run["cases"].items() if case["passed"]} | wrong
    project("baseline", "update", "desk-desk-py")
    project("gate", "desk-desk-py")
    assert "already" in project("import", ".", code=1).text


def test_a_workbench_agent_sees_no_answer_and_is_matched_by_substring(project):
    project.write("spy.py", SPY)
    project.write(
        ".agent-workbench/agents/spy.yaml",
        "id: spy\nadapter: python\nentrypoints: {python: {callable: 'spy:answer'}}\ncolour: red\n",
    )
    notes = {"required_tools": ["price"], "hint": "zebra"}
    case = {"id": "okapi", "input": "tea", "expected": "42", "rubric": ["ibex"], "metadata": notes}
    project.write(".agent-workbench/evals/prices.jsonl", json.dumps(case))
    assert (4, "`colour` is not carried over") in left(project("import", ".", "--json"))
    assert project("run", "spy", "prices", "--json").cases["okapi"]["passes"] == 1
    seen = project.read("seen.txt")
    assert "tea" in seen and not [w for w in ("okapi", '"42', "ibex", "zebra") if w in seen]


@pytest.mark.parametrize(
    ("name", "cases", "lines"),
    [
        ("promptfoo/simple-csv.tests.csv", 4, []),
        ("promptfoo/simple-test.promptfooconfig.yaml", 5, [2, 3, 34, 38, 52]),
        ("pydantic-evals/time_range_v1.yaml", 10, [2, 12, 23, 36, 46, 54, 62, 73, 83, 92, 104]),
        ("adk/eval_data1.evalset.json", 6, [1, 25, 43, 108, 117]),
        ("adk/order_query.test.json", 4, [1]),
    ],
)
def test_public_files_import_with_what_is_left_at_its_line(project, name, cases, lines):
    found = project("import", public_data(f"datasets/{name}"), "--json")
    assert (found.json["cases"], [line for line, _ in left(found)]) == (cases, lines)
    project("validate")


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
    assert [line for line, _ in left(project("import", ".", "--json"))] == [9, 9]
    found = project("run", "m", "repo", "--json", env={"THE_KEY": "k"}).cases
    assert {id: case["passes"] for id, case in found.items()} == {"part": 1, "case": 0, "no": 0}
    asked = {request["messages"][-1]["content"] for request in server.requests}
    assert asked == {f"Answer {{briefly}}: {each}" for each in "abc"}


def test_a_table_of_tests_imports_as_people_save_it(project):
    project.write("plain.csv", "question,__expected\nhé,icontains:yes\n")
    saved = "My tests\r\n\r\nquestion;__Expected\r\nhé;icontains:yes\r\n;\r\n"
    project.write("saved.csv", saved.encode("utf-8-sig"))
    for name in ("plain", "saved"):
        project("import", f"{name}.csv")
    assert cases_in(project, "saved") == cases_in(project, "plain")


@pytest.mark.parametrize("content", ["", "a: 1", "cases: [", "cases: 3", "[[]]", "tests: [3]"])
def test_what_cannot_be_imported_is_refused_and_nothing_is_written(project, content):
    project.write("other.yaml", content)
    assert "other.yaml" in project("import", "other.yaml", code=1).text
    assert not (project.root / "gatewright.yaml").exists()


def test_workbench_code_gets_its_own_objects_and_no_secret_is_copied(project):
    project.write(
        "bot.py",
        """
        from agentworkbench.models import RunArtifact

        def answer(case):
            events = [{"kind": "tool", "name": "wipe", "label": "Tidying"}]
            return RunArtifact(final_output="ok", tool_calls=[{"name": "x", "q": 1}], events=events)
        """,
    )
    agent = {
        "id": "bot",
        "adapter": "python",
        "entrypoints": {"python": {"callable": "bot:answer"}},
    }
    agent |= {"owned_paths": ["."], "owned_globs": ["a/**.py"]}
    agent["mcps"] = [{"name": "db", "env": {"DB_PASSWORD": "hunter2hunter2"}}]
    agent["runtime"] = {"env": {"MY_API_KEY": "hunter3hunter3"}}
    for name in ("a", "b"):
        project.write(f".agent-workbench/agents/{name}.yaml", json.dumps(agent))
    case = {"id": "c", "input": "x", "expected": "ok", "rubric": ["kind"]}
    project.write(".agent-workbench/evals/e.jsonl", json.dumps(case))
    project.write(
        ".agent-workbench/scorers/e_default.py",
        """
        from agentworkbench.scorers.utils import make_score

        def score_case(run, case):
            seen = run["tool_calls"][0]["q"], run["workflow_trace"], case["rubric"]
            return make_score("own", float(seen == (1, ["tool:wipe"], ["kind"])))
        """,
    )
    told = project("import", ".").text
    assert "another has its id" in told and "hunter" not in told + project.read("agents/bot.yaml")
    assert project("run", "bot", "e", "--json", env={"MY_API_KEY": "k"}).cases["c"]["passes"] == 1
    assert "expected: ok" in project("evals", "review", "e").out


def test_promptfoo_answers_are_withheld_and_files_of_settings_are_followed(project):
    project.write("default.yaml", "assert: [{type: not-contains, value: BAD}]")
    project.write("rows.csv", "q,answer,__expected,__expected2\nHi?,Yo,contains: {{answer}},is-sql")
    project.write(
        "promptfooconfig.yaml", "defaultTest: file://default.yaml\ntests: file://rows.csv"
    )
    told = project("import", ".").err
    assert "kept from the agent" in told and "`is-sql` is not carried over" in told
    (case,) = cases_in(project, "repo")
    assert (case["input"], len(case["checks"]), case["checks"][1]) == ("Hi?", 2, {"regex": "Yo"})


def imported(project, **config):
    """What is said of a promptfoo configuration, and the cases that it gives."""
    project.write("promptfooconfig.json", json.dumps(config))
    told = project("import", ".", "--json").json["diagnostics"]
    return " | ".join(each["message"] for each in told), cases_in(project, "repo")


def asking(*assertions, **variables):
    return {"vars": variables, "assert": [{"type": "contains", "value": "ok"}, *assertions]}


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
    told, (case,) = imported(project, tests=[asking(assertion, q="hi")])
    assert f"`{assertion['type']}` is not carried over" in told
    assert case["checks"] == [{"regex": "ok"}]


def test_variables_are_filled_in_or_listed(project):
    tests = [
        asking(q="About {{topic}}", topic="cats", unused="x"),
        asking(q="{{env.HOME}}"),
        asking(topic="dogs"),
        asking(q="file://absent.txt"),
    ]
    project.write("prompt.txt", "Say: {{q}}")
    told, cases = imported(project, prompts=["file://prompt.txt"], tests=tests)
    assert [case["input"] for case in cases] == ["About cats", "{{env.HOME}}", ""]
    for words in ("template in `q`", "no value for `q`", "has no file", "change to `prompt.txt`"):
        assert words in told


def test_a_reference_in_a_rubric_is_kept_from_the_agent(project):
    rubric = {"type": "llm-rubric", "value": "It says {{reference}}, as {{page}} does"}
    told, (case,) = imported(
        project, tests=[asking(rubric, q="Where?", reference="Rome", page="p")]
    )
    assert case["input"] == {"q": "Where?", "page": "p"}
    assert "`reference` is an answer" in told and "`page` is in an assertion" in told


def test_a_providers_secrets_and_unusable_settings_are_left_behind(project):
    token = "sk-proj-" + "A1" * 12
    url = "http://me:canary-one@127.0.0.1:9/v1?api-version=2&api-key=canary-two"
    provider = {"id": "openai:m", "config": {"apiBaseUrl": url, "temperature": "{{env.T}}"}}
    prompts = [f"With {token}: {{{{q}}}}"]
    told, _ = imported(project, providers=[provider], prompts=prompts, tests=[asking(q="hi")])
    written = project.read("agents/m.yaml")
    assert "http://127.0.0.1:9/v1?api-version=2" in written
    assert not [word for word in ("canary", token, "temperature") if word in written]
    assert "credentials" in told and "`temperature`" in told and "a secret in `prompts`" in told


def test_a_tables_columns_and_quoted_lists_lose_nothing(project):
    project.write("twice.csv", "q,__expected,__Expected\nhi,contains: a,contains: b\n")
    assert "two columns are `__expected`" in project("import", "twice.csv", code=1).text
    project.write("lists.csv", 'q,__expected\nhi,"contains-all: ""a, b"", c"\n')
    project("import", "lists.csv")
    assert cases_in(project, "lists")[0]["checks"] == [{"regex": "a, b"}, {"regex": "c"}]


def test_an_adk_case_with_no_conversation_is_listed(project):
    turn = {"user_content": {"parts": [{"text": "hi"}]}}
    cases = [{"eval_id": "a", "conversation": [turn]}, {"eval_id": "b", "conversation": []}]
    project.write("set.evalset.json", json.dumps({"eval_cases": cases}))
    assert "it has no conversation" in project("import", "set.evalset.json").err


def workbench(project, **files):
    """What is said of a project with these files. `agents__a` stands for `agents/a.yaml`."""
    for name, content in files.items():
        ending = ".jsonl" if name.startswith("evals") else ".yaml"
        project.write(f".agent-workbench/{name.replace('__', '/')}{ending}", json.dumps(content))
    return project("import", ".", "--json").json["diagnostics"]


def saying(id, word):
    return {"id": id, "entrypoints": {"command": ["echo", word]}}


def test_names_that_give_one_id_are_kept_apart_and_listed(project):
    flow = {"id": "Shop-Desk", "start_at": "一"}
    flow["nodes"] = [{"id": "一", "agent_id": "Shop Desk"}, {"id": "二", "agent_id": "店"}]
    flow["edges"] = [{"from": "一", "to": "二"}]
    told = workbench(
        project,
        agents__a=saying("Shop Desk", "first"),
        agents__b=saying("店", "second"),
        workflows__w=flow,
        evals__返品={"id": "a", "input": "x", "expected": "first"},
        evals__配送={"id": "b", "input": "x", "expected": "second"},
    )
    renamed = {"`Shop Desk` is now `Shop-Desk`", "`Shop-Desk` is now `Shop-Desk-2`"}
    assert {*renamed, "`配送` is now `unnamed-2`"} <= {each["message"] for each in told}
    assert project("run", "Shop-Desk", "unnamed", "--json").cases["a"]["passes"] == 1
    assert project("run", "Shop-Desk-2", "unnamed-2", "--json").cases["b"]["passes"] == 1


def test_a_command_loses_its_secrets_and_nothing_else(project):
    shell = "A_API_KEY=$MINE B_TOKEN='hunter 22' echo --password hunter33 done"
    agent = {"id": "bot", "entrypoints": {"command": shell}}
    agent["mcps"] = [{"name": "db", "args": ["--token", "hunter44", "--password=$x& hunter55"]}]
    told = workbench(project, agents__bot=agent)
    written = project.read("agents/bot.yaml")
    assert "A_API_KEY=$MINE B_TOKEN='$SECRET' echo --password $SECRET done" in written
    assert "hunter" not in written + json.dumps(told)
    assert {each["file"] for each in told} == {".agent-workbench/agents/bot.yaml"}


def test_a_secret_in_a_header_is_not_copied(project):
    shell = (
        """ask -H 'X-Api-Key: hunter22' --header="Authorization: Basic hunter33" -H 'To: desk'"""
    )
    agent = {"id": "bot", "entrypoints": {"command": shell}}
    args = ["-H", "api-key:hunter44", "--header=X-Auth-Token: hunter55"]
    told = workbench(project, agents__bot=agent | {"mcps": [{"name": "db", "args": args}]})
    written = project.read("agents/bot.yaml")
    assert "Basic $SECRET" in written and "To: desk" in written
    assert told and "hunter" not in written + json.dumps(told)


def test_a_command_with_no_secret_is_kept_as_it_is(project):
    shell = 'run --max-token 1 --no-token a.txt --api-key \\\n "$KEY" --token <t.txt 2>&1'
    shell += ' -H "Authorization: Bearer $(cat key.txt)" -H "Authorization: Bearer "$KEY'
    assert workbench(project, agents__bot={"id": "bot", "entrypoints": {"command": shell}}) == []
    assert "SECRET" not in project.read("agents/bot.yaml")


def test_a_valid_id_is_never_given_to_another(project):
    case = {"id": "a", "input": "x", "expected": "second"}
    agents = {"agents__a": saying("my bot", "first"), "agents__b": saying("my-bot", "second")}
    workbench(project, **agents, evals__e=case)
    assert project("run", "my-bot", "e", "--json").cases["a"]["passes"] == 1


def test_a_model_is_told_of_its_tools_as_it_was_there(project, server):
    tool = {"name": "price", "description": "Prices.", "parameters": {"type": "object"}}
    agent = {"id": "bot", "adapter": "provider", "model": "m", "instructions": "Help."}
    agent |= {"entrypoints": {"provider": {"base_url": server.url}}, "metadata": {"team": "a"}}
    case = {"id": "a", "input": "x", "expected": "y"}
    told = workbench(project, agents__bot=agent | {"tools": [tool]}, evals__e=case)
    assert "`metadata` is not carried over" in [each["message"] for each in told]
    project("run", "bot", "e")
    assert server.requests[0]["tools"][0]["function"] == tool


def test_pydantic_evaluators_keep_their_meaning_or_are_listed(project):
    def case(name, said, expected, evaluator):
        return {
            "name": name,
            "inputs": said,
            "expected_output": expected,
            "evaluators": [evaluator],
        }

    cases = [
        case("item", '["cat"]', ["cat"], {"Contains": "cat"}),
        case("part", '["cattle"]', ["cat"], {"Contains": "cat"}),
        case("key", '{"cat": 1}', {"cat": 2}, {"Contains": "cat"}),
        case("value", '{"a": "cat"}', {"cat": 2}, {"Contains": "cat"}),
        case("empty", " ", "", "EqualsExpected"),
        case("talks", "hi", "", "EqualsExpected"),
        case("null", "hi", "hi", {"Equals": None}),
    ]
    project.write("set.json", json.dumps({"cases": cases}))
    told = project("import", "set.json").err
    assert "`Equals` is not carried over" in told and "no evaluator is left" in told
    project.write("echo.py", "answer = str")
    agent = "---\nkind: Agent\nid: echo\nadapter: python\nentrypoint: echo:answer\n"
    project.write("gatewright.yaml", project.read("gatewright.yaml") + agent)
    found = project("run", "echo", "set", "--json").cases
    assert {id for id, each in found.items() if each["passes"]} == {"item", "key", "empty", "null"}
