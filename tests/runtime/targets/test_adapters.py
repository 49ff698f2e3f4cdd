import json
import os

import pytest

from support import completion, is_running

HI = [{"id": "hi", "input": "hi", "expected": "hi"}]
COMMAND = {"adapter": "command", "command": ["python", "agent.py"]}


def cases(*inputs):
    return [{"id": f"{n}", "input": input, "expected": "ok"} for n, input in enumerate(inputs)]


def kinds(trials):
    return [trial["fault"]["kind"] if "fault" in trial else trial["status"] for trial in trials]


def test_a_hang_crash_or_print_costs_at_most_one_trial(project):
    agent = """
        import os, sys, time
        print("on import")
        def answer(input):
            print('{"type": "done", "value": "forged"}')
            os.write(1, b"raw\\n")
            assert sys.stdin.read() == ""
            if input == "hang": time.sleep(600)
            if input == "crash": os._exit(7)
            if input == "exit": sys.exit(0)
            if input == "raise": raise KeyError("k")
            if input == "none": return None
            if input == "mapping": return {"answer": "ok"}
            if input == "huge": return "x" * 40_000_000
            return "ok"
    """
    inputs = ["hang", "fine", "crash", "fine", "exit", "raise", "none", "mapping", "huge", "fine"]
    project.define(cases(*inputs), agent, agent={"timeout_seconds": 3})
    trials = project.trials("--concurrency", 1)
    assert kinds(trials) == [
        *("timeout", "passed", "crash", "passed", "exception", "exception"),
        *("bad-reply", "bad-reply", "bad-reply", "passed"),
    ]
    assert {trial["score"] for trial in trials if trial["status"] == "error"} == {0}
    assert "raw" in trials[1]["log"] and "KeyError" in trials[5]["log"]


def test_workers_live_long_and_run_side_by_side(project):
    agent = """
        import asyncio, os, pathlib
        async def answer(input):
            pathlib.Path(f"seen-{os.getpid()}").touch()
            while len(list(pathlib.Path().glob("seen-*"))) < 3:
                await asyncio.sleep(0.01)
            return f"hi {os.getpid()}"
    """
    project.define(HI, agent)
    trials = project.trials("--trials", 30, "--concurrency", 3)
    assert len({trial["answer"]["output"] for trial in trials}) == 3
    assert len({trial["seed"] for trial in trials}) == 30


SURFACES = {
    "prompts": {"system": "system.md", "extra": {"text": "inline"}},
    "prompt_variants": {"terse": {"system": {"text": "Be terse."}}},
    "tools": ["a", {"name": "b", "enabled": False}],
    "skills": [{"name": "s"}],
    "plugins": [{"name": "p", "enabled": False}],
    "mcps": ["m"],
}
SECRETIVE = {
    "id": "canary-id",
    "input": "{{ x }} {# $(y) ${{ z }}",
    "turns": [{"role": "user", "content": "earlier"}],
    "expected": "canary-expected",
    "tags": ["canary-tag"],
    "checks": {"forbidden_terms": "canary-check"},
    "metadata": {"note": "canary-metadata"},
}
SPIES = {
    "python": """
        import json, os, sys
        def answer(input, context):
            seen = {k: v for k, v in vars(context).items() if k != "model"}
            return json.dumps({"input": input, **seen, "rest": [dict(os.environ), sys.argv]})
    """,
    "command": """
        import json, os, sys
        request = json.load(open(os.environ["GATEWRIGHT_REQUEST_PATH"]))
        assert sys.stdin.read() == request["input"]
        print(json.dumps({**request, "rest": [dict(os.environ), sys.argv]}))
    """,
}


@pytest.mark.parametrize("adapter", SPIES)
def test_the_agent_gets_its_surfaces_and_never_the_answer(project, server, adapter):
    project.write("system.md", "Be kind.")
    how = COMMAND if adapter == "command" else {}
    server.reply = lambda body: completion('{"pass": true}')
    judged = {"judge": {"model": server.agent()["model"]}}
    project.define(
        [SECRETIVE | {"rubric": "canary-rubric"}], SPIES[adapter], agent=SURFACES | how, eval=judged
    )
    (trial,) = project.trials("--prompt-variant", "terse")
    assert "canary" not in trial["answer"]["output"]
    seen = json.loads(trial["answer"]["output"])
    del seen["rest"]
    assert not seen.pop("files", None) and not seen.pop("folder", None)
    assert seen == {
        "input": SECRETIVE["input"],
        "turns": SECRETIVE["turns"],
        "prompts": {"system": "Be terse.", "extra": "inline"},
        "tools": ["a"],
        "skills": ["s"],
        "plugins": [],
        "mcps": ["m"],
        "trial": 0,
        "seed": trial["seed"],
    }


def test_everything_in_the_reply_is_kept(project):
    agent = """
        from openai.types import CompletionUsage
        def answer(input, temperature=0.5):
            cached = {"prompt_tokens_details": {"cached_tokens": 4}}
            usage = CompletionUsage(prompt_tokens=7, completion_tokens=3, total_tokens=10, **cached)
            call = {"name": "find", "arguments": '{"q": 1}'}
            return {
                "output": f"hi {temperature} \\ud83d", "tool_calls": [call, call], "usage": usage,
                "cost": 0.25, "structured_output": {"a": float("nan")}, "evidence": [{"text": "e"}],
                "messages": [{"role": "assistant"}], "route": "r", "used": {"skills": ["s"]},
            }
    """
    project.define(HI, agent)
    (trial,) = project.trials()
    counts = {"input_tokens": 7, "output_tokens": 3, "tokens": 10, "cached_tokens": 4}
    assert trial["usage"] == counts | {"cost": 0.25}
    assert trial["trajectory"] == [{"kind": "tool", "name": "find", "arguments": {"q": 1}}] * 2
    assert trial["answer"] == {
        "output": "hi 0.5 ?",
        "structured_output": {"a": None},
        "evidence": [{"text": "e"}],
        "messages": [{"role": "assistant"}],
        "route": "r",
        "used": {"skills": ["s"]},
    }


def test_model_calls_and_steps_pass_through_the_seams(project, server):
    agent = """
        import asyncio
        async def answer(input, context):
            context.emit("tool", "find", arguments={"q": input}, result=[1])
            replies = await asyncio.gather(*(context.model.acomplete(t) for t in ("a", "b", "c")))
            last = context.model.complete([{"role": "user", "content": input}], temperature=1)
            output = " ".join(reply.content for reply in [*replies, last])
            return {"output": output, "tool_calls": [{"name": "find"}]}
    """
    project.define(HI, agent, agent={"model": server.agent()["model"]})
    (trial,) = project.trials()
    assert trial["answer"]["output"] == "a b c hi"
    assert [step["kind"] for step in trial["trajectory"]] == ["tool"] + ["model"] * 4
    assert trial["usage"]["tokens"] == 80
    assert server.requests[-1]["temperature"] == 1


def test_an_outage_is_retried_and_then_unknown(project, server):
    agent = f"""
        import os, openai
        from gatewright.api import Unavailable
        client = openai.OpenAI(base_url="{server.url}", api_key="x", max_retries=0)
        def answer(input):
            if input == "once" and not os.path.exists("tried"):
                open("tried", "w").close()
                raise Unavailable("warming up")
            if input == "down":
                raise Unavailable("the index is down")
            if input != "once":
                try:
                    client.chat.completions.create(model=input, messages=[])
                except openai.APIError as error:
                    raise RuntimeError("wrapped by a framework") from error
            return "ok"
    """
    server.reply = lambda body: (int(body["model"]), {"error": {"message": "no"}}, {})
    project.define(cases("once", "down", "429", "503", "400"), agent)
    trials = project.trials(code=2)
    assert kinds(trials) == ["passed", "unavailable", "unavailable", "unavailable", "exception"]
    assert [trial.get("retries", 0) for trial in trials] == [1, 3, 3, 3, 0]


@pytest.mark.parametrize("code", ["1 / 0\nanswer = str", "def answer(x): 1 / 0", "def ("])
def test_a_run_with_no_answer_is_unknown(project, code):
    project.define(HI, code)
    assert "no trial produced an answer" in project("run", "bot", "suite", code=2).out


def test_an_edit_within_the_same_second_is_seen(project):
    project.define(HI, "def answer(input): return 'hi'")
    project.env.pop("PYTHONDONTWRITEBYTECODE", None)
    assert project.run().cases["hi"]["passes"] == 1
    file = project.root / "agent.py"
    written = file.stat().st_mtime
    project.edit("agent.py", "hi", "no")
    os.utime(file, (written, written))
    os.utime(next(project.root.glob("__pycache__/agent.*")), (written - 0.001, written - 0.001))
    assert project.run().cases["hi"]["passes"] == 0


def test_the_command_contract(project):
    agent = """
        import json, os, subprocess, sys, time
        input = sys.stdin.read()
        print("a warning", file=sys.stderr)
        reply = os.environ["GATEWRIGHT_OUTPUT_PATH"]
        if input == "exit": sys.exit(1)
        if input == "tempfail": sys.exit(75)
        if input == "garbage": open(reply, "w").write("{")
        if input == "file": json.dump({"tool_calls": [{"name": "t"}]}, open(reply, "w"))
        if input == "flood":
            while True: print("x" * 1_000_000)
        if input in ("hang", "leave"):
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            open(input + ".pid", "w").write(str(child.pid))
        if input == "hang": time.sleep(600)
        print("ok", os.environ["MOOD"], input)
    """
    inputs = [{"a": "é"}, "exit", "tempfail", "garbage", "file", "flood", "hang", "leave"]
    settings = {"timeout_seconds": 5, "env": {"MOOD": 1}}
    project.define(cases(*inputs), agent, agent=COMMAND | settings)
    trials = project.trials(code=2)
    assert kinds(trials) == [
        *("passed", "exit", "unavailable", "bad-reply", "passed", "bad-reply", "timeout", "passed")
    ]
    assert trials[0]["answer"]["output"] == 'ok 1 {"a": "é"}'
    assert trials[0]["log"] == "a warning\n"
    assert trials[4]["trajectory"] == [{"kind": "tool", "name": "t"}]
    for name in ("hang.pid", "leave.pid"):
        assert not is_running(project.read(name))


def test_a_program_that_is_not_installed_is_unknown(project):
    project.define(HI, agent={"adapter": "command", "command": ["no-such-program"]})
    assert "cannot start `no-such-program`" in project("run", "bot", "suite", code=2).out


def test_what_a_provider_is_sent(project, server):
    project.write("system.md", "Be kind to {input}.")
    agent = server.agent(api_key_env="MY_KEY", temperature=0, max_tokens=9, parameters={"top_p": 1})
    prompts = {"system": "system.md", "user": {"text": "Q: {input}"}}
    listed = {"id": "list", "input": [{"role": "user", "content": "{input}"}], "expected": "x"}
    project.define([SECRETIVE, listed], agent=agent | SURFACES | {"prompts": prompts})
    trials = project.trials("--concurrency", 1, env={"MY_KEY": "key-123456\n"})
    first, second = server.requests
    assert "canary" not in json.dumps(first)
    assert [message["content"] for message in first.pop("messages")] == [
        *("Be kind to {input}.", "earlier", "Q: " + SECRETIVE["input"])
    ]
    assert [tool["function"]["name"] for tool in first.pop("tools")] == ["a"]
    assert first == {"model": "m", "temperature": 0, "max_tokens": 9, "top_p": 1}
    assert second["messages"][1:] == listed["input"]
    assert server.headers[0]["authorization"] == "Bearer key-123456"
    assert trials[0]["usage"] == {"input_tokens": 12, "output_tokens": 8, "tokens": 20}


def test_openais_key_does_not_go_to_another_endpoint(project, server):
    project.define(HI, agent=server.agent())
    project.run(env={"OPENAI_API_KEY": "key-123456"})
    assert "key-123456" not in str(server.headers[0])


def test_what_a_provider_may_answer(project, server):
    call = {"id": "1", "type": "function", "function": {"name": "t", "arguments": "{}"}}
    replies = {
        "no usage": completion("ok", usage=False),
        "null": completion(None),
        "refusal": completion(None, refusal="I won't."),
        "tool": completion(None, tool_calls=[call]),
        "html": "<html>Sign in</html>",
        "error object": {"error": {"message": "overloaded"}},
        "500": (500, {}, {"retry-after-ms": "1"}),
        "gateway": {"choices": [{"message": {"content": ""}, "finish_reason": "error"}]},
        "cut": {"choices": [{"message": {"content": "o"}, "finish_reason": "length"}]},
        "400": (400, {"error": {"message": "too long"}}, {}),
    }
    server.reply = lambda body: replies[body["messages"][-1]["content"]]
    project.define(cases(*replies), agent=server.agent())
    trials = project.trials("--concurrency", 10, code=2)
    assert kinds(trials) == [
        *("passed", "no-content", "failed", "failed"),
        *("unavailable", "unavailable", "unavailable", "unavailable", "failed", "exception"),
    ]
    assert "usage" not in trials[0]
    assert trials[2]["answer"] == {"output": "I won't.", "finish_reason": "refusal"}
    assert "not with a completion" in trials[4]["fault"]["message"]
    report = project("run", "bot", "suite", *(f"--case={n}" for n in (0, 2, 8))).out
    assert "the reply was truncated; expected" in report
    assert "1 refused, 1 truncated, 2 without usage" in report


def test_a_missing_or_bad_key_stops_the_run_as_unknown(project, server):
    server.reply = lambda body: (401, {"error": {"message": "Bad key canary-123456"}}, {})
    project.define(cases(*"abcdefgh"), agent=server.agent(api_key_env="MY_LOGIN"))
    assert "`MY_LOGIN` must be set" in project("run", "bot", "suite", code=2).out
    assert not server.requests

    result = project.run("--concurrency", 1, code=2, env={"MY_LOGIN": "canary-123456"})
    assert len(server.requests) == 1
    assert "Bad key [MY_LOGIN]" in result.json["unknown"]
    stored = [
        file.read_text() for file in project.root.glob(".gatewright/**/*.*") if file.is_file()
    ]
    assert "canary" not in result.text + "".join(stored)


def test_asyncio_run_keeps_one_loop_for_all_trials_and_still_ends_its_tasks(project):
    code = """
        import asyncio
        from asyncio import run

        loops, tasks = set(), []

        async def main():
            loops.add(asyncio.get_running_loop())
            tasks.append(asyncio.create_task(asyncio.sleep(60)))

        def answer(text):
            run(main())
            return f"{len(loops)} loop, ended: {all(task.cancelled() for task in tasks)}"
        """
    cases = [{"input": text, "expected": "1 loop, ended: True"} for text in "abc"]
    project.define(cases, code, agent={"concurrency": 1})
    assert project.run().json["summary"]["passes"] == 3


def test_no_framework_is_imported_for_an_agent_that_uses_none(project):
    code = """
        import sys

        class Bot:
            def __call__(self, text):
                return str([name for name in sys.modules if name.startswith("lang")])

        def refund():
            pass

        answer = Bot()
        """
    case = {"input": "a", "checks": {"equals": "[]"}, "tool_replies": [{"tool": "refund"}]}
    project.define([case], code)
    assert project.run().json["summary"]["passes"] == 1
