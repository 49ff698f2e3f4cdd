"""A provider agent with real MCP servers, over standard input and over streamable HTTP."""

import asyncio
import json
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from gatewright.compiler.resolving.resolve import load_plan
from gatewright.features.ci.jobs import refresh_outputs
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.mcp.client import McpClient
from gatewright.runtime.targets.mcp.streamable_http import HttpTransport
from gatewright.spec.budget import Budget
from support import completion

from .mcp_versions import HAS_NEW_PROTOCOL, SERVER_PYTHON

SHOP = Path(__file__).with_name("shop_server.py")
TOKEN = "canary-123456"
# Its name does not say that it is a secret.
ENV = {"SHOP_LOGIN": TOKEN}
HEADERS = {"Authorization": "Bearer ${SHOP_LOGIN}"}
# What the model is told of each kind of result that the shop can give.
RESULT_TEXTS = {
    "text": "[resource file:///terms.md]\n30 days",
    "csv": "[resource file:///a.csv]\nthé,7",
    "pdf": "[resource file:///a.pdf]\nTotal: 42",
    "zip": "[resource file:///a.zip] application/zip, 6 bytes",
    "link": "[resource link shop://o/7] Order 7",
    "structured": '{"städte": 0}',
    "both": "Seven",
    "complaint": 'Error: {"why": "late"}',
    "closed": "Error: the MCP server `shop` did not answer: the ticket is closed",
}


def fetch_and_repeat(body):
    """Play a model that fetches the kind of result that the input names, and repeats it."""
    last = body["messages"][-1]
    if last["role"] == "tool":
        return completion(last["content"])
    function = {
        "name": body["tools"][0]["function"]["name"],
        "arguments": json.dumps({"kind": last["content"]}),
    }
    return completion(None, tool_calls=[{"id": "c", "type": "function", "function": function}])


def define(project, server, kinds, mcp, gate=None, **agent):
    """Define an agent whose MCP server is `shop`, and a case for each kind of result."""
    server.reply = fetch_and_repeat
    checks = {"required_tools": "shop.fetch"}
    cases = [{"id": kind, "input": kind, "checks": checks} for kind in kinds]
    agent |= server.agent() | {"mcps": [{"name": "shop", **mcp}]}
    project.define(cases, agent=agent, gate=gate)


def outputs(trials):
    return {trial["case"]: trial["answer"]["output"] for trial in trials}


@contextmanager
def serving(folder, kind):
    """Run the shop over HTTP, and yield its URL."""
    (folder / "token").write_text(TOKEN)
    with subprocess.Popen([SERVER_PYTHON, SHOP, kind], cwd=folder, stdout=subprocess.PIPE) as shop:
        try:
            port = int(shop.stdout.readline())
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            shop.kill()


class Shops:
    """Two running shops, of which one speaks the new protocol and one the old."""

    def __init__(self, folder, urls):
        self._folder = folder
        self._urls = urls

    def script(self, *faults, protocol="new"):
        """Set the faults that the next requests meet, and return a shop's entry in `mcps`."""
        (self._folder / "script").write_text("".join(f"{fault}\n" for fault in faults))
        (self._folder / "methods").write_text("")
        return {"url": self._urls[protocol], "headers": HEADERS}

    def methods(self):
        """Return the methods that were asked for since the last script was set."""
        return (self._folder / "methods").read_text().split()


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    with serving(folder, "http") as new, serving(folder, "old-http") as old:
        yield Shops(folder, {"new": new, "old": old})


def test_every_kind_of_result_reaches_the_model_over_standard_input(project, server):
    for file in (SHOP, SHOP.with_name("documents.py")):
        project.write(file.name, file.read_bytes())
    define(
        project,
        server,
        ["die", *RESULT_TEXTS],
        {"command": [SERVER_PYTHON, SHOP.name]},
        concurrency=1,
    )
    trials = {trial["case"]: trial for trial in project.trials()}
    fault = trials.pop("die")["fault"]
    assert outputs(trials.values()) == RESULT_TEXTS
    assert fault["kind"] == "crash"
    assert fault["message"].endswith("died in a call: Out of kettles (it exited with status 7)")


@pytest.mark.parametrize("protocol", ["new", "old"])
def test_a_server_over_http_works_and_its_secret_is_stored_nowhere(
    project, server, shops, protocol
):
    define(project, server, [*RESULT_TEXTS, "token"], shops.script(protocol=protocol))
    for flags in (["--record"], ["--mode", "replay"]):
        trials = project.trials(*flags, env=ENV)
        assert outputs(trials) == RESULT_TEXTS | {"token": "[SHOP_LOGIN]"}
        assert {trial["status"] for trial in trials} == {"passed"}
        assert trials[0]["answer"]["used"]["mcps"] == ["shop"]
    assert ("initialize" in shops.methods()) == (protocol == "old" or not HAS_NEW_PROTOCOL)
    assert TOKEN.encode() not in project.everything_stored()


def test_a_secret_in_the_url_and_an_edit_to_it(project, server, shops):
    define(project, server, ["both"], {"url": shops.script()["url"] + "?key=${SHOP_LOGIN}"})
    project("baseline", "update", env=ENV)
    project.edit("gatewright.yaml", "/mcp?", "/gone?")
    report = project("gate", code=2, env=ENV).text
    assert "404" in report
    assert "mcp:shop edited" in report
    assert TOKEN not in report
    assert TOKEN.encode() not in project.everything_stored()


@pytest.mark.parametrize(
    ("protocol", "script", "handshakes"),
    [
        ("new", ["tools/list 503", "tools/call 429", "tools/call 502"], 0),
        ("old", ["tools/call 404", "tools/call 400", "tools/call 503"], 3),
    ],
)
def test_a_passing_outage_or_a_lost_session_is_tried_again(
    project, server, shops, protocol, script, handshakes
):
    define(project, server, ["both"], shops.script(*script, protocol=protocol))
    (trial,) = project.trials(env=ENV)
    assert (trial["answer"]["output"], trial["retries"]) == ("Seven", 3)
    # Version 1 of the library loses its connection with every outage.
    assert shops.methods().count("initialize") == (handshakes if HAS_NEW_PROTOCOL else 4)


@pytest.mark.parametrize(
    ("script", "login", "reason"),
    [
        (["tools/call 503"] * 3 + ["tools/call hang"], TOKEN, "did not answer in time"),
        ([], "wrong-123456", "answered with HTTP 401; check its `headers`"),
        ([], "two\nlines-123456", "`SHOP_LOGIN` holds a line break"),
        ([], "", "`SHOP_LOGIN` must be set"),
    ],
)
def test_a_server_that_stays_out_of_reach_is_not_the_agents_fault(
    project, server, shops, script, login, reason
):
    define(project, server, ["both"], shops.script(*script), timeout_seconds=5)
    done = project.run(code=2, env={"SHOP_LOGIN": login})
    (line,) = Path(done.json["folder"], "trials.jsonl").read_text().splitlines()
    trial = json.loads(line)
    assert trial["status"] == "unknown"
    assert reason in trial["fault"]["message"]
    assert "123456" not in done.text + line
    # The model is never asked to make sense of the outage.
    assert all(body["messages"][-1]["role"] == "user" for body in server.requests)


def test_a_server_that_never_answers_stops_the_run(project, server, monkeypatch):
    async def permanence_of_outages(plan):
        target = plan.target("bot")
        setup = RunSetup(target, plan.root, "live", plan.root, False, Budget(), frozenset(), ())
        shop = McpClient(target.enabled("mcp")[0], setup)
        permanence = []
        for _ in range(3):
            with pytest.raises(Unavailable, match="did not answer in time") as outage:
                await shop.tools()
            permanence.append(outage.value.permanent)
        await shop.close()
        return permanence

    monkeypatch.setattr(HttpTransport, "start_seconds", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/mcp"
        define(project, server, ["both"], {"url": url})
        plan = load_plan(project.root, project.root)
        assert asyncio.run(permanence_of_outages(plan)) == [False, False, True]


def test_a_closed_port_and_a_server_of_another_kind_are_unknown(project, server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        unreachable = f"http://127.0.0.1:{closed.getsockname()[1]}/mcp"
        reasons = {unreachable: "cannot be reached"}
        # Version 1 of the library waits on after a page of HTML, until the start times out.
        if HAS_NEW_PROTOCOL:
            reasons[server.url] = "as an MCP server"
        for url, reason in reasons.items():
            define(project, server, ["both"], {"url": url})
            server.reply = lambda body: (200, "<p>Hello", {"content-type": "text/html"})
            (trial,) = project.trials(code=2)
            assert trial["status"] == "unknown"
            assert reason in trial["fault"]["message"]


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("exit 0", "it exited with status 0, and wrote nothing to standard error"),
        (
            "seq 100 >&2; echo Bad login $SHOP_LOGIN >&2; exit 3",
            "Bad login [SHOP_LOGIN] (it exited with status 3). Its standard error ends:\n"
            "94\n95\n96\n97\n98\n99\n100\nBad login [SHOP_LOGIN]",
        ),
    ],
)
def test_a_server_that_exits_at_once_says_how(project, server, script, reason):
    define(project, server, ["both"], {"command": ["sh", "-c", script]}, secrets=["SHOP_LOGIN"])
    (trial,) = project.trials(code=2, env=ENV)
    message = f"the MCP server `shop` did not start: {reason}"
    assert trial["fault"] == {"kind": "crash", "message": message}


def test_a_servers_secret_is_passed_to_the_workflows_jobs(project, server):
    define(project, server, ["both"], {"url": server.url, "headers": HEADERS}, {"mode": "stub"})
    plan = load_plan(project.root, project.root)
    assert plan.gates["check"].secrets == ("SHOP_LOGIN",)
    assert "SHOP_LOGIN" in refresh_outputs(plan, plan.gates.values())


def test_faults_in_how_a_server_is_declared(project, server):
    url = server.url
    faults = {
        "not both": {"url": url, "command": ["true"]},
        "nothing without `url`": {"headers": {"X-Team": "a"}},
        "this is no URL": {"url": "http://${HOST_NAME}/mcp"},
        "would not be filled in": {"url": url, "headers": {"Authorization": "Bearer $LOGIN"}},
        "cannot send the header": {"url": url, "headers": {"X Team": "a"}},
        "a secret is written": {"url": url, "headers": {"Authorization": f"Basic {TOKEN}"}},
        "cannot be the name": {"url": url, "headers": {"X-Api-Key": "${GITHUB_LOGIN}"}},
    }
    mcps = [{"name": f"s{place}", **keys} for place, keys in enumerate(faults.values())]
    project.define([{"input": "x", "expected": "x"}], agent=server.agent() | {"mcps": mcps})
    done = project("validate", "--json", code=1)
    messages = [diagnostic["message"] for diagnostic in done.json["diagnostics"]]
    assert len(messages) == len(faults)
    for part, message in zip(faults, messages, strict=True):
        assert part in message
    assert TOKEN not in done.text
