"""What each program is given, and what is recorded of its work."""

import base64
import json
import os
from pathlib import Path

import pytest

from .conftest import (
    COMMIT,
    INSTRUCTION_FILES,
    NODE_MODULES,
    SKILL_FOLDERS,
    tool_steps,
    write_skill,
)
from .scripted_model import KEY, Call, Load, Shell, Status, in_turn

SHELL_TOOLS = {"claude-code": "Bash", "codex": "exec_command"}
HELLO = [{"id": "a", "input": "Hello.", "expected": "Done"}]
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
exhaustive = pytest.mark.exhaustive


def cases_of(*inputs):
    return [{"id": f"c{n}", "input": text, "expected": "Done"} for n, text in enumerate(inputs)]


def test_a_trial_has_its_calls_skills_and_tokens(repo, model, adapter):
    read = write_skill(repo, adapter, "read", "Use to read.", "## Steps\nRead.")
    listed = write_skill(repo, adapter, "listed", "Use to list.", "## Steps\nList.")
    checks = [{"process": {"order": ["skill:read", SHELL_TOOLS[adapter]]}}]
    price = {"input": 1000, "cached_input": 100, "output": 2000}
    agent = {"adapter": adapter, "model": {"name": "own", "price": price}}
    repo.define([{"id": "a", "input": "Go.", "checks": checks}], agent=agent)
    model.script = in_turn(Load("read"), Load("absent"), Shell(f"ls {listed} {read}"), "Done.")

    (trial,) = repo.trials()

    assert (trial["status"], trial["answer"]["output"]) == ("passed", "Done.")
    assert trial["answer"]["used"]["skills"] == ["read"]
    loaded, failed, listing = tool_steps(trial)
    assert failed["error"] and not loaded.get("error")
    assert list(listing["arguments"].values()) == [f"ls {listed} {read}"]
    assert listing["result"].split() == [listed, read]
    usage = trial["usage"]
    assert (usage["input_tokens"], usage["cached_tokens"], usage["output_tokens"]) == (400, 240, 40)
    assert usage["cost"] == pytest.approx(0.16 + 0.024 + 0.08)
    entries = trial["conversation"]["entries"]
    assert len(trial["conversation"]["calls"]) == 4
    assert [entry["role"] for entry in entries].count("call") == 3
    assert entries[-1] == {"role": "assistant", "text": "Done."}


@pytest.mark.parametrize("sandbox", ["none", pytest.param("bubblewrap", marks=exhaustive)])
def test_nothing_of_the_users_leaks_in(repo, model, adapter, tmp_path, sandbox):
    home = tmp_path / "home"
    for name in ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", ".codex/AGENTS.md"):
        repo.write(home / name, "LEAK")
    for folder in SKILL_FOLDERS.values():
        repo.write(home / folder / "own/SKILL.md", "---\nname: own\ndescription: LEAK\n---\nOwn.")
    server = {"command": "python", "args": [str(Path(__file__).with_name("mcp_server.py"))]}
    repo.write(home / ".mcp.json", json.dumps({"mcpServers": {"LEAK": server}}))
    repo.git("init", "-q", home)
    (home / "tmp").mkdir()
    env = {"TMPDIR": str(home / "tmp"), "ANTHROPIC_MODEL": "LEAK", "CODEX_HOME": "/LEAK"}
    env |= {"CLAUDE_CODE_EXTRA_BODY": '{"a": "LEAK"}', "TOOL_TOKEN": "declared-5a7c9e1b3d"}
    agent = {"adapter": adapter, "sandbox": sandbox, "secrets": ["TOOL_TOKEN"], "env": {"A": "b"}}
    repo.define(HELLO, agent=agent)
    model.script = in_turn(Shell("env; touch made ~/made && echo written"), "Done.")

    repo.run(env=env)

    last = model.seen[-1]
    assert "LEAK" not in last.text and KEY not in last.text
    assert {"A=b", "TOOL_TOKEN=declared-5a7c9e1b3d", "written"} <= set(last.results[0].split())
    assert list((home / "tmp").iterdir()) == []


@exhaustive
def test_a_case_stays_data(repo, model, adapter):
    texts = ["/cost @a.txt", "--help", "!touch made"]
    repo.write("fixture/a.txt", "CONTENTS")
    repo.define(
        cases_of(*texts), agent={"adapter": adapter}, eval={"workspace": {"from": "fixture"}}
    )
    assert [trial["status"] for trial in repo.trials()] == ["passed"] * 3
    assert sorted(seen.prompt for seen in model.seen) == sorted(texts)
    assert not any("CONTENTS" in seen.text for seen in model.seen)


@exhaustive
def test_the_project_is_loaded_beside_the_fixtures_own_files(repo, model, adapter):
    name = INSTRUCTION_FILES[adapter]
    repo.write(name, "PROJECT RULES")
    repo.write(f"fixture/{name}", "FIXTURE RULES")
    skill = write_skill(repo, adapter, "tidy", "The new one.", "Tidy.")
    write_skill(repo, adapter, "other", "Another one.", "Do so.")
    repo.write(f"fixture/{skill}", "---\nname: tidy\ndescription: The old one.\n---\nTidy.")
    agent = {"adapter": adapter, "prompts": {"system": {"text": "SYSTEM\nRULES"}}}
    workspace = {"from": "fixture", "setup": [["sh", "-c", COMMIT]]}
    repo.define(HELLO, agent=agent, eval={"workspace": workspace})
    model.script = in_turn(Shell(f"git status --short; cat {name}"), "Done.")

    (trial,) = repo.trials()

    seen = model.seen[0]
    assert all(text in seen.text for text in ("PROJECT RULES", "FIXTURE RULES", "SYSTEM\nRULES"))
    assert (seen.skills["tidy"], seen.skills["other"]) == ("The new one.", "Another one.")
    assert model.seen[1].results == ["FIXTURE RULES"]
    assert not trial["end_state"].get("diff")


def test_a_dialogue_is_one_session_that_is_shown_its_files(repo, model, adapter):
    repo.write("shot.png", PIXEL)
    once = {"role": "assistant", "expected": "once"}
    path = [
        {"role": "user", "content": "First."},
        once,
        {"role": "user", "content": "Second."},
        once,
    ]
    turns = [{"role": "user", "content": "I am Ada."}, {"role": "assistant", "content": "Hello."}]
    cases = [
        {"id": "a", "dialogue": {"goal": "once", "paths": [{"path_id": "p", "turns": path}]}},
        {"id": "b", "input": "See.", "turns": turns, "files": ["shot.png"], "expected": "once"},
    ]
    repo.define(cases, agent={"adapter": adapter})
    model.script = in_turn(Shell("echo once >> log; cat log"), lambda seen: seen.results[-1])

    trials = repo.trials()

    assert [trial["status"] for trial in trials] == ["passed", "passed"]
    assert len(tool_steps(trials[0])) == 1
    assert ["First.", "Second."] in [seen.prompts for seen in model.seen]
    shown = next(seen for seen in model.seen if "See." in seen.prompt)
    assert "I am Ada." in shown.prompt and "shot.png" in shown.prompt
    assert "image/png" in shown.text


@exhaustive
@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
def test_a_server_is_used_and_a_tool_is_switched_off(repo, model, adapter, sandbox):
    repo.write("server.py", Path(__file__).with_name("mcp_server.py").read_bytes())
    tool = {"claude-code": "Write", "codex": "view_image"}[adapter]
    agent = {
        "adapter": adapter,
        "sandbox": sandbox,
        "mcps": [{"name": "my-docs", "command": ["python", "server.py"]}],
        "tools": [{"name": tool, "enabled": False}],
    }
    repo.define(HELLO, agent=agent)
    calls = {
        "claude-code": Call("mcp__my-docs__look", {}),
        "codex": Call("look", {}, namespace="mcp__my_docs"),
    }
    model.script = in_turn(calls[adapter], "Done.")

    (trial,) = repo.trials()

    (step,) = tool_steps(trial)
    assert (step["name"], step["result"]) == ("mcp__my-docs__look", "Found it.")
    assert trial["answer"]["used"]["mcps"] == ["my-docs"]
    assert f'"name": "{tool}"' not in json.dumps(model.seen[0].body)
    assert f"### `{tool}`" not in model.seen[0].text


@exhaustive
def test_a_subagents_calls_count_once(repo, model, adapter):
    start = {
        "claude-code": [Call("Agent", {"description": "Help", "prompt": "SUBTASK"})],
        "codex": [
            Call(
                "spawn_agent",
                {"task_name": "help", "message": "SUBTASK", "fork_turns": "none"},
                "collaboration",
            ),
            Call("wait_agent", {}, "collaboration"),
        ],
    }[adapter]
    helper = in_turn(Shell("echo helped"), "Helped.")
    lead = in_turn(*start, "Done.")
    model.script = lambda seen: lead(seen) if "Hello." in seen.prompts else helper(seen)
    repo.define(HELLO, agent={"adapter": adapter})

    repo.run("--record")
    (trial,) = repo.trials("--mode", "replay")

    commands = [step for step in tool_steps(trial) if step["name"] == SHELL_TOOLS[adapter]]
    assert [step["result"].strip() for step in commands] == ["helped"]
    assert len(tool_steps(trial)) == len(start) + 1


@exhaustive
def test_the_calls_of_a_script_follow_it(repo, model):
    direct = Call("exec_command", {"cmd": "echo two"})
    model.script = in_turn(Shell("echo one"), direct, Shell("echo one"), "Done.")
    repo.define(HELLO, agent={"adapter": "codex"})
    (trial,) = repo.trials()
    names = [step["name"] if step["kind"] == "tool" else "" for step in trial["trajectory"]]
    script = ["", "exec", "exec_command"]
    assert names == [*script, "", "exec_command", *script, ""]
    assert [step["result"] for step in tool_steps(trial)] == ["one\n", "two\n", "one\n"]


@exhaustive
def test_the_key_and_the_url_may_be_in_the_projects_env_file(repo, model, adapter):
    names = [name for name in repo.env if name.startswith(("ANTHROPIC_", "OPENAI_"))]
    repo.write(".env", "".join(f"{name}={repo.env.pop(name)}\n" for name in names))
    repo.define(HELLO, agent={"adapter": adapter})
    model.script = in_turn(Shell("env"), "Done.")
    repo("baseline", "update", "--record")
    assert "1 passed (live)" in repo("gate").out
    assert KEY not in model.seen[-1].text


@exhaustive
def test_a_budget_counts_the_cost_that_claude_code_states(repo, model):
    agent = {"adapter": "claude-code", "concurrency": 1}
    repo.define(cases_of("One.", "Two."), agent=agent)
    budget = "---\n{kind: Project, budget: {cost: 0.000001}}\n"
    repo.write("gatewright.yaml", (repo.read("gatewright.yaml") + budget).encode())
    model.script = in_turn(Shell("true"), "Done.")
    report = repo("run", "bot", "suite", code=2).text
    assert "the budget for cost is used up" in report and "1 passed" in report


@exhaustive
def test_a_plugins_skill_is_known_by_both_names(repo, model, adapter):
    repo.write(".claude-plugin/plugin.json", '{"name": "ship"}')
    repo.write("skills/sail/SKILL.md", "---\nname: sail\ndescription: Use to sail.\n---\nHoist.")
    rules = {"required_skills": ["sail", "ship:sail"], "required_plugins": ["ship"]}
    repo.define(
        [{"id": "a", "input": "Go.", "checks": [{"process": rules}]}], agent={"adapter": adapter}
    )
    model.script = in_turn(Load("ship:sail" if adapter == "claude-code" else "sail"), "Done.")
    assert repo.trials()[0]["status"] == "passed"
    assert "Hoist." in model.seen[-1].text


@exhaustive
@pytest.mark.parametrize("adapter", ["codex"])
def test_a_skill_that_a_case_mentions_is_used(repo, adapter):
    write_skill(repo, adapter, "sail", "Use to sail.", "Hoist.")
    repo.define(cases_of("Use $sail."), agent={"adapter": adapter})
    assert repo.trials()[0]["answer"]["used"]["skills"] == ["sail"]


@exhaustive
def test_max_steps_ends_a_loop(repo, model, adapter):
    repo.define(HELLO, agent={"adapter": adapter, "max_steps": 2})
    model.script = lambda seen: Shell("echo again")
    (trial,) = repo.trials(code=None)
    assert (trial["status"], trial["fault"]["kind"], len(model.seen)) == ("error", "step-limit", 2)
    assert [step["result"].strip() for step in tool_steps(trial)] == ["again"] * 2


@exhaustive
def test_a_trial_that_times_out_keeps_its_steps(repo, model, adapter):
    repo.define(HELLO, agent={"adapter": adapter, "timeout_seconds": 8})
    model.script = in_turn(Shell("echo first"), Shell("tail -f /dev/null"))
    (trial,) = repo.trials(code=None)
    first, second = tool_steps(trial)
    assert (trial["fault"]["kind"], trial["usage"]["output_tokens"]) == ("timeout", 20)
    assert (first["result"].strip(), second.get("result")) == ("first", None)


@exhaustive
@pytest.mark.parametrize("status", [401, 529])
def test_an_outage_is_unknown(repo, model, adapter, status):
    repo.define(HELLO, agent={"adapter": adapter})
    model.script = lambda seen: Status(status)
    (trial,) = repo.trials(code=2)
    assert (trial["status"], trial["fault"]["kind"]) == ("unknown", "unavailable")
    assert len(model.seen) <= (2 if status == 401 else 15)


def test_a_missing_key_or_program_is_unknown_and_says_what_to_do(repo, model, adapter):
    key = {"claude-code": "ANTHROPIC_API_KEY", "codex": "OPENAI_API_KEY"}[adapter]
    repo.define(HELLO, agent={"adapter": adapter, "env": {"PATH": str(repo.root)}})
    assert f"`{key}` must be set" in repo("run", "bot", "suite", env={key: ""}, code=2).text
    report = " ".join(repo("run", "bot", "suite", code=2).text.split())
    assert "is not installed" in report and "npm install --global @" in report
    assert model.seen == []


@exhaustive
def test_the_projects_own_program_gets_its_arguments_and_the_other_key(repo, model, adapter):
    (repo.root / "node_modules").symlink_to(NODE_MODULES)
    repo.env["PATH"] = repo.env["PATH"].partition(os.pathsep)[2]
    keys = {"ANTHROPIC_API_KEY": "", "OPENAI_API_KEY": ""}
    keys |= {"ANTHROPIC_AUTH_TOKEN": KEY, "CODEX_API_KEY": KEY}
    command = {
        "claude-code": ["npx", "claude", "--effort", "high"],
        "codex": ["codex", "exec", "-c", "model_reasoning_effort=high"],
    }[adapter]
    name = {"claude-code": "haiku", "codex": "gpt-5.5"}[adapter]
    repo.define(HELLO, agent={"adapter": adapter, "command": command, "model": name})
    model.script = in_turn(Shell("echo ran"), "Done.")

    (trial,) = repo.trials(env=keys)

    body = model.seen[0].body
    assert name in body["model"] and '"effort": "high"' in json.dumps(body)
    assert model.headers[0]["authorization"] == f"Bearer {KEY}"
    assert [step["result"].strip() for step in tool_steps(trial)] == ["ran"]


@exhaustive
def test_a_declared_endpoint_gets_only_its_own_key(repo, model, adapter):
    settings = {"name": "local", "base_url": f"{model.url}/v1", "api_key_env": "LOCAL_KEY"}
    repo.define(HELLO, agent={"adapter": adapter, "model": settings})
    env = {"ANTHROPIC_BASE_URL": "", "OPENAI_BASE_URL": "", "LOCAL_KEY": KEY}
    env |= dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY"], "sk-ant-other-0123456789")
    (trial,) = repo.trials(env=env)
    assert (trial["status"], model.seen[0].body["model"]) == ("passed", "local")
    assert trial["usage"].get("cost") is None
    assert "sk-ant" not in str(model.headers[0])


@exhaustive
def test_the_projects_settings_count_but_lead_no_call_round_the_gateway(repo, model):
    settings = {
        "env": {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_MODEL": "chosen"},
        "permissions": {"deny": ["Bash(rm:*)"]},
        "sandbox": {"enabled": True, "failIfUnavailable": True},
    }
    repo.write(".claude/settings.json", json.dumps(settings))
    repo.define(HELLO, agent={"adapter": "claude-code"})
    model.script = in_turn(Shell("touch made"), Shell("rm made"), "Done.")

    (trial,) = repo.trials(env={"ANTHROPIC_BASE_URL": ""})

    assert (model.seen[0].body["model"], trial["usage"]["output_tokens"]) == ("chosen", 30)
    assert [bool(step.get("error")) for step in tool_steps(trial)] == [False, True]


@exhaustive
def test_the_programs_own_defaults_can_be_measured(repo, model, adapter):
    write_skill(repo, adapter, "sail", "Use to sail.", "Hoist.")
    (repo.root / ".codex/config.toml").unlink(missing_ok=True)
    env = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "0"}
    repo.define(HELLO, agent={"adapter": adapter, "env": env})
    repo.run()
    if adapter == "codex":
        assert model.seen[0].skills["sail"] == ""
    else:
        assert '"run_in_background"' in json.dumps(model.seen[0].body["tools"])


@exhaustive
def test_a_workload_has_coding_agents_as_members(repo, model):
    write_skill(repo, "claude-code", "sail", "Use to sail.", "Hoist.")
    repo.write(
        "gatewright.yaml",
        """
        {kind: Agent, id: writer, adapter: claude-code}
        ---
        {kind: Agent, id: reader, adapter: codex}
        ---
        {kind: Workload, id: bot, chain: [writer, reader]}
        ---
        {kind: Eval, id: suite, cases: [{id: a, input: Go., expected: written}]}
        """,
    )
    write = in_turn(Load("sail"), Shell("echo written > note"), "Read the note.")
    read = in_turn(Shell("cat note"), lambda seen: seen.results[-1])
    model.script = lambda seen: write(seen) if seen.is_claude else read(seen)
    repo.run("--record")

    (trial,) = repo.trials("--mode", "replay")

    assert (trial["status"], trial["answer"]["used"]["skills"]) == ("passed", ["sail"])
    steps = [(step["node"], step["name"]) for step in tool_steps(trial)]
    assert steps == [("writer", "Skill"), ("writer", "Bash"), ("reader", "exec_command")]
