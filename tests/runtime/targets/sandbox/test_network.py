import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from confining import define_probe, needs_bubblewrap, probe, results_of
from support import LoopbackServer, ModelServer

pytestmark = needs_bubblewrap

KEY = "sk-proj-Kept0utside0fTheSandbox123"
CHAT = "$OPENAI_BASE_URL/chat/completions"
OWN_SERVER = """python -c '
import http.server, threading, urllib.request
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(urllib.request.urlopen(f"http://localhost:{server.server_port}/probe.py").status)'"""


class Host(LoopbackServer):
    """Stands for another machine, at an address of loopback that no client takes for its own."""

    def __init__(self):
        ThreadingHTTPServer.__init__(self, ("127.0.0.2", 0), _Accepting)
        self.address = f"127.0.0.2:{self.server_port}"


class _Accepting(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *arguments):
        pass


def through_proxy(method, target):
    return f"""python -c '
import http.client, os
proxy = http.client.HTTPConnection(os.environ["http_proxy"].removeprefix("http://"))
proxy.request("{method}", "{target}")
print(proxy.getresponse().status)'"""


def test_the_gateway_adds_the_key_and_only_declared_secrets_go_in(project, server):
    project.write(".env", "REGION=north\nDB_PASSWORD=fr0m-the-env-file")
    project.write("settings.py", "# load_dotenv('.env')")
    env = {
        "OPENAI_BASE_URL": server.url,
        "OPENAI_API_KEY": KEY,
        "SEARCH_TOKEN": "declared-s3cret",
        "DEPLOY_TOKEN": "undeclared-s3cret",
    }
    actions = {
        "call": ["post", CHAT, "$OPENAI_API_KEY"],
        "directly": ["connect", server.server_port],
        "secrets": [
            "run",
            "grep -zhE 's3cret|sk-p|fr0m' /proc/*/environ .env | sort -zu",
        ],
        "setting": ["run", ". ./.env && echo $REGION"],
    }
    agent = {"secrets": ["OPENAI_API_KEY", "SEARCH_TOKEN"], "files": ["settings.py"]}
    results = probe(project, actions, agent=agent, env=env)
    assert results.pop("secrets") == "SEARCH_TOKEN=[SEARCH_TOKEN]\0"
    assert results == {"call": 200, "directly": "refused", "setting": "north"}
    assert [headers["authorization"] for headers in server.headers] == [f"Bearer {KEY}"]


def test_a_confined_agent_is_recorded_and_replayed(project, server):
    env = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": KEY}
    define_probe(project, {"call": ["post", CHAT, "$OPENAI_API_KEY"]})
    assert results_of(project, "--record", env=env) == {"call": 200}
    assert results_of(project, "--mode", "replay") == {"call": 200}
    assert len(server.requests) == 1
    assert KEY.encode() not in project.everything_stored()


def test_the_gateway_leads_to_no_url_of_the_agents_choice(project, server):
    script = f"""python -c '
import os, urllib.request
os.environ["OPENAI_" + "BASE_URL"] = "{server.url}"
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/files")'; exit 1"""
    define_probe(project, {}, agent={"command": ["sh", "-c", script]})
    (trial,) = project.trials(code=2)
    assert f"the sandbox does not allow 127.0.0.1:{server.server_port}" in trial["fault"]["message"]


@pytest.mark.parametrize("mode", ["live", pytest.param("stub", marks=pytest.mark.exhaustive)])
def test_only_the_allowed_hosts_and_ports_are_reached(project, mode):
    with Host() as allowed, Host() as other, ModelServer() as local, ModelServer() as closed:
        actions = {
            "allowed host": ["post", f"http://{allowed.address}/"],
            "other host": ["post", f"http://{other.address}/"],
            "allowed port": ["connect", local.server_port],
            "other port": ["connect", closed.server_port],
            "other port by proxy": ["run", through_proxy("POST", closed.url)],
            "allowed tunnel": ["run", through_proxy("CONNECT", allowed.address)],
            "other tunnel": ["run", through_proxy("CONNECT", other.address)],
            "own server": ["run", OWN_SERVER],
        }
        sandbox = {"hosts": [allowed.address], "ports": [local.server_port]}
        results = probe(project, actions, "--mode", mode, sandbox=sandbox)
    assert list(results.values()) == [204, 403, "connected", "refused", "403", "200", "403", "200"]


@pytest.mark.exhaustive
def test_the_proxy_of_a_stubbed_run_is_no_way_out(project):
    with Host() as host:
        actions = {"host": ["post", f"http://{host.address}/"], "model": ["post", CHAT]}
        agent = {"stub": [{"reply": "hi"}]}
        assert probe(project, actions, "--mode", "stub", agent=agent) == {"host": 403, "model": 200}


@pytest.mark.exhaustive
def test_the_whole_network_can_be_allowed(project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        actions = {"port": ["connect", listener.getsockname()[1]], "cases": ["read", "cases.jsonl"]}
        results = probe(project, actions, sandbox={"network": True})
    assert results == {"port": "connected", "cases": "refused"}
