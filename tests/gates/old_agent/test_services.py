"""A service may run the change's code for both agents. A model is only their provider."""

from http.server import BaseHTTPRequestHandler

import pytest

from gates.old_agent.shop import AGENT, break_a_case, define, excused_by, record, refusal
from support import LoopbackServer, completion

exhaustive = pytest.mark.exhaustive


@pytest.fixture
def service(project):
    """A service on loopback that answers with the checkout's `server.py`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            names = {}
            exec(project.read("server.py"), names)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(names["answer"](self.path[1:]).encode())

        def log_message(self, *arguments):
            pass

    project.write("server.py", AGENT)
    with LoopbackServer(Handler) as running:
        yield f"127.0.0.1:{running.server_port}"


WRAPPERS = {
    "agent.py": """
        import os
        from urllib.request import urlopen

        answer = lambda text: urlopen(f"http://{os.environ['SHOP']}/{text}").read().decode()
    """,
    "agent.mjs": """
        import { readFileSync } from "node:fs";
        const reply = await fetch(`http://${process.env.SHOP}/${readFileSync(0, "utf8")}`);
        console.log(await reply.text());
    """,
    "agent.sh": 'curl -s "http://$SHOP/$(cat)"',
    "settings.sh": 'curl -s "$(cat local/url.txt)/$(cat)"',
}
COMMANDS = {"agent.mjs": {"command": ["node", "agent.mjs"]}}
COMMANDS |= {file: {"command": ["sh", file]} for file in ("agent.sh", "settings.sh")}


@pytest.mark.parametrize(
    "file", ["agent.py", *(pytest.param(file, marks=exhaustive) for file in COMMANDS)]
)
def test_a_wrapper_that_calls_a_service_is_refused(project, service, file):
    project.write(file, WRAPPERS[file])
    project.write(".gitignore", "local/\n")
    project.write("local/url.txt", f"http://{service}")
    define(project, None, **COMMANDS.get(file, {}))
    record(project, {"SHOP": service})
    break_a_case(project, "server.py")
    # To share a port with the model does not make it one.
    model = {"OPENAI_BASE_URL": f"http://{service}/v1"} if file == "agent.py" else {}
    message = refusal(project, env={"SHOP": service} | model)
    assert f"it calls a service at {service}, which Gatewright did not start" in message


@exhaustive
def test_a_service_shares_nothing_if_there_is_no_change(project, service, monkeypatch):
    define(project, WRAPPERS["agent.py"])
    recorded = record(project, {"SHOP": service})
    project.write("README.md", "This changes no program.")
    monkeypatch.setenv("FLIPPED", "3")
    assert excused_by(project, env={"SHOP": service}) == recorded


def test_a_remote_mcp_server_on_this_machine_is_refused(project):
    define(project, mcps=[{"name": "orders", "url": "http://127.0.0.1:9/mcp"}])
    record(project)
    break_a_case(project)
    assert "it calls the MCP server `orders`" in refusal(project)


ASKS_A_MODEL = """
    import json, os
    from urllib.request import Request, urlopen

    def answer(text):
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]})
        headers = {"content-type": "application/json"}
        request = Request(os.environ["VARIABLE"] + "/chat/completions", body.encode(), headers)
        return json.load(urlopen(request))["choices"][0]["message"]["content"]
"""


@pytest.mark.parametrize("variable", ["MY_URL", pytest.param("OPENAI_BASE_URL", marks=exhaustive)])
def test_a_model_on_loopback_is_the_provider(project, server, variable):
    define(project, ASKS_A_MODEL.replace("VARIABLE", variable))
    server.reply = lambda body: completion("yes")
    recorded = record(project, {variable: server.url})
    project.write("agent.py", project.read("agent.py") + "\nREWORDED = 1\n")
    server.reply = lambda body: completion("no" if "3" in str(body["messages"]) else "yes")
    assert excused_by(project, env={variable: server.url}) == recorded


MODEL_SERVER = """
    from flask import Flask
    from rules import answer

    @Flask(__name__).post("/v1/chat/completions")
    def complete():
        return {"choices": [{"message": {"content": answer()}}]}
"""


@pytest.mark.parametrize("adapter", ["provider", pytest.param("python", marks=exhaustive)])
def test_a_model_on_loopback_is_refused_if_the_change_touches_its_server(project, server, adapter):
    project.write("serve.py", MODEL_SERVER)
    project.write("rules.py", AGENT)
    project.write("prompt.md", "Answer.")
    if adapter == "python":
        define(project, ASKS_A_MODEL.replace('os.environ["VARIABLE"]', repr(server.url)))
    else:
        model = {"name": "m", "base_url": server.url}
        define(project, None, adapter=adapter, model=model, prompts={"system": "prompt.md"})
    server.reply = lambda body: completion("yes")
    recorded = record(project)
    project.write("prompt.md", "Answer kindly.")
    server.reply = lambda body: completion("no" if "1" in str(body["messages"]) else "yes")
    assert excused_by(project) == recorded
    break_a_case(project, "rules.py")
    assert "may be `serve.py`, which this change touches" in refusal(project)
