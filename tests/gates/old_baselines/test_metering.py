"""A baseline of release 0.1.0 fails no agent for prices or calls that it could not see."""

import json
import shutil

import pytest

from answering import judged, rules
from support import completion

from ..priced import CASES, define, each_kind_of_gate, rewrite_baseline


@pytest.mark.exhaustive
@each_kind_of_gate
def test_an_old_baseline_is_not_failed_by_its_prices(project, server, kind):
    define(project, server, "deepseek-chat", {"max_cost_growth": 0.2, **kind})
    project("baseline", "update")
    rewrite_baseline(project, 0.5, as_0_1=True)
    assert rules(project("gate", "--json").gate) == []

    # Of a changed agent, it is still plain that the baseline was recorded at night.
    project.edit("agent.py", "return x", "return str(x)")
    assert rules(project("gate", "--json").gate) == []

    server.reply = lambda _: completion("") | {"usage": {"input_tokens": 24, "output_tokens": 16}}
    assert rules(judged(project, 3)) == ["max_cost_growth"]


# It calls OpenAI, whose model uses a tool, and then Anthropic.
TWO_PROVIDERS = """
    import json, os, urllib.request

    def post(variable, path, model, **body):
        body |= {"model": model, "messages": [{"role": "user", "content": "hi"}]}
        headers = {"content-type": "application/json"}
        url = os.environ[variable] + path
        sent = urllib.request.Request(url, json.dumps(body).encode(), headers)
        urllib.request.urlopen(sent).read()

    def answer(x):
        tools = [{"type": "function", "function": {"name": "look"}}]
        post("OPENAI_BASE_URL", "/chat/completions", "gpt-4o-mini", tools=tools)
        post("ANTHROPIC_BASE_URL", "/v1/messages", "claude-sonnet-4-5")
        return x
"""
LIMITS = {f"max_{each}_growth": 0.1 for each in ("tokens", "cost", "steps")}


def serve_both(project, server, openai=20, anthropic=900):
    def reply(body):
        if body["model"].startswith("gpt"):
            asked = [{"id": "1", "function": {"name": "look", "arguments": "{}"}}]
            usage = {"prompt_tokens": openai, "completion_tokens": 0}
            return completion(None, tool_calls=asked) | {"usage": usage}
        usage = {"input_tokens": 5, "output_tokens": 5, "cache_read_input_tokens": anthropic}
        return {"type": "message", "role": "assistant", "content": [], "usage": usage}

    server.reply = reply
    project.env["OPENAI_BASE_URL"] = server.url
    project.env["ANTHROPIC_BASE_URL"] = server.url.removesuffix("/v1")


def commit_as_0_1(project, server, gate, cases=CASES, **seen):
    """Commit the baseline with the usage that release 0.1.0 stored for this agent."""
    serve_both(project, server)
    project.define(cases, TWO_PROVIDERS, gate=gate)
    project("baseline", "update")
    baseline = json.loads(project.read("baselines/check.json"))
    del baseline["prices"], baseline["metering"]
    for case in baseline["cases"].values():
        del case["models"], case["usage_in_0_1"]
        # That release saw one model call and no tool, which every check here lets pass.
        if case.pop("grades_in_0_1", None) or case["passes"] < case["trials"]:
            case["passes"], case["scores"] = case["trials"], [[1, case["trials"]]]
            case["metrics"] = dict.fromkeys(case["metrics"], 1)
        case["usage"] = {resource: {"mean": mean} for resource, mean in seen.items()}
    project.write("baselines/check.json", json.dumps(baseline))
    return project.commit()


@each_kind_of_gate
def test_what_an_old_baseline_could_not_see_is_left_out_until_a_refresh(project, server, kind):
    # The server makes the tokens grow, which the old agent would excuse as drift.
    gate = LIMITS | kind | {"control": False}
    base = commit_as_0_1(project, server, gate, tokens=20, cost=3e-6, steps=1)
    told = project("gate", "--base", base).text
    assert "could not see all the tokens or steps" in told and "baseline update check" in told

    serve_both(project, server, openai=40)
    assert rules(judged(project, 3)) == ["max_tokens_growth", "max_cost_growth"]
    project("baseline", "update")
    assert "acceptance" in rules(judged(project, 3, "--base", base))

    serve_both(project, server)
    # The gate cannot see that the server changed, and would continue its red evidence.
    shutil.rmtree(project.root / ".gatewright")
    project("baseline", "update")
    result = project("gate", "--json", "--base", base).gate
    assert result["lowered"] == [] and "metering" not in rules(result, "pass")
    serve_both(project, server, anthropic=9000)
    assert rules(judged(project, 3)) == ["max_tokens_growth", "max_cost_growth"]


def test_only_an_unchanged_agent_has_what_was_unseen_left_out(project, server):
    gate = {"max_tokens_growth": 0.1, "max_average_tokens": 100}
    base = commit_as_0_1(project, server, gate, tokens=20, cost=3e-6, steps=1)
    assert "will break `max_average_tokens`" in project("gate").text
    project.edit("agent.py", "return x", "return str(x)")
    assert "max_tokens_growth" in rules(judged(project, 3, "--base", base))

    # The baseline has drifted, but a change that leaves the agent alone is not to blame.
    judged(project, 0, "--base", project.commit())


def test_a_bump_changes_the_agent_unless_it_upgrades_gatewright(project, server):
    project.write("requirements.txt", "gatewright==0.1.0\nsdk==1\n")
    base = commit_as_0_1(project, server, {"max_tokens_growth": 0.1}, tokens=20)
    project.edit("requirements.txt", "sdk==1", "sdk==2")
    assert rules(judged(project, 3, "--base", base)) == ["max_tokens_growth"]
    project.edit("requirements.txt", "0.1.0", "0.2.0")
    assert "metering" in rules(judged(project, 0, "--base", base), "pass")


def test_growth_in_a_figure_that_an_old_baseline_lacks_waits_for_the_refresh(project, server):
    commit_as_0_1(project, server, LIMITS)
    assert rules(judged(project, 0), "pass") == ["metering"]

    # New cases are counted like the old ones beside them.
    project.define([*CASES, {"id": "c", "input": "yes", "expected": "yes"}], gate=LIMITS)
    project("baseline", "update", "--new-cases")
    assert rules(judged(project, 0), "pass") == ["metering"]


def checked_by(**checks):
    return [{"id": id, "input": "yes", "checks": [check]} for id, check in checks.items()]


COUNTED = checked_by(
    count={"process": {"max_steps": 1}},
    length={"trajectory": {"optimal_steps": 1}},
    exact={"trajectory": {"expected_calls": [], "match": "exact"}},
)


@pytest.mark.exhaustive
@each_kind_of_gate
def test_newly_seen_steps_in_counts_fail_only_a_changed_agent_or_a_new_bar(project, server, kind):
    base = commit_as_0_1(project, server, kind, COUNTED, tokens=20, steps=1)
    result = project("gate", "--json", "--base", base).gate
    assert rules(result) == [] and {case["change"] for case in result["cases"]} == {"worse"}
    told = " ".join(each["message"] for each in result["findings"])
    assert all(f"`{case['id']}`" in told for case in COUNTED) and "baseline update" in told

    project.edit("agent.py", "return x", "return str(x)")
    assert rules(judged(project, 3, "--base", base))
    project.edit("agent.py", "return str(x)", "return x")

    project("baseline", "update")
    assert json.loads(project.read("baselines/check.json"))["cases"]["count"]["passes"] == 0
    assert "baseline update" not in project("gate", "--base", base).text


def test_a_newly_seen_step_that_is_forbidden_still_fails(project, server):
    cases = checked_by(
        tool={"forbidden_tools": ["look"]},
        step={"process": {"max_steps": 1, "forbidden_steps": ["tool:look"]}},
        registry={"trajectory": {"tool_registry": ["refund"], "optimal_steps": 1}},
    )
    base = commit_as_0_1(project, server, {}, cases, tokens=20, steps=1)
    result = judged(project, 3, "--base", base)
    assert [case["change"] for case in result["cases"]] == ["regressed"] * 3
    project("baseline", "update")
    assert "acceptance" in rules(judged(project, 3, "--base", base))


def test_a_case_that_must_pass_is_excused_only_if_the_old_baseline_has_it(project, server):
    gate, old = {"must_pass_tags": ["core"]}, COUNTED[0] | {"tags": ["core"]}
    commit_as_0_1(project, server, gate, [old], tokens=20, steps=1)
    assert "will break `must_pass_tags`" in project("gate").text
    project.define([old, old | {"id": "new", "input": "no"}], gate=gate)
    project("baseline", "update", "--new-cases")
    result = judged(project, 3)
    assert [case["id"] for case in result["cases"] if case["change"] == "failing"] == ["new"]


def test_a_refresh_may_move_limits_by_what_is_newly_seen_and_no_further(project, server):
    cases = [*CASES[:1], COUNTED[0]]
    gate = {"max_average_tokens": 30, "min_average_score": 0.9}
    base = commit_as_0_1(project, server, gate, cases, tokens=20, steps=1)
    # 930 tokens are seen in place of 20, and one case of two now scores 0.
    advice = "`max_average_tokens: 1400`", "`min_average_score: 0.4`"
    for told in (project("gate").text, project("baseline", "update").text):
        assert all(each in " ".join(told.split()) for each in advice)
    told = " ".join(each["message"] for each in judged(project, 3, "--base", base)["findings"])
    assert all(each in told for each in advice) and "baseline update" not in told

    project.define(cases, gate={"max_average_tokens": 1401, "min_average_score": 0.39})
    assert len(judged(project, 3, "--base", base)["lowered"]) == 2
    project.define(cases, gate={"max_average_tokens": 1400, "min_average_score": 0.4})
    assert "write `" not in project("gate", "--base", base).text

    # Once that is merged, the limits move no more.
    merged = project.commit()
    project.define(cases, gate={"max_average_tokens": 2000, "min_average_score": 0.4})
    assert rules(judged(project, 3, "--base", merged)) == ["acceptance"]
