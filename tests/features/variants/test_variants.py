"""Markdown agents as targets, their variants, and the cap on their prefix."""

import json
import shutil

import pytest

from support import completion, public_data

YES = json.dumps({"reason": "It does.", "pass": True})


def rows(result, tier="tier1"):
    """Return the rows of a tier, by variant."""
    return {row["variant"]: row for row in result.json[tier]["rows"]}


def skill_call(name, args="the task"):
    """Return a model's reply that calls the Skill tool."""
    function = {"name": "Skill", "arguments": json.dumps({"skill": name, "args": args})}
    return completion(None, tool_calls=[{"id": "c", "type": "function", "function": function}])


@pytest.fixture
def served(skill_repo, server):
    """Return the example, whose model calls a forked skill if it can, or repeats its prompt."""

    def reply(body):
        first, last = body["messages"][0]["content"], body["messages"][-1]
        if "response_format" in body:
            return completion(YES)
        if last["role"] != "tool" and "order-status-forked" in first:
            return skill_call("order-status-forked")
        if last["role"] != "tool" and first.startswith("Load skill"):
            return skill_call("order-status")
        return completion(last["content"] if last["role"] == "tool" else first)

    server.reply = reply
    skill_repo.edit("gatewright.yaml", "http://127.0.0.1:8080/v1", server.url)
    return skill_repo


def test_a_definition_gives_the_prompt_the_preloads_and_the_skills_to_call(served, server):
    server.reply = lambda body: (
        completion(YES if "response_format" in body else body["messages"][-1]["content"])
        if len(body["messages"]) > 2 or "response_format" in body
        else skill_call("order-status")
    )
    assert "arrive 3 days" in served("run", "clerk", "tasks", "--json").cases["2"]["output"]
    system = server.requests[0]["messages"][0]["content"]
    assert system.startswith("You answer") and "for 30 days" in system and "3 days" not in system

    served.edit("agents/clerk.md", "- refund-policy", "- refund-polcy")
    assert "agents/clerk.md:6:5: error[unresolved-preload]" in served("validate", code=1).text


def test_variants_are_new_files_that_keep_the_instructions(skill_repo):
    skill_repo.edit("agents/clerk.md", "skills:", "model: sonnet # kept\ntools: Read\nskills:")
    skill_repo.edit("agents/clerk.md", "- refund-policy", "- refund-policy\n  - order-status")
    skill_repo.commit()
    assert (
        rows(skill_repo("variants", "clerk", "--json"))["all-in-one"]["status"] == "NOT-EVALUATED"
    )
    result = skill_repo("variants", "agents/clerk.md", "--write", "--turns", 11, "--json")
    assert skill_repo.git("diff") == ""
    skill_repo("lint", "--strict")
    body = skill_repo.read("agents/clerk.md").split("---\n")[2].strip()
    for variant, row in rows(result).items():
        text = skill_repo.read(row["agent_path"])
        assert body in text and "model: sonnet # kept" in text and row["tier"] == "tier1-static"
        assert row["turn1_ready"] == (variant in ("original", "all-in-one"))
        assert row["tool_schema_surface"] == (1 if row["turn1_ready"] else 2)
        assert row["projected_turn_cost"] == {"11": row["cached_prefix_tokens"] * 2.25}
    assert rows(result)["one-for-all"]["per_invocation_injected_tokens"] == 0
    assert rows(result)["plugin-omni"]["runtime_skills"] == ["order-status", "refund-policy"]

    skill_repo.write("agents/clerk-all-in-one.md", "---\ndescription: Mine.\n---\nEdited.")
    again = skill_repo("variants", "clerk", "--write", "--json")
    assert again.json["written"] == [] and "differ" in rows(again)["all-in-one"]["notes"][0]
    assert rows(again)["all-in-one"]["tool_schema_surface"] == "inherited"


def test_calls_are_followed_to_a_depth_and_cycles_are_safe(skill_repo):
    for n in range(1, 5):
        text = f'---\ndescription: Link.\n---\nskill: "s{n % 4 + 1}"\n\n```\nskill: "none"\n```'
        skill_repo.write(f"skills/s{n}/SKILL.md", text)
    skill_repo.write("skills/s1/references/a.md", "12345")
    skill_repo.write("agents/a.md", '---\ndescription: A.\nskills: [gone]\n---\nUse skill: "s1".')
    for depth, reached in ((1, 1), (3, 3), (9, 4)):
        row = rows(skill_repo("variants", "agents/a.md", "--max-depth", depth, "--json"))[
            "original"
        ]
        assert (len(row["runtime_skills"]), row["closure_file_count"]) == (reached, reached + 1)
    assert row["unpriced_preloads"] == ["gone"] and len(row["notes"]) == 1
    for bad in (["--skills-root", "gone"], ["--skills-root", "evals"], ["--variants", "all"]):
        skill_repo("variants", "clerk", *bad, code=1)


def test_a_real_tokenizer_is_named_as_the_method(skill_repo):
    vocabulary = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    words = {"version": "1.0", "model": vocabulary, "pre_tokenizer": {"type": "WhitespaceSplit"}}
    skill_repo.write("words.json", json.dumps({"added_tokens": [], **words}))
    row = rows(skill_repo("variants", "clerk", "--tokenizer", "words.json", "--json"))["original"]
    assert row["token_method"].startswith("tokenizer:")
    assert row["per_invocation_injected_tokens"] == len(
        skill_repo.read("skills/refund-policy/SKILL.md").split()
    )
    skill_repo("variants", "clerk", "--tokenizer", "evals/evals.json", code=1)
    skill_repo.edit("gatewright.yaml", "kind: Project", "kind: Project\ntokenizer: words.json")
    assert "no prefix counted by" in skill_repo("gate", code=2).text


def test_a_gate_caps_the_prefix_and_its_growth(skill_repo):
    static = rows(skill_repo("variants", "clerk", "--json"))["original"]
    assert skill_repo("gate", "--json").gate["prefix"]["tokens"] == static["cached_prefix_tokens"]
    skill_repo.edit("skills/order-status/SKILL.md", "Orders", "word " * 500)
    skill_repo("gate")
    skill_repo.edit("skills/refund-policy/SKILL.md", "A customer", "word " * 60)
    assert "may grow by at most 20.0%" in skill_repo("gate", code=3).text
    skill_repo("baseline", "update")
    assert "lowers the base commit's bar" in skill_repo("gate", "--base", "main", code=3).text
    skill_repo("baseline", "update", "--accept", "It needs the words.")
    skill_repo("gate", "--base", "main")
    skill_repo.edit("agents/clerk.md", "- refund-policy", "- order-status")
    assert "over 400" in skill_repo("gate", code=3).text


def test_the_live_tier_runs_each_variant_from_a_clean_context(served, server):
    result = served("variants", "clerk", "--write", "--live", "--report", "out/r.md", "--json")
    benchmark = json.loads(served.read("out/benchmark.json"))
    assert list(benchmark) == ["run_summary", "delta", "status", "unknown", "tier", "program"]
    assert benchmark["program"] == "provider"
    assert benchmark["run_summary"]["original"]["tokens"] == {"mean": 20}
    # The caller twice, and the forked skill twice.
    assert benchmark["delta"]["one-for-all"]["tokens"] == 60
    assert {row["tier"] for row in rows(result, "tier2").values()} == {"tier2-live"}
    forked = [r["messages"] for r in server.requests if "Load skill" in r["messages"][0]["content"]]
    assert forked and not any("kettle" in json.dumps(each) for each in forked)
    assert not any({"kettle?", "yesterday."} <= {*json.dumps(r).split()} for r in server.requests)
    assert "| one-for-all | tier2-live |" in served.read("out/r.md")

    twice = served("variants", "clerk", "--live", "--trials", 2, "--json").json["tier2"]
    assert twice["run_summary"]["original"]["tokens"] == {"mean": 20, "stddev": 0}
    server.reply = lambda body: completion(YES, usage=False)
    assert "no usage" in served("variants", "clerk", "--live", code=2).text


def test_a_stale_variant_is_not_like_for_like(skill_repo):
    skill_repo("variants", "clerk", "--write")
    skill_repo.write("skills/pdf/SKILL.md", "---\ndescription: Reads PDFs.\n---\nRead it.")
    skill_repo.edit("skills/refund-policy/SKILL.md", "A customer", "Call Skill(pdf). A customer")
    skill_repo.edit("agents/clerk-all-in-one.md", "  - refund-policy\n", "")
    result = skill_repo("variants", "clerk", "--variants", "all-in-one", "--json")
    assert "does not reach `refund-policy`, `pdf`" in rows(result)["all-in-one"]["notes"][0]
    assert not result.json["tier1"]["delta"][0]["like_for_like"]
    skill_repo("variants", "clerk", "--report", "agents/clerk.md", code=1)


def test_the_agent_can_read_a_skills_own_files_and_no_other(served, server):
    served.write("skills/refund-policy/references/table.md", "Kettles: 45 days")
    for name, told in (("references/table.md", "45 days"), ("../../gatewright.yaml", "its files")):
        arguments = json.dumps({"skill": "refund-policy", "file": name})
        call = {"id": "c", "function": {"name": "Skill", "arguments": arguments}}
        server.reply = lambda body, call=call: completion(
            YES if "response_format" in body else body["messages"][-1]["content"],
            tool_calls=[call] if "tools" in body and len(body["messages"]) == 2 else None,
        )
        assert told in served("run", "clerk", "tasks", "--json").cases["1"]["output"]


def capture(skill_repo, folder, tokens=900, **more):
    """Write a run as another harness would have captured it."""
    timing = {"total_tokens": tokens, "duration_ms": 2000, "passed": True, **more}
    skill_repo.write(f"runs/{folder}/timing.json", json.dumps(timing))


def test_captured_runs_are_counted_and_a_lost_value_is_unknown(skill_repo):
    command = "variants", "clerk", "--live", "--runs-dir", "runs", "--json"
    capture(skill_repo, "original/1")
    (skill_repo.root / "runs/original/2").mkdir()
    lost = skill_repo(*command, code=2)
    assert [each["tokens"] for each in rows(lost, "tier2")["original"]["trials"]] == [900, None]
    assert lost.json["tier2"]["run_summary"] == {}
    assert json.loads(skill_repo.read(".gatewright/benchmark.json"))["unknown"] == ["original"]

    capture(skill_repo, "original/2", 1100, passed=None)
    skill_repo.write("runs/original/2/grading.json", '{"expectations": [{"passed": false}]}')
    for folder, tokens in (("1/run-1", 100), ("1/run-2", 200), ("eval-2", 300)):
        capture(skill_repo, f"all-in-one/{folder}", tokens)
    whole = skill_repo(*command)
    assert [row["trial_count"] for row in rows(whole, "tier2").values()] == [2, 3]
    tier = whole.json["tier2"]
    assert tier["run_summary"]["original"]["tokens"] == {"mean": 1000}
    assert tier["run_summary"]["all-in-one"]["tokens"] == {"mean": 200, "stddev": 100}
    assert tier["delta"] == {"all-in-one": {"pass_rate": 0.5, "time_seconds": 0, "tokens": -775}}

    skill_repo(*command, "--variants", "original,plugin-omni", code=2)
    for folder, change in (("1", {"tokens": 0}), ("1", {"duration_ms": "2"}), ("3", {})):
        capture(skill_repo, "original/1")
        capture(skill_repo, f"original/{folder}", **change)
        assert skill_repo(*command, code=2).json["tier2"]["delta"] == {}


def test_the_terminal_and_the_markdown_file_give_the_same_figures_and_notes(skill_repo):
    for task in ("1", "2"):
        capture(skill_repo, f"original/{task}", 1000)
        capture(skill_repo, f"all-in-one/{task}", 2500)
    capture(skill_repo, "plugin-omni/1")
    result = skill_repo("variants", "clerk", "--live", "--runs-dir", "runs", "-o", "r.md", code=2)

    printed = " ".join(result.out.split())
    assert "all-in-one tier2-live 2 1.000 2.00 2,500" in printed
    assert "plugin-omni: there is no run of the task `2`" in printed
    assert printed.endswith("wrote benchmark.json wrote r.md")
    written = skill_repo.read("r.md")
    assert written.startswith("# Variants of `clerk`\n\n## 1. Size, in tokens")
    assert "| all-in-one | tier2-live | 2 | 1.000 | 2.00 | 2,500 |" in written
    assert "- plugin-omni: there is no run of the task `2`" in written


@pytest.mark.parametrize(
    "content",
    [None, "", "{", '{"evals": []}', '[{"id": 1}]', '{"evals": [{"prompt": "x"}]}', "[1]"],
)
def test_a_bad_task_file_is_an_error(skill_repo, content):
    capture(skill_repo, "original/1")
    if content is not None:
        skill_repo.write("tasks.json", content)
    skill_repo("variants", "clerk", "--live", "--runs-dir", "runs", "--tasks", "tasks.json", code=1)


def test_the_public_task_decomposer_is_priced_with_its_six_skills(project):
    source = public_data("skills-agents/shinpr__claude-code-workflows")
    shutil.copytree(source, project.root, dirs_exist_ok=True, copy_function=shutil.copyfile)
    found = rows(project("variants", "agents/task-decomposer.md", "--write", "--json"))
    original = found["original"]
    skills = [project.root / f"skills/{name}/SKILL.md" for name in original["preloaded_skills"]]
    assert len(skills) == 6 and original["closure_bytes"] == sum(f.stat().st_size for f in skills)
    assert 4 < original["closure_bytes"] / original["per_invocation_injected_tokens"] < 6
    assert found["one-for-all"]["cached_prefix_tokens"] < original["cached_prefix_tokens"] / 5
