"""A run in which a model call went round the gateway is no replay, and spends nothing."""

import json
import shutil

import pytest

CASES = [{"id": "a", "input": "hi", "expected": "ok"}]


def test_a_hard_coded_url_is_stopped_and_the_run_is_not_called_replayed(served, provider, other):
    agent = f"""
        from client import ask
        def answer(text):
            ask(text, "{other.url}/v1")
            return ask(text)
    """
    served.define(CASES, agent)
    served.env["no_proxy"] = "127.0.0.1"
    served.run("--record")
    result = served.run("--mode", "replay", code=2).json
    assert f"127.0.0.1:{other.server_port} went round the gateway" in result["unknown"]
    assert (result["source"], len(provider.received), len(other.received)) == ("live", 1, 1)

    # A run that may record may also spend.
    assert served.run("--mode", "replay", "--record").json["source"] == "live"
    assert (len(provider.received), len(other.received)) == (1, 2)


def test_a_tunnel_to_a_models_host_is_refused(project, other):
    """The declared model is an HTTPS address on loopback, where nothing gets to connect."""
    url = other.url.replace("http:", "https:")
    agent = f"""
        from client import ask
        def answer(text):
            try:
                return ask(text, "{url}")
            except OSError:
                return "ok"
    """
    project.define(CASES, agent, agent={"model": {"name": "m", "base_url": url}})
    assert "went round the gateway" in project.run("--mode", "stub", code=2).json["unknown"]


@pytest.mark.parametrize("has_own_proxy", [False, True])
def test_the_traffic_of_tools_goes_on_in_a_replay(served, provider, other, has_own_proxy):
    other.reply = lambda request: {"sent": request.body["to"]}
    target = "http://tool.invalid" if has_own_proxy else other.url
    agent = f"""
        import httpx
        from client import ask
        def answer(text):
            with httpx.Client() as tool:
                sent = [tool.post("{target}/v1/messages?a=1", json={{"to": n}}).text for n in "ab"]
            return ask(str(sent))
    """
    served.define(CASES, agent)
    if has_own_proxy:
        served.env |= {"http_proxy": other.url.replace("//", "//me:pw@"), "no_proxy": "127.0.0.1"}
    served.run("--record")
    assert served.run("--mode", "replay").json["source"] == "replayed"
    live, _, replayed, _ = other.received
    assert (replayed.path, replayed.content) == (live.path, live.content)
    assert replayed.headers.get("proxy-authorization") == live.headers.get("proxy-authorization")
    assert len(provider.received) == 1


def test_a_tunnel_to_any_other_host_is_opened(served, other):
    agent = f"""
        import http.client, os
        def answer(text):
            tunnel = http.client.HTTPConnection(os.environ["https_proxy"].removeprefix("http://"))
            tunnel.set_tunnel("127.0.0.1", {other.server_port})
            tunnel.request("GET", "/weather")
            return tunnel.getresponse().read().decode()
    """
    served.define(CASES, agent)
    assert served.trials("--mode", "stub")[0]["status"] == "passed"


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_nodes_fetch_is_watched_too(served, other):
    script = f"""
        const messages = [{{ role: "user", content: "hi" }}];
        const body = JSON.stringify({{ model: "m", messages }});
        const post = async (url) => (await fetch(url, {{ method: "POST", body }})).text();
        await post("{other.url}/weather");
        await post(process.env.OPENAI_BASE_URL + "/chat/completions");
        console.log("ok", await post("{other.url}/v1/messages"));
    """
    served.write("agent.mjs", script)
    served.define(CASES, agent={"adapter": "command", "command": ["node", "agent.mjs"]})
    assert "went round the gateway" in served.run("--mode", "stub", code=2).json["unknown"]
    assert [each.path for each in other.received] == ["/weather"]


@pytest.mark.parametrize(
    "call",
    [
        "httpx.post(URL, json=BODY, trust_env=False)",
        "asyncio.run(post_with_aiohttp())",
    ],
    ids=["httpx", "aiohttp"],
)
def test_a_python_client_that_ignores_the_proxy_is_stopped_too(served, other, call):
    agent = f"""
        import asyncio, contextlib, aiohttp, httpx
        from client import ask
        URL, BODY = "{other.url}/v1/chat/completions", {{"model": "m", "messages": []}}
        async def post_with_aiohttp():
            async with aiohttp.ClientSession() as session:
                await session.post(URL, json=BODY)
        def answer(text):
            with contextlib.suppress(Exception):
                {call}
            httpx.post("{other.url}/weather", json=BODY, trust_env=False)
            return ask(text)
    """
    served.define(CASES, agent)
    assert "went round the gateway" in served.run("--mode", "stub", code=2).json["unknown"]
    assert [each.path for each in other.received] == ["/weather"]


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_nodes_http_module_is_watched_too(served, other):
    script = f"""
        import {{ request }} from "node:http";
        const post = (url) => new Promise((done) => {{
            request(url, {{ method: "POST" }}, done).on("error", done).end('{{"model": "m"}}');
        }});
        await post("{other.url}/weather");
        await post("{other.url}/v1/responses");
        console.log("ok");
        process.exit();
    """
    served.write("agent.mjs", script)
    served.define(CASES, agent={"adapter": "command", "command": ["node", "agent.mjs"]})
    assert "went round the gateway" in served.run("--mode", "stub", code=2).json["unknown"]
    assert [each.path for each in other.received] == ["/weather"]


def test_the_hooks_still_watch_where_the_user_has_a_socks_proxy(served, other):
    agent = f"""
        import contextlib
        from client import ask
        def answer(text):
            with contextlib.suppress(OSError):
                ask(text, "{other.url}/v1")
            return ask(text)
    """
    served.define(CASES, agent)
    result = served.run("--mode", "stub", code=2, env={"all_proxy": "socks5://127.0.0.1:1"})
    assert "went round the gateway" in result.json["unknown"]
    assert not other.received


def test_a_factorys_call_round_the_gateway_leaves_its_trial_unknown(project, other):
    code = f"""
        from client import ask
        def build(model, hook):
            def answer(text):
                try:
                    return ask(text, "{other.url}/v1")
                except Exception:
                    return "ok"
            return answer
    """
    project.write("agent.py", code)
    manifests = [
        {"kind": "Workload", "id": "bot", "factory": "agent:build", "model": {"name": "m"}},
        {"kind": "Eval", "id": "suite", "cases": CASES},
    ]
    project.write("gatewright.yaml", "\n---\n".join(map(json.dumps, manifests)))
    assert "went round the gateway" in project.run("--mode", "stub", code=2).json["unknown"]
    assert not other.received
