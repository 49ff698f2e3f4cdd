"""A provider agent sends without the `openai` SDK, and a provider can tell little difference."""

import gzip
import json
import ssl
import subprocess
from http.server import BaseHTTPRequestHandler

import pytest

from gatewright.runtime.gateway.routing.proxies import Proxies
from support import LoopbackServer, ModelServer, completion

CASES = [{"id": "a", "input": "thé", "expected": "thé"}]
KEY = {"TEAM_KEY": "team-key-123"}


@pytest.fixture(params=["provider", pytest.param("sdk", marks=pytest.mark.exhaustive)])
def define(request, project):
    """Define an agent that asks a model once, by each transport."""

    def with_model(base_url, cases=CASES, **model):
        agent = {"model": {"name": "m", "base_url": base_url, "api_key_env": "TEAM_KEY", **model}}
        if request.param == "provider":
            project.define(cases, agent=agent | {"adapter": "provider"})
        else:
            code = "def answer(text, context): return context.model.complete(text).content"
            project.define(cases, code, agent=agent)

    project.env |= KEY
    return with_model


def test_a_provider_agent_does_not_import_the_sdk(project, server, real_executable):
    project.define(CASES, agent=server.agent())
    imports = project.run(env={"PYTHONPROFILEIMPORTTIME": "1"}).err.splitlines()
    modules = {line.rpartition("|")[2].strip() for line in imports}
    assert "aiohttp" in modules and "openai" not in modules


def test_the_judge_of_a_provider_agent_keeps_the_sdk(project, server):
    replies = {"m": "thé", "judge": json.dumps({"reason": "Fine.", "pass": True})}
    server.reply = lambda body: completion(replies[body["model"]])
    judge = {"model": {"name": "judge", "base_url": server.url}}
    cases = [{"input": "thé", "rubric": "Is polite."}]
    project.define(cases, agent=server.agent(), eval={"judge": judge})
    project.run()
    clients = [headers["user-agent"].partition("/")[0] for headers in server.headers]
    assert clients == ["gatewright", "AsyncOpenAI"]


@pytest.mark.parametrize(
    ("preset", "account"), [("openai", ["org", "p", "a:b"]), ("groq", [None, None, None])]
)
def test_an_accounts_headers_go_to_openai_alone(project, server, define, preset, account):
    define(server.url, provider=preset)
    variables = {
        "OPENAI_ORG_ID": "org",
        "OPENAI_PROJECT_ID": "p",
        "OPENAI_CUSTOM_HEADERS": "X-Team: a:b\nauthorization: Bearer other",
    }
    project.run(env=variables)
    (headers,) = server.headers
    assert [
        headers[name] for name in ("openai-organization", "openai-project", "x-team")
    ] == account
    assert headers.get_all("authorization") == ["Bearer team-key-123"]
    assert headers["accept"] == headers["content-type"] == "application/json"


def test_a_redirect_keeps_the_body_and_on_its_own_server_the_key(project, server, define):
    with ModelServer() as other:
        locations = iter(["/moved?a=1", f"{other.url}/there"])
        cookie = {"set-cookie": "node=2; Path=/"}
        server.reply = lambda body: (307, {}, {"location": next(locations), **cookie})
        define(server.url)
        assert project.run().cases["a"]["passes"] == 1
    assert server.paths + other.paths == ["/v1/chat/completions", "/moved?a=1", "/v1/there"]
    assert server.headers[1]["authorization"] == "Bearer team-key-123"
    assert server.headers[1]["cookie"] == "node=2"
    assert other.headers[0]["authorization"] is None


def test_a_broken_redirect_is_retried(project, server, define):
    replies = iter([(307, {}, {"location": "http://[broken"}), completion("thé")])
    server.reply = lambda body: next(replies)
    define(server.url)
    assert project.run().cases["a"]["passes"] == 1


def test_a_compressed_reply_is_read_in_its_charset(project, define):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            text = json.dumps(completion("thé"), ensure_ascii=False)
            self.send_response(200)
            self.send_header("content-type", "application/json; charset=latin-1")
            self.send_header("content-encoding", "gzip")
            self.end_headers()
            self.wfile.write(gzip.compress(text.encode("latin-1")))

    with LoopbackServer(Handler) as server:
        define(f"http://127.0.0.1:{server.server_port}")
        assert project.run().cases["a"]["output"] == "thé"


@pytest.mark.parametrize("is_exempt", [False, True])
def test_a_call_goes_through_the_proxy_unless_it_is_exempt(project, server, define, is_exempt):
    define(server.url)
    with ModelServer() as proxy:
        address = f"u:p@127.0.0.1:{proxy.server_port}"
        project.run(env={"HTTP_PROXY": address, "NO_PROXY": "127.0.0.0/8" if is_exempt else "a.b"})
    if is_exempt:
        assert (len(server.paths), proxy.paths) == (1, [])
    else:
        assert (server.paths, proxy.paths) == ([], [f"{server.url}/chat/completions"])
        assert proxy.headers[0]["proxy-authorization"] == "Basic dTpw"


@pytest.mark.parametrize(
    ("no_proxy", "exempt", "proxied"),
    [
        ("a.test, b.test", "https://x.b.test/v1", "https://xb.test/v1"),
        ("*.b.test", "https://x.b.test", "https://c.test"),
        ("b.test:8443", "https://b.test:8443", "https://b.test:9443"),
        ("https://b.test", "https://b.test", "http://b.test"),
        ("10.0.0.0/8", "http://10.1.2.3:80", "http://11.1.2.3"),
        ("::1", "http://[::1]:8000", "http://b.test"),
    ],
)
def test_no_proxy_is_read_as_the_sdk_reads_it(no_proxy, exempt, proxied):
    proxies = Proxies({"all_proxy": "proxy.test:3128", "no_proxy": no_proxy})
    assert proxies.for_url(exempt) is None
    assert proxies.for_url(proxied) == "http://proxy.test:3128"


def test_a_certificate_is_trusted_where_a_variable_names_it(project, define, tmp_path):
    certificate = tmp_path / "certificate.pem"
    key = tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    arguments = [*command.split(), *names.split(), "-out", certificate, "-keyout", key]
    subprocess.run(arguments, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = ModelServer()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with server:
        define(server.url.replace("http:", "https:"))
        project.run(env={"SSL_CERT_FILE": str(certificate)})
        assert len(server.requests) == 1
