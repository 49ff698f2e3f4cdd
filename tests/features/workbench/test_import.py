"""`gatewright import` of an Agent Workbench project."""

import importlib.util
import json
import shutil

from support import public_data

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


def messages_of(warnings):
    """Return the message of each warning."""
    return [warning["message"] for warning in warnings]


def import_files(project, **files):
    """Import a project of these files, and return the warnings. `agents__a` is `agents/a.yaml`."""
    for name, content in files.items():
        ending = ".jsonl" if name.startswith("evals") else ".yaml"
        project.write(f".agent-workbench/{name.replace('__', '/')}{ending}", json.dumps(content))
    return project("import", ".", "--json").json["diagnostics"]


def echo_agent(agent_id, word):
    """Return an agent that answers every case with the word."""
    return {"id": agent_id, "entrypoints": {"command": ["echo", word]}}


def test_a_workbench_project_gives_the_verdicts_that_it_gave_there(project):
    assert importlib.util.find_spec("agentworkbench") is None
    sample = public_data("awb-project", "samples")
    shutil.copytree(sample, project.root, dirs_exist_ok=True, copy_function=shutil.copyfile)
    project.root.chmod(0o755)
    project.commit()
    warnings = project("import", ".", "--json").json["diagnostics"]
    assert messages_of(warnings) == ["`snapshot_mode` is not carried over"]
    assert project.git("diff") == ""
    runs = json.loads(project.read("AWB_RESULTS.json"))["runs"]
    for (target, wrongly_failed), run in zip(WRONGLY_FAILED.items(), runs, strict=True):
        cases = project("run", target, "desk", "--json").cases
        passed_here = {case_id for case_id, case in cases.items() if case["passes"]}
        passed_there = {case_id for case_id, case in run["cases"].items() if case["passed"]}
        assert passed_here == passed_there | wrongly_failed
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
    warnings = project("import", ".", "--json").json["diagnostics"]
    lines = {warning["message"]: warning["line"] for warning in warnings}
    assert lines["`colour` is not carried over"] == 4
    assert project("run", "spy", "prices", "--json").cases["okapi"]["passes"] == 1
    seen = project.read("seen.txt")
    assert "tea" in seen
    for withheld in ("okapi", '"42"', r'"42\"', "ibex", "zebra"):
        assert withheld not in seen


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
    warnings = project("import", ".").text
    assert "another has its id" in warnings
    assert "hunter" not in warnings + project.read("agents/bot.yaml")
    assert project("run", "bot", "e", "--json", env={"MY_API_KEY": "k"}).cases["c"]["passes"] == 1
    assert "expected: ok" in project("evals", "review", "e").out


def test_names_that_give_one_id_are_kept_apart_and_listed(project):
    flow = {"id": "Shop-Desk", "start_at": "一"}
    flow["nodes"] = [{"id": "一", "agent_id": "Shop Desk"}, {"id": "二", "agent_id": "店"}]
    flow["edges"] = [{"from": "一", "to": "二"}]
    warnings = import_files(
        project,
        agents__a=echo_agent("Shop Desk", "first"),
        agents__b=echo_agent("店", "second"),
        workflows__w=flow,
        evals__返品={"id": "a", "input": "x", "expected": "first"},
        evals__配送={"id": "b", "input": "x", "expected": "second"},
    )
    renamed = {"`Shop Desk` is now `Shop-Desk`", "`Shop-Desk` is now `Shop-Desk-2`"}
    assert {*renamed, "`配送` is now `unnamed-2`"} <= set(messages_of(warnings))
    assert project("run", "Shop-Desk", "unnamed", "--json").cases["a"]["passes"] == 1
    assert project("run", "Shop-Desk-2", "unnamed-2", "--json").cases["b"]["passes"] == 1


def test_a_command_loses_its_secrets_and_nothing_else(project):
    shell = "A_API_KEY=$MINE B_TOKEN='hunter 22' echo --password hunter33 done"
    agent = {"id": "bot", "entrypoints": {"command": shell}}
    agent["mcps"] = [{"name": "db", "args": ["--token", "hunter44", "--password=$x& hunter55"]}]
    warnings = import_files(project, agents__bot=agent)
    written = project.read("agents/bot.yaml")
    assert "A_API_KEY=$MINE B_TOKEN='$SECRET' echo --password $SECRET done" in written
    assert "hunter" not in written + json.dumps(warnings)
    assert {warning["file"] for warning in warnings} == {".agent-workbench/agents/bot.yaml"}


def test_a_secret_in_a_header_is_not_copied(project):
    shell = (
        """ask -H 'X-Api-Key: hunter22' --header="Authorization: Basic hunter33" -H 'To: desk'"""
    )
    agent = {"id": "bot", "entrypoints": {"command": shell}}
    args = ["-H", "api-key:hunter44", "--header=X-Auth-Token: hunter55"]
    warnings = import_files(project, agents__bot=agent | {"mcps": [{"name": "db", "args": args}]})
    written = project.read("agents/bot.yaml")
    assert "Basic $SECRET" in written
    assert "To: desk" in written
    assert warnings
    assert "hunter" not in written + json.dumps(warnings)


def test_a_command_with_no_secret_is_kept_as_it_is(project):
    shell = 'run --max-token 1 --no-token a.txt --api-key \\\n "$KEY" --token <t.txt 2>&1'
    shell += ' -H "Authorization: Bearer $(cat key.txt)" -H "Authorization: Bearer "$KEY'
    assert import_files(project, agents__bot={"id": "bot", "entrypoints": {"command": shell}}) == []
    assert "SECRET" not in project.read("agents/bot.yaml")


def test_a_valid_id_is_never_given_to_another(project):
    case = {"id": "a", "input": "x", "expected": "second"}
    agents = {
        "agents__a": echo_agent("my bot", "first"),
        "agents__b": echo_agent("my-bot", "second"),
    }
    import_files(project, **agents, evals__e=case)
    assert project("run", "my-bot", "e", "--json").cases["a"]["passes"] == 1


def test_a_model_is_told_of_its_tools_as_it_was_there(project, server):
    tool = {"name": "price", "description": "Prices.", "parameters": {"type": "object"}}
    agent = {"id": "bot", "adapter": "provider", "model": "m", "instructions": "Help."}
    agent |= {"entrypoints": {"provider": {"base_url": server.url}}, "metadata": {"team": "a"}}
    case = {"id": "a", "input": "x", "expected": "y"}
    warnings = import_files(project, agents__bot=agent | {"tools": [tool]}, evals__e=case)
    assert "`metadata` is not carried over" in messages_of(warnings)
    project("run", "bot", "e")
    assert server.requests[0]["tools"][0]["function"] == tool


def test_an_edge_that_leads_nowhere_is_left_for_validation_to_point_at(project):
    workflow = {"id": "flow", "nodes": [{"id": "a", "agent_id": "bot"}], "edges": [{"from": "a"}]}
    project.write(".agent-workbench/agents/bot.yaml", json.dumps(echo_agent("bot", "hi")))
    project.write(".agent-workbench/workflows/flow.yaml", json.dumps(workflow))
    diagnostics = project("import", ".", "--json", code=1).json["diagnostics"]
    assert ("agents/flow.yaml", "missing-key") in {
        (diagnostic["file"], diagnostic["code"]) for diagnostic in diagnostics
    }
