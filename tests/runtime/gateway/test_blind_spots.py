"""A ban or a ceiling does not pass on a trial of which only a part was seen."""

import json
import shutil

import pytest

TOOLS = [{"type": "function", "function": {"name": "wipe"}}]
CHAT = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
WITH_TOOLS = CHAT | {"tools": TOOLS}
SEEN = ["OPENAI_BASE_URL", "/chat/completions", WITH_TOOLS]
BAN = [{"forbidden_tools": ["wipe"]}]
# It makes the calls of its input, and adds the input's `report` to its answer.
AGENT = """
    from client import post
    def answer(script):
        for call in script["calls"]:
            post(*call)
        return {"output": "done", **script.get("report", {})}
"""


def case(id, *calls, **report):
    return {"id": id, "input": {"calls": calls, "report": report}, "checks": BAN}


def outcomes(trials):
    return {
        trial["case"]: (trial["status"], trial.get("usage", {}).get("tokens")) for trial in trials
    }


def test_calls_that_go_round_the_gateway_in_a_live_run(served, other):
    def direct(path, body):
        return [other.url, path, body]

    hidden = direct("/v1/chat/completions", WITH_TOOLS)
    bedrock = {"messages": [], "toolConfig": {"tools": [{"toolSpec": {"name": "wipe"}}]}}
    quoting = CHAT | {"messages": [{"role": "user", "content": json.dumps(WITH_TOOLS)}]}
    cases = [
        case("seen", SEEN),
        case("partly", SEEN, hidden),
        case("wholly", hidden),
        case("messages", SEEN, direct("/v1/messages", WITH_TOOLS)),
        case("bedrock", SEEN, direct("/model/claude-v1%3A0/converse", bedrock)),
        case("vertex", SEEN, direct("/v1/models/claude:rawPredict", {"tools": TOOLS})),
        case("no-tools", SEEN, direct("/v1/chat/completions", quoting | {"tools": []})),
        case("reported", SEEN, hidden, tool_calls=[], usage={"total_tokens": 500}),
        case("embedding", SEEN, direct("/v1/embeddings", {"model": "m", "input": "hi"})),
        case("a-tool", SEEN, direct("/cars/messages", {"model": "T", "tools": TOOLS})),
    ]
    served.define(cases, AGENT)
    trials = served.trials(code=2)
    assert outcomes(trials) == {
        "seen": ("passed", 120),
        "partly": ("unknown", None),
        "wholly": ("unknown", None),
        "messages": ("unknown", None),
        "bedrock": ("unknown", None),
        "vertex": ("unknown", None),
        "no-tools": ("passed", None),
        "reported": ("passed", 500),
        "embedding": ("passed", 120),
        "a-tool": ("passed", 120),
    }
    (partly,) = [trial for trial in trials if trial["case"] == "partly"]
    assert f"127.0.0.1:{other.server_port} went round the gateway" in partly["fault"]["message"]
    assert len(other.received) == 9


def test_an_agent_that_reports_only_the_calls_that_it_makes_is_believed(served, other):
    hidden = [other.url, "/v1/chat/completions", WITH_TOOLS]
    cases = [case("a", hidden), case("b", hidden, tool_calls=[{"name": "find"}])]
    served.define(cases, AGENT, agent={"concurrency": 1})
    assert [trial["status"] for trial in served.trials()] == ["passed", "passed"]


@pytest.mark.parametrize("rule", ["max_average_tokens", "max_average_steps"])
def test_a_ceiling_does_not_pass_on_the_part_that_was_seen(served, other, rule):
    script = {"calls": [SEEN, [other.url, "/v1/chat/completions", WITH_TOOLS]]}
    served.define([{"input": script, "expected": "done"}], AGENT, gate={rule: 1000})
    served("baseline", "update")
    gate = served("gate", "--json", code=2).gate
    assert [each["rule"] for each in gate["findings"] if each["verdict"] == "unknown"] == [rule]


def test_replies_that_are_fetched_later_beside_one_that_is_read(served, provider):
    answer = provider.reply
    provider.reply = lambda request: answer(request) if "chat" in request.path else {"output": []}
    later = {"model": "m", "input": "hi", "background": True}
    tools = [{"type": "function", "name": "wipe"}]
    cases = [
        case("background", SEEN, ["OPENAI_BASE_URL", "/responses", later | {"tools": tools}]),
        case("no-tools", SEEN, ["OPENAI_BASE_URL", "/responses", later]),
        case("assistant", SEEN, ["OPENAI_BASE_URL", "/threads/t/runs", {"assistant_id": "a"}]),
        case("upload", SEEN, ["OPENAI_BASE_URL", "/files", {}]),
    ]
    served.define(cases, AGENT)
    assert outcomes(served.trials(code=2)) == {
        "background": ("unknown", None),
        "no-tools": ("passed", None),
        "assistant": ("unknown", None),
        "upload": ("passed", 120),
    }


def test_the_usual_python_clients_are_watched_in_a_command(served, other):
    script = f"""
        import asyncio, sys, aiohttp, httpx
        URL, BODY = "{other.url}/v1/responses", {WITH_TOOLS}
        async def post_with_aiohttp():
            async with aiohttp.ClientSession() as session:
                await session.post(URL, json=BODY)
        if sys.stdin.read() == "httpx":
            httpx.post(URL, json=BODY)
        else:
            asyncio.run(post_with_aiohttp())
        print("done")
    """
    served.write("agent.py", script)
    cases = [{"id": name, "input": name, "checks": BAN} for name in ("httpx", "aiohttp")]
    served.define(cases, agent={"adapter": "command", "command": ["python", "agent.py"]})
    reasons = [trial["fault"]["message"] for trial in served.trials(code=2)]
    assert ["went round the gateway" in reason for reason in reasons] == [True, True]


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_nodes_clients_are_watched(served, other):
    script = f"""
        import {{ readFileSync }} from "node:fs";
        import {{ request }} from "node:http";
        import {{ connect, createServer }} from "node:http2";
        const body = JSON.stringify({json.dumps(WITH_TOOLS)});
        const options = {{ method: "POST", body }};
        const url = "{other.url}/v1/messages";
        const ways = {{
            none: () => fetch("{other.url}/weather", options),
            fetch: () => fetch(url, options),
            request: () => fetch(new Request(url, options)),
            http: () => new Promise((done) => request(url, options, done).end(body)),
            http2: () => new Promise((done) => {{
                const server = createServer((_, reply) => reply.end());
                server.listen(0, "127.0.0.1", () => {{
                    const session = connect(`http://127.0.0.1:${{server.address().port}}`);
                    const head = {{ ":method": "POST", ":path": "/model/m/converse" }};
                    session.request(head).on("response", done).end(body);
                }});
            }}),
        }};
        await ways[readFileSync(0, "utf8")]();
        await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", options);
        console.log("done");
        process.exit();
    """
    served.write("agent.mjs", script)
    ways = ["fetch", "http", "http2", "none", "request"]
    cases = [{"id": way, "input": way, "checks": BAN} for way in ways]
    served.define(cases, agent={"adapter": "command", "command": ["node", "agent.mjs"]})
    passed = [trial["case"] for trial in served.trials(code=2) if trial["status"] != "unknown"]
    assert passed == ["none"]


@pytest.mark.parametrize(
    ("second", "tools", "status"),
    [
        ("'done'", [], "passed"),
        ("'done'", ["wipe"], "unknown"),
        ("{'output': 'done', 'tool_calls': []}", ["wipe"], "passed"),
        ("post(*SEEN)", ["wipe"], "passed"),
        ("post(*HIDDEN)", [], "unknown"),
        ("{'output': post(*HIDDEN), 'tool_calls': []}", [], "passed"),
    ],
)
def test_one_member_of_a_workload_does_not_speak_for_another(served, other, second, tools, status):
    code = f"""
        from client import post
        SEEN = {SEEN}
        HIDDEN = ["{other.url}", *SEEN[1:]]
        first = lambda text: {{"output": "found", "tool_calls": [{{"name": "find"}}]}}
        second = lambda text: {second}
    """
    served.write("agent.py", code)
    agent = {"kind": "Agent", "adapter": "python"}
    manifests = [
        agent | {"id": "first", "entrypoint": "agent:first"},
        agent | {"id": "second", "entrypoint": "agent:second", "tools": tools},
        {"kind": "Workload", "id": "bot", "chain": ["first", "second"]},
        {"kind": "Eval", "id": "suite", "cases": [{"input": "hi", "checks": BAN}]},
    ]
    served.write("gatewright.yaml", "\n---\n".join(map(json.dumps, manifests)))
    assert [trial["status"] for trial in served.trials(code=None)] == [status]
